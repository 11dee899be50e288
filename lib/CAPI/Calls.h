//===- Calls.h - How a call of the C interface is made ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CAPI_CALLS_H
#define TAZZA_CAPI_CALLS_H

#include "CAPI/Guard.h"
#include "Driver/Program.h"
#include "Support/Error.h"
#include "Support/Interrupts.h"
#include "core/Error.h"
#include "tazza/compiler.h"

struct tazza_program {
  std::unique_ptr<mlir::tazza::Program> program;
  std::string text;
};

namespace tazza::capi {

inline tazza_status report(llvm::Error error,
                           tazza_status status = TAZZA_ERROR_INTERNAL) {
  if (!error)
    return TAZZA_OK;
  llvm::visitErrors(error, [&](const llvm::ErrorInfoBase &info) {
    if (info.isA<mlir::tazza::StatusError>())
      status = static_cast<const mlir::tazza::StatusError &>(info).getStatus();
  });
  return runtime::fail(status, "%s", toString(std::move(error)).c_str());
}

/// Every call that enters the compiler goes through this.
inline tazza_status run(llvm::function_ref<llvm::Error()> work) {
  const tazza_interrupt *interrupt = tazza_get_interrupt();
  return report(jit::runGuarded([&] {
    mlir::tazza::InterruptScope scope(interrupt);
    return work();
  }));
}

/// Hands a value to `use`, which may fail in turn, or passes its error on.
template <typename T, typename Use>
llvm::Error with(llvm::Expected<T> value, Use use) {
  if (!value)
    return value.takeError();
  if constexpr (std::is_void_v<std::invoke_result_t<Use, T>>) {
    use(std::move(*value));
    return llvm::Error::success();
  } else {
    return use(std::move(*value));
  }
}

inline tazza_status checkList(const void *items, int32_t count) {
  if (count < 0 || (count > 0 && !items))
    return runtime::fail(TAZZA_ERROR_VALUE, "there is no list of %d items",
                         count);
  return TAZZA_OK;
}

/// As `run`, for a call that takes a list.
inline tazza_status
runOnList(const int32_t *items, int32_t count,
          llvm::function_ref<llvm::Error(llvm::ArrayRef<int32_t>)> work) {
  if (tazza_status status = checkList(items, count))
    return status;
  return run([&] { return work(llvm::ArrayRef(items, count)); });
}

inline llvm::Error
wrap(llvm::Expected<std::unique_ptr<mlir::tazza::Program>> made,
     tazza_program **program) {
  return with(std::move(made),
              [&](std::unique_ptr<mlir::tazza::Program> owned) {
                *program = new tazza_program{std::move(owned), {}};
              });
}

} // namespace tazza::capi

#endif // TAZZA_CAPI_CALLS_H
