//===- ProgramBuilder.h - Builds a program op by op -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_PROGRAMBUILDER_H
#define TAZZA_DRIVER_PROGRAMBUILDER_H

#include "Driver/Program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tazza/abi.h"

namespace mlir::tazza {

/// What front ends trace into. Each op is verified as it is added, so an error
/// belongs to the line that caused it. Values are known by number.
class ProgramBuilder {
public:
  using ValueId = int32_t;

  explicit ProgramBuilder(StringRef functionName);

  void locate(StringRef file, unsigned line, unsigned column);

  llvm::Expected<ValueId> addArgument(const tazza_type &type);
  llvm::Expected<ValueId> addConstant(const tazza_type &type, const void *data);
  /// See tazza_builder_lend_constant.
  llvm::Expected<ValueId> lendConstant(const tazza_type &type,
                                       std::shared_ptr<const void> data);

  /// Returns the first result, and how many there are.
  llvm::Expected<std::pair<ValueId, int32_t>>
  addOp(StringRef name, ArrayRef<ValueId> operands, StringRef attributes);

  llvm::Expected<RankedTensorType> getTensorType(ValueId id) const;

  llvm::Expected<std::unique_ptr<Program>> finish(ArrayRef<ValueId> results);

private:
  llvm::Error checkOpen() const;
  llvm::Error checkRoomForOp() const;
  llvm::Expected<RankedTensorType> convertType(const tazza_type &type) const;
  llvm::Expected<SmallVector<Value>> lookUp(ArrayRef<ValueId> ids) const;
  llvm::Expected<std::pair<ValueId, int32_t>> append(OperationState &state);
  llvm::Expected<RankedTensorType> checkConstant(const tazza_type &type,
                                                 const void *data) const;
  ValueId appendConstant(ElementsAttr value);
  ElementsAttr addResource(RankedTensorType type, AsmResourceBlob blob);

  std::unique_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
  Location location;
  SmallVector<Value> values;
  int64_t numOps = 0;
  /// By their text, which layers repeat.
  llvm::StringMap<DictionaryAttr> parsedAttributes;
  /// By the address and size of their data.
  DenseMap<std::pair<const char *, size_t>, DenseResourceElementsAttr>
      resources;
};

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_PROGRAMBUILDER_H
