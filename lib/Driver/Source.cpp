//===- Source.cpp - Reads a program's text or bytecode --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Source.h"

#include "Driver/Bytecode.h"
#include "Files/FileKinds.h"
#include "Transforms/InputRules.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::tazza;

std::unique_ptr<llvm::MemoryBuffer>
tazza::prepareSource(StringRef bytes, StringRef name, MLIRContext *context) {
  Location start = FileLineColLoc::get(context, name, 1, 1);
  std::string converted;
  if (isBytecode({bytes, name})) {
    if (llvm::Error error = convertBytecode(bytes).moveInto(converted)) {
      emitError(start) << "cannot read this bytecode: "
                       << toString(std::move(error));
      return nullptr;
    }
    bytes = converted;
  }
  if (StringRef kind = files::describeKind(bytes); !kind.empty()) {
    emitError(start) << "not a program: it is " << kind;
    return nullptr;
  }
  StringRef text = dropByteOrderMark(bytes);
  if (failed(verifyNesting(text, name, context)))
    return nullptr;
  return llvm::MemoryBuffer::getMemBufferCopy(text, name);
}

OwningOpRef<ModuleOp> tazza::readSource(StringRef bytes, StringRef name,
                                        MLIRContext *context) {
  std::unique_ptr<llvm::MemoryBuffer> source =
      prepareSource(bytes, name, context);
  if (!source)
    return nullptr;
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  Block block;
  if (failed(parseSourceFile(sources, &block, ParserConfig(context))))
    return nullptr;
  return mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
      &block, context, FileLineColLoc::get(context, name, 1, 1));
}
