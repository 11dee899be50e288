//===- DType.cpp - Names and sizes of element types -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/DType.h"

#include "tazza/runtime.h"

using namespace tazza::runtime;

const char *tazza_dtype_name(tazza_dtype dtype) {
  return isDType(dtype) ? kDTypes[dtype].name : nullptr;
}

int32_t tazza_dtype_size(tazza_dtype dtype) {
  return isDType(dtype) ? kDTypes[dtype].size : 0;
}
