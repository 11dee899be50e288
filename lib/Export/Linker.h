//===- Linker.h - Has the system link a shared library ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_LINKER_H
#define TAZZA_EXPORT_LINKER_H

#include "Target/Target.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tazza {

struct Object {
  std::string name;
  std::string bytes;
};

class Linker {
public:
  /// The command that links for `target`: CC, or the first that is installed.
  static llvm::Expected<Linker> find(const Target &target);

  /// Returns the bytes of the library `name`. It is made in a private folder
  /// inside `parent`, which vanishes again.
  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
  link(StringRef name, ArrayRef<Object> objects, StringRef parent) const;

private:
  explicit Linker(SmallVector<std::string> command)
      : command(std::move(command)) {}

  SmallVector<std::string> command;
};

/// Success, or else an error that names the file and the system's reason.
llvm::Error checkWritten(const Twine &path, std::error_code error);

} // namespace mlir::tazza

#endif // TAZZA_EXPORT_LINKER_H
