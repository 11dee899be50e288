//===- Bytecode.cpp - Reads MLIR's bytecode at a safe distance ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Bytecode.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tazza;

// The child's output ends in one of these, unless it died. Its exit status is
// lost to a host that ignores SIGCHLD.
static constexpr StringLiteral kEndOfText = "// End of the text.\n";
static constexpr StringLiteral kEndOfError = "// End of the error.\n";

//===----------------------------------------------------------------------===//
// The parent
//===----------------------------------------------------------------------===//

namespace {
/// A file that needs no folder, and that a process just started can open.
class MemoryFile {
public:
  MemoryFile() = default;
  MemoryFile(const MemoryFile &) = delete;
  ~MemoryFile() { close(descriptor); }

  std::string getPath() const {
    return "/proc/self/fd/" + std::to_string(descriptor);
  }

  std::error_code write(StringRef bytes) const {
    llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/false);
    (os << bytes).flush();
    std::error_code error = os.error();
    os.clear_error();
    return error;
  }

  bool exists() const { return descriptor >= 0; }

private:
  /// The child replaces its standard streams, whose numbers a daemon has free.
  static int create() {
    int first = memfd_create("tazza", MFD_CLOEXEC);
    if (first < 0 || first > STDERR_FILENO)
      return first;
    int moved = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    return moved;
  }

  int descriptor = create();
};
} // namespace

/// The path is resolved at once, while the working folder is the loader's.
static const std::string converterPath = [] {
  Dl_info library;
  SmallString<128> path;
  if (!dladdr(kEndOfText.data(), &library) ||
      llvm::sys::fs::real_path(library.dli_fname, path))
    return std::string();
  llvm::sys::path::remove_filename(path);
  llvm::sys::path::append(path, "../bin/tazza-opt");
  return std::string(path);
}();

llvm::Expected<std::string> tazza::convertBytecode(StringRef bytes) {
  MemoryFile input, output;
  if (!input.exists() || !output.exists())
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  if (std::error_code error = input.write(bytes))
    return llvm::errorCodeToError(error);

  std::string inputPath = input.getPath(), outputPath = output.getPath(), cause;
  bool hasNotRun = false;
  llvm::sys::ExecuteAndWait(converterPath, {converterPath, kConverterArgument},
                            /*Env=*/std::nullopt, {inputPath, outputPath, ""},
                            /*SecondsToWait=*/0, /*MemoryLimit=*/0, &cause,
                            &hasNotRun);
  if (hasNotRun)
    return llvm::createStringError("that takes tazza-opt: " + cause);

  auto written = llvm::MemoryBuffer::getFile(outputPath);
  if (!written)
    return llvm::errorCodeToError(written.getError());
  StringRef text = (*written)->getBuffer();
  if (text.consume_back(kEndOfText))
    return text.str();
  return llvm::createStringError(text.consume_back(kEndOfError)
                                     ? text.split('\n').first
                                     : "it is damaged");
}

//===----------------------------------------------------------------------===//
// The child
//===----------------------------------------------------------------------===//

/// Allows far more than sound bytecode of this size takes.
static void limitResources(size_t numBytes) {
  auto limit = [](auto resource, rlim_t most) {
    rlimit limits = {most, most};
    setrlimit(resource, &limits);
  };
  limit(RLIMIT_CORE, 0);
  limit(RLIMIT_CPU, 2 + numBytes / 100'000);
  limit(RLIMIT_DATA, (rlim_t{1} << 30) + numBytes * 256);
}

LogicalResult tazza::runBytecodeConverter(const DialectRegistry &registry) {
  auto input = llvm::MemoryBuffer::getSTDIN();
  if (!input)
    return failure();
  limitResources((*input)->getBufferSize());

  // The parent judges the ops.
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  ScopedDiagnosticHandler printError(&context, [](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      llvm::outs() << diagnostic << "\n";
  });
  Block block;
  if (failed(readBytecodeFile(
          **input, &block,
          ParserConfig(&context, /*verifyAfterParse=*/false)))) {
    llvm::outs() << kEndOfError;
    return failure();
  }
  OwningOpRef<ModuleOp> module =
      mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
          &block, &context, UnknownLoc::get(&context));
  if (!module)
    return failure();
  module->print(llvm::outs(),
                OpPrintingFlags().printGenericOpForm().enableDebugInfo());
  llvm::outs() << "\n" << kEndOfText;
  return success();
}
