//===- Instrumentation.h - Has dispatches report their work -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_INSTRUMENTATION_H
#define TAZZA_DISPATCH_INSTRUMENTATION_H

#include "mlir/IR/BuiltinOps.h"

#include <map>
#include <set>

namespace mlir::tazza {

/// The external functions that an instrumented host program calls. Each takes
/// the token first.
inline constexpr StringLiteral kEnterHook = "profile.enter";
inline constexpr StringLiteral kBeginHook = "profile.begin";
/// It also takes the number of the site, its bytes and its operations.
inline constexpr StringLiteral kEndHook = "profile.end";

/// The lines of each file.
using SourceLines = std::map<std::string, std::set<unsigned>>;

/// A dispatch in a host program.
struct DispatchSite {
  std::string kernel;
  SourceLines source;
};

/// Has a call of the module report its start, and each of its dispatches. The
/// kernels stay as they are.
FailureOr<std::vector<DispatchSite>> instrumentDispatches(ModuleOp module,
                                                          int64_t token);

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_INSTRUMENTATION_H
