//===- Header.cpp - Writes an exported library's header -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Export/Header.h"

#include "Support/ABI.h"
#include "Transforms/NamedSizes.h"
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
 * but its data. Sizes of one name must be equal; ? is any size. */

)";

/// A size's name, without what could end a comment.
static std::string spellSizeName(StringRef name) {
  std::string spelled;
  for (char c : name)
    spelled.push_back(llvm::isAlnum(c) ? c : '_');
  return name.empty() ? "?" : spelled;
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
  for (StringRef name : function.parameters)
    width = std::max(width, name.size());
  for (auto [position, name] : llvm::enumerate(function.parameters)) {
    bool isArgument = position < op.getNumArguments();
    auto type = cast<ShapedType>(
        isArgument
            ? op.getArgumentTypes()[position]
            : function.outer.type.getResult(position - op.getNumArguments()));
    os << (position == 0 ? "/* " : "\n * ") << llvm::left_justify(name, width)
       << "  " << spellDType(type.getElementType()) << '[';
    for (auto [axis, size] : llvm::enumerate(type.getShape())) {
      os << (axis == 0 ? "" : ", ");
      if (ShapedType::isStatic(size))
        os << size;
      else
        os << spellSizeName(isArgument ? getSizeName(op, position, axis) : "");
    }
    os << ']';
    if (isForGPU && onHost && llvm::is_contained(onHost.asArrayRef(), position))
      os << ", in the host's memory";
    if (isArgument && function.outer.written.test(position))
      os << ", read and written under the rules for a result";
  }
  if (!function.parameters.empty())
    os << " */\n";
}

static void printPrototype(raw_ostream &os, const Interface::Function &function,
                           StringRef name) {
  func::FuncOp op = function.op;
  std::string start = ("int " + name + "(").str();
  os << start << "const tazza_context *context";
  for (auto [position, parameter] : llvm::enumerate(function.parameters)) {
    bool isConstant = position < op.getNumArguments() &&
                      !function.outer.written.test(position);
    os << ",\n"
       << std::string(start.size(), ' ') << (isConstant ? "const " : "")
       << "tazza_tensor *" << parameter;
  }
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
               : "An argument's rows may be padded. Link with -pthread.");
  os << "#ifndef " << guard << "\n#define " << guard << "\n\n"
     << types.substr(types.find("#ifndef"))
     << "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n";
  for (const Interface::Function &function : interface.functions) {
    printParameters(os, function, isForGPU);
    printPrototype(os, function, function.name);
    printPrototype(os, function, function.shapesName);
    os << '\n';
  }
  os << "/* The message of this thread's last failure, valid until its next. "
        "*/\n"
     << "const char *" << interface.lastErrorName << "(void);\n\n"
     << "#ifdef __cplusplus\n}\n#endif\n\n#endif /* " << guard << " */\n";
  return text;
}
