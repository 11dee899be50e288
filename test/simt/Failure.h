//===- Failure.h - How the emulator gives up --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TEST_SIMT_FAILURE_H
#define TAZZA_TEST_SIMT_FAILURE_H

#include "core/cuda/Interface.h"

#include <string>

namespace tazza::simt {

using runtime::cuda::Result;

/// Thrown within the emulator, and caught where the driver's interface ends.
struct Failure {
  Result result;
  std::string message;
};

[[gnu::format(printf, 1, 2)]] std::string format(const char *pattern, ...);

[[noreturn, gnu::cold]] void fail(Result result, std::string message = {});

/// Fails the loading of a module.
[[noreturn, gnu::cold]] void reject(std::string message);

} // namespace tazza::simt

#endif // TAZZA_TEST_SIMT_FAILURE_H
