//===- ExpandMath.cpp - Expands math ops to plain arithmetic --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/ExpandMath.h"

void mlir::tazza::expandMath(Operation *root, const MathFeatures &features) {}
