//===- Error.h - Failures that carry a status -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_ERROR_H
#define TAZZA_SUPPORT_ERROR_H

#include "mlir/IR/Diagnostics.h"
#include "tazza/abi.h"
#include "llvm/Support/Error.h"

namespace mlir::tazza {

/// The only kind of llvm::Error that leaves the driver.
class StatusError : public llvm::ErrorInfo<StatusError> {
public:
  static char ID; // NOLINT(readability-identifier-naming): LLVM's name.

  StatusError(tazza_status status, const Twine &text)
      : status(status), text(text.str()) {}

  tazza_status getStatus() const { return status; }
  void log(raw_ostream &os) const override { os << text; }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

private:
  tazza_status status;
  std::string text;
};

inline llvm::Error makeError(tazza_status status, const Twine &text) {
  return llvm::make_error<StatusError>(status, text);
}

/// Keeps this thread's diagnostics from being printed while it lives, and turns
/// the first error among them into a StatusError.
class ErrorCollector {
public:
  explicit ErrorCollector(MLIRContext *context);

  /// `fallback` is the status of an error that states no kind of its own.
  llvm::Error take(tazza_status fallback);

private:
  ScopedDiagnosticHandler handler;
  std::string text;
  std::optional<tazza_status> status;
};

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_ERROR_H
