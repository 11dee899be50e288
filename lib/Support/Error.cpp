//===- Error.cpp - Failures that carry a status ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/Error.h"

#include "Support/ABI.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::tazza;

char StatusError::ID;

ErrorCollector::ErrorCollector(MLIRContext *context)
    : handler(context, [this,
                        owner = llvm::get_threadid()](Diagnostic &diagnostic) {
        if (llvm::get_threadid() != owner)
          return failure();
        if (diagnostic.getSeverity() == DiagnosticSeverity::Error &&
            text.empty()) {
          text = formatLocation(diagnostic.getLocation()) + diagnostic.str();
          if (std::optional<ErrorKind> kind = getErrorKind(diagnostic))
            status = getStatus(*kind);
        }
        return success();
      }) {}

llvm::Error ErrorCollector::take(tazza_status fallback) {
  if (text.empty())
    return makeError(TAZZA_ERROR_INTERNAL, "failed without a message");
  return makeError(status.value_or(fallback), text);
}
