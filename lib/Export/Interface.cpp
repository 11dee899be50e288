//===- Interface.cpp - The C names of an exported program -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Export/Interface.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::tazza;

/// The keywords of C and C++, and the macros in lower case that compilers and
/// the standard headers define.
static constexpr StringLiteral kReservedWords =
    "alignas alignof and and_eq asm assert auto bitand bitor bool break case "
    "catch char class co_await co_return co_yield compl complex concept const "
    "const_cast consteval constexpr constinit continue decltype default delete "
    "do double dynamic_cast else enum errno explicit export extern false float "
    "for friend goto if imaginary inline int linux long mutable namespace new "
    "noexcept noreturn not not_eq nullptr operator or or_eq private protected "
    "public register reinterpret_cast requires restrict return short signed "
    "sizeof static static_assert static_cast stderr stdin stdout struct switch "
    "template this thread_local throw true try typedef typeid typename typeof "
    "typeof_unqual union unix unsigned using virtual void volatile while xor "
    "xor_eq";

static bool isReserved(StringRef name) {
  // Macros are in capitals, and types end in _t.
  return llvm::none_of(name, llvm::isLower) || name.ends_with("_t") ||
         llvm::is_contained(llvm::split(kReservedWords, ' '), name);
}

/// Joins the runs of letters and digits in `text` by single underscores.
static std::string toIdentifier(StringRef text, StringRef fallback) {
  std::string name;
  for (char c : text)
    if (llvm::isAlnum(c))
      name.push_back(c);
    else if (!name.empty() && name.back() != '_')
      name.push_back('_');
  name = StringRef(name).rtrim('_').str();
  return name.empty() ? fallback.str() : name;
}

/// Keeps a name from starting with a digit, or as Tazza's own do.
static std::string toLeadingIdentifier(StringRef text, StringRef fallback) {
  std::string name = toIdentifier(text, fallback);
  if (llvm::isDigit(name.front()) ||
      StringRef(name + "_").starts_with("tazza_"))
    return fallback.str() + "_" + name;
  return name;
}

/// Takes `wanted` with each of `suffixes`, or else the first numbered name that
/// is free with all of them.
static std::string claim(llvm::StringSet<> &taken, const std::string &wanted,
                         ArrayRef<StringRef> suffixes = {""}) {
  std::string name = isReserved(wanted) ? wanted + "_" : wanted;
  auto isTaken = [&](StringRef suffix) {
    return taken.contains(name + suffix.str());
  };
  for (int number = 2; llvm::any_of(suffixes, isTaken); ++number)
    name = wanted + "_" + std::to_string(number);
  for (StringRef suffix : suffixes)
    taken.insert(name + suffix.str());
  return name;
}

static void nameParameters(Interface::Function &function) {
  llvm::StringSet<> taken{"context"};
  auto add = [&](Type type, TensorNames given, const std::string &fallback) {
    function.parameters.push_back(
        {claim(taken, toLeadingIdentifier(given.getName(), fallback)),
         cast<ShapedType>(type), given});
  };
  func::FuncOp op = function.op;
  for (auto [position, type] : llvm::enumerate(op.getArgumentTypes()))
    add(type, TensorNames::ofArgument(op, position),
        "arg" + std::to_string(position));
  bool isAlone = function.outer.type.getNumResults() == 1;
  int number = 0;
  for (auto [position, type] : llvm::enumerate(op.getResultTypes()))
    if (!getUpdatedArgument(op, position))
      add(type, TensorNames::ofResult(op, position),
          isAlone ? "result" : "result" + std::to_string(number++));
  function.bytesName = claim(taken, "bytes");
}

Interface::Interface(ModuleOp module, StringRef libraryName)
    : prefix(toLeadingIdentifier(libraryName, "lib")),
      lastErrorName(prefix + "_last_error") {
  llvm::StringSet<> globals{lastErrorName};
  for (auto op : module.getOps<func::FuncOp>()) {
    Function &function = functions.emplace_back();
    function.op = op;
    function.outer = OuterType::of(op, op.getFunctionType());
    function.name =
        claim(globals, prefix + "_" + toIdentifier(op.getName(), "f"),
              {"", "_shapes"});
    function.shapesName = function.name + "_shapes";
    nameParameters(function);
  }
  // These choose last, so that they displace no name of an earlier release.
  for (Function &function : functions)
    function.scratchName = claim(globals, function.name + "_scratch");
}
