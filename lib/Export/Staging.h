//===- Staging.h - Writes files all or nothing ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_STAGING_H
#define TAZZA_EXPORT_STAGING_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"

namespace mlir::tazza {

/// A private folder inside the one that files are meant for. It vanishes with
/// this object, and with it all that was not published.
class Staging {
public:
  explicit Staging(StringRef destination) : destination(destination) {}
  Staging(const Staging &) = delete;
  ~Staging();

  /// Makes both folders. Must succeed before any other use.
  llvm::Error open();

  std::string getPath(StringRef name) const;
  llvm::Error write(StringRef name, StringRef bytes) const;

  /// Moves files to the destination, in place of any there.
  llvm::Error publish(ArrayRef<std::string> names) const;

private:
  std::string destination;
  SmallString<128> folder;
};

} // namespace mlir::tazza

#endif // TAZZA_EXPORT_STAGING_H
