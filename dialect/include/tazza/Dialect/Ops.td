//===- Ops.td - Every op -----------------------------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_OPS_TD
#define TAZZA_DIALECT_OPS_TD

include "tazza/Dialect/ActivationOps.td"
include "tazza/Dialect/AttentionOps.td"
include "tazza/Dialect/ChannelOps.td"
include "tazza/Dialect/ControlFlowOps.td"
include "tazza/Dialect/DebugOps.td"
include "tazza/Dialect/DerivativeOps.td"
include "tazza/Dialect/FillOps.td"
include "tazza/Dialect/FunctionOps.td"
include "tazza/Dialect/HostOps.td"
include "tazza/Dialect/ImageOps.td"
include "tazza/Dialect/IndexingOps.td"
include "tazza/Dialect/KernelOps.td"
include "tazza/Dialect/MathOps.td"
include "tazza/Dialect/NormalizationOps.td"
include "tazza/Dialect/PointwiseOps.td"
include "tazza/Dialect/PoolingOps.td"
include "tazza/Dialect/ProductOps.td"
include "tazza/Dialect/QuantizationOps.td"
include "tazza/Dialect/ReductionOps.td"
include "tazza/Dialect/SortingOps.td"
include "tazza/Dialect/SourceOps.td"

#endif // TAZZA_DIALECT_OPS_TD
