//===- Header.cpp - Writes an exported library's header -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Export/Header.h"

#include "Support/ABI.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr char kIntroduction[] =
    R"(/* Kernels that Tazza compiled for {0}.
 *
 * Each function returns 0, or a tazza_status and leaves its results untouched.
 * The caller owns every buffer. Tensors are row-major, and no result may
 * overlap another tensor. `context` may be null. Threads may call at once.
 *
 * {1}
 *
 * A function's _shapes twin checks the arguments, and sets all of each result
 * but its data. Its _scratch twin takes a call's tensors, the results' data
 * aside, and gives the bytes of scratch memory that the call will ask for.
 * Arguments' sizes of one name must be equal; ? is any size. */

)";

/// Spells any text so that it can neither end a comment nor mislead in one.
static std::string quoteForComment(StringRef text) {
  std::string quoted = "\"";
  for (char c : text)
    if (llvm::isPrint(c) && !StringRef("*?\\\"").contains(c))
      quoted.push_back(c);
    else
      quoted += "\\x" + llvm::toHex(StringRef(&c, 1));
  return quoted + '"';
}

static std::string spellSizeName(StringRef name) {
  if (name.empty())
    return "?";
  bool isWord = !llvm::isDigit(name.front()) && llvm::all_of(name, [](char c) {
    return llvm::isAlnum(c) || c == '_';
  });
  return isWord ? name.str() : quoteForComment(name);
}

static std::string spellDType(Type dtype) {
  if (dtype.isInteger(1))
    return "bool";
  if (dtype.isBF16())
    return "bfloat16";
  StringRef kind = isa<FloatType>(dtype)       ? "float"
                   : dtype.isUnsignedInteger() ? "uint"
                                               : "int";
  return (kind + Twine(dtype.getIntOrFloatBitWidth())).str();
}

static void printParameters(raw_ostream &os,
                            const Interface::Function &function,
                            bool isForGPU) {
  func::FuncOp op = function.op;
  auto onHost = op->getAttrOfType<DenseI32ArrayAttr>(kHostArgumentsAttr);
  size_t width = 0;
  for (const Interface::Parameter &parameter : function.parameters)
    width = std::max(width, parameter.name.size());
  for (auto [position, parameter] : llvm::enumerate(function.parameters)) {
    const auto &[name, type, given] = parameter;
    bool isArgument = position < op.getNumArguments();
    os << (position == 0 ? "/* " : "\n * ") << llvm::left_justify(name, width)
       << "  " << spellDType(type.getElementType()) << '[';
    for (auto [axis, size] : llvm::enumerate(type.getShape())) {
      os << (axis == 0 ? "" : ", ");
      if (ShapedType::isStatic(size))
        os << size;
      else
        os << spellSizeName(given.getSizeName(axis));
    }
    os << ']';
    if (!given.getName().empty() && given.getName() != name)
      os << ", named " << quoteForComment(given.getName());
    if (isForGPU && onHost && llvm::is_contained(onHost.asArrayRef(), position))
      os << ", in the host's memory";
    if (isArgument && function.outer.written.test(position))
      os << ", read and written under the rules for a result";
  }
  if (!function.parameters.empty())
    os << " */\n";
}

static void printPrototype(raw_ostream &os, const Interface::Function &function,
                           StringRef name, StringRef last = {}) {
  func::FuncOp op = function.op;
  std::string start = ("int " + name + "(").str();
  std::string separator = ",\n" + std::string(start.size(), ' ');
  os << start << "const tazza_context *context";
  for (auto [position, parameter] : llvm::enumerate(function.parameters)) {
    bool isConstant = position < op.getNumArguments() &&
                      !function.outer.written.test(position);
    os << separator << (isConstant ? "const " : "") << "tazza_tensor *"
       << parameter.name;
  }
  if (!last.empty())
    os << separator << last;
  os << ");\n";
}

std::string mlir::tazza::printHeader(const Interface &interface,
                                     ArrayRef<Target> targets,
                                     StringRef types) {
  bool isForGPU = !targets.front().chip.empty();
  std::string text, guard = "TAZZA_LIBRARY_" + interface.prefix + "_H";
  llvm::raw_string_ostream os(text);
  os << llvm::formatv(
      kIntroduction,
      llvm::join(llvm::map_to_vector(targets, std::mem_fn(&Target::getName)),
                 ", "),
      isForGPU ? "Tensors are on the context's device, and a call returns once "
                 "its work is\n * queued on the context's stream."
               : "A tensor's rows may be padded. Link with -pthread.");
  os << "#ifndef " << guard << "\n#define " << guard << "\n\n"
     << types.substr(types.find("#ifndef"))
     << "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n";
  for (const Interface::Function &function : interface.functions) {
    printParameters(os, function, isForGPU);
    printPrototype(os, function, function.name);
    printPrototype(os, function, function.shapesName);
    printPrototype(os, function, function.scratchName,
                   "uint64_t *" + function.bytesName);
    os << '\n';
  }
  os << "/* The message of this thread's last failure, valid until its next. "
        "*/\n"
     << "const char *" << interface.lastErrorName << "(void);\n\n"
     << "#ifdef __cplusplus\n}\n#endif\n\n#endif /* " << guard << " */\n";
  return text;
}
