//===- ABI.cpp - The dialect's terms in those of the C ABI ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/ABI.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tazza;

Type tazza::getElementType(MLIRContext *context, tazza_dtype dtype) {
  Builder builder(context);
  switch (dtype) {
  case TAZZA_BOOL:
    return builder.getI1Type();
  case TAZZA_INT8:
  case TAZZA_INT16:
  case TAZZA_INT32:
  case TAZZA_INT64:
    return builder.getIntegerType(8 << (dtype - TAZZA_INT8));
  case TAZZA_UINT8:
  case TAZZA_UINT16:
  case TAZZA_UINT32:
  case TAZZA_UINT64:
    return builder.getIntegerType(8 << (dtype - TAZZA_UINT8),
                                  /*isSigned=*/false);
  case TAZZA_FLOAT16:
    return builder.getF16Type();
  case TAZZA_BFLOAT16:
    return builder.getBF16Type();
  case TAZZA_FLOAT32:
    return builder.getF32Type();
  case TAZZA_FLOAT64:
    return builder.getF64Type();
  default:
    return {};
  }
}

std::optional<tazza_dtype> tazza::getABIDType(Type elementType) {
  for (tazza_dtype dtype = TAZZA_BOOL; dtype <= TAZZA_FLOAT64; ++dtype)
    if (getElementType(elementType.getContext(), dtype) == elementType)
      return dtype;
  return std::nullopt;
}

tazza_status tazza::getStatus(ErrorKind kind) {
  switch (kind) {
  case ErrorKind::Value:
    return TAZZA_ERROR_VALUE;
  case ErrorKind::Type:
    return TAZZA_ERROR_TYPE;
  case ErrorKind::Index:
    return TAZZA_ERROR_INDEX;
  case ErrorKind::NaN:
    return TAZZA_ERROR_NAN;
  }
  return TAZZA_ERROR_INTERNAL;
}

std::string tazza::escapeHoles(StringRef text) {
  return llvm::join(llvm::split(text, "{}"), "{ }");
}

std::string tazza::formatLocation(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  if (!place)
    return {};
  std::string column =
      place.getColumn() ? std::to_string(place.getColumn()) + ":" : "";
  return llvm::formatv("{0}:{1}:{2} ", place.getFilename().getValue(),
                       place.getLine(), column);
}
