//===- ConstantPool.h - Where a module's constants lie ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_CONSTANTPOOL_H
#define TAZZA_CODEGEN_HOST_CONSTANTPOOL_H

#include "Codegen/Host/CodeBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tazza {

/// Turns constant `memref.global`s into bytes. On a CPU each is a global of its
/// own, and so can stay where its owner has it. A GPU takes them as one block.
class ConstantPool {
public:
  ConstantPool(SymbolTable &symbols, bool isOnDevice)
      : symbols(symbols), isOnDevice(isOnDevice) {}

  /// Null if the global is not a constant of numbers.
  Value getAddress(CodeBuilder &code, memref::GetGlobalOp use);

  /// Erases the globals that nothing reads any more.
  void eraseUnusedGlobals();

  /// Defines the block for a GPU, and returns its name. Null if it is empty.
  StringAttr defineBlock();
  int64_t getBlockSize() const { return blockSize; }

private:
  StringAttr define(Type type, Attribute value);

  SymbolTable &symbols;
  bool isOnDevice;
  /// Both go by the bytes, as a resource or a string.
  DenseMap<Attribute, StringAttr> names;
  DenseMap<Attribute, int64_t> offsets;
  SmallVector<Attribute> fields;
  SmallVector<Type> fieldTypes;
  int64_t blockSize = 0;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_CONSTANTPOOL_H
