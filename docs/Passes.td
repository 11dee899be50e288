//===- Passes.td - Every pass, for the reference -----------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

include "Transforms/Passes.td"
include "Requests/Passes.td"
include "Fusion/Passes.td"
include "Dispatch/Passes.td"
include "Codegen/Math/Passes.td"
include "Codegen/Reference/Passes.td"
include "Codegen/CPU/Passes.td"
include "Codegen/GPU/Passes.td"
include "Codegen/Host/Passes.td"
