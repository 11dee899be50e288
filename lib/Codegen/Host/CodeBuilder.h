//===- CodeBuilder.h - Builds code that speaks the C ABI --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_CODEBUILDER_H
#define TAZZA_CODEGEN_HOST_CODEBUILDER_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tazza/Dialect/Size.h"

namespace mlir::tazza {

/// Builds one `llvm.func` whose first parameter is a tazza_frame. Buffers cross
/// its border as addresses, since descriptors would cost more to compile than
/// all the rest of a host program.
class CodeBuilder {
public:
  CodeBuilder(LLVM::LLVMFuncOp code, SymbolTable &symbols,
              const LLVMTypeConverter &types);

  Value integer(int64_t value, unsigned width = 64) {
    return LLVM::ConstantOp::create(b, b.getIntegerType(width), value);
  }
  Value getField(Value base, int64_t offset);
  Value load(Type type, Value base, int64_t offset) {
    return LLVM::LoadOp::create(b, type, getField(base, offset));
  }
  /// `service` is an offset in tazza_frame. `result` may be null.
  Value callFrame(size_t service, Type result, ValueRange serviceArguments);

  Value toLLVM(Value value);
  Value fromLLVM(Value value, Type type);
  /// A dense buffer at an address.
  Value wrapMemory(Value address, Type element, ArrayRef<Size> shape);
  Value getAddress(Value buffer);

  /// Appends the fields of a value: of a buffer, only what its type leaves
  /// open. LLVM's time for a run of stores grows with the cube of its length.
  void pack(Value value, SmallVectorImpl<Value> &fields);
  Value unpack(Type type, function_ref<Value(Type)> takeField);
  /// Whether calls and plans can carry a value: a scalar, or a dense buffer.
  static bool isPassable(Type type);
  static void appendFieldTypes(Type type, const LLVMTypeConverter &types,
                               SmallVectorImpl<Type> &fields);

  /// Stores values in whole words of the one place on the stack that serves
  /// all closures and messages in turn.
  Value spill(ValueRange values);
  static int64_t getSpillSize(Type type);

  /// Defines an internal function beside this one.
  LLVM::LLVMFuncOp defineHelper(StringRef suffix, ArrayRef<Type> parameters);

  LLVM::LLVMFuncOp code;
  SymbolTable &symbols;
  const LLVMTypeConverter &types;
  ImplicitLocOpBuilder b;
  Type pointer;
  Value frame;

private:
  DenseMap<Value, Value> addresses;
  LLVM::AllocaOp spillArea;
  int64_t numSpillWords = 0;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_CODEBUILDER_H
