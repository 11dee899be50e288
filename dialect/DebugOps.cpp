//===- DebugOps.cpp - Ops that show what a program does -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

/// How many fields a format string has, unless its braces do not pair up.
static std::optional<size_t> countFormatFields(StringRef text) {
  size_t count = 0;
  while (!text.empty()) {
    if (text.consume_front("{{") || text.consume_front("}}"))
      continue;
    size_t length = 1;
    if (text.front() == '}')
      return std::nullopt;
    if (text.front() == '{') {
      size_t end = text.find_first_of("{}", 1);
      if (end == StringRef::npos || text[end] != '}')
        return std::nullopt;
      length = end + 1;
      ++count;
    }
    text = text.drop_front(length);
  }
  return count;
}

LogicalResult PrintOp::verify() {
  size_t count = getValues().size();
  std::optional<size_t> fields = countFormatFields(getMessage());
  if (!fields)
    return emitOpError("has a message whose braces do not pair up");
  if (*fields != count)
    return emitOpError("has ")
           << count << " values for a message that shows " << *fields;
  ArrayAttr elementTypes = getTypesAttr();
  if (elementTypes
          ? elementTypes.size() != count
          : llvm::any_of(getValues().getTypes(), llvm::IsaPred<MemRefType>))
    return emitOpError("needs one of 'types' for each value, once lowered");
  return success();
}
