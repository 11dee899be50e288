//===- Prints.cpp - Hands a print's values to the runtime -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/Prints.h"

#include "Codegen/Host/ModuleTable.h"
#include "Dispatch/Buffers.h"
#include "Support/ABI.h"

using namespace mlir;
using namespace mlir::tazza;

static void storeField(CodeBuilder &builder, Value value, Value base,
                       size_t offset) {
  LLVM::StoreOp::create(builder.b, builder.toLLVM(value),
                        builder.getField(base, offset));
}

/// Fills in a tazza_tensor.
static void describePrinted(CodeBuilder &builder, Value buffer,
                            tazza_dtype dtype, Value tensor) {
  auto type = cast<MemRefType>(buffer.getType());
  storeField(builder, builder.getAddress(buffer), tensor,
             offsetof(tazza_tensor, data));
  storeField(builder, builder.integer(dtype, 32), tensor,
             offsetof(tazza_tensor, dtype));
  storeField(builder, builder.integer(type.getRank(), 32), tensor,
             offsetof(tazza_tensor, rank));

  SmallVector<Value> fields;
  builder.pack(buffer, fields);
  Value stride = builder.integer(1);
  for (int64_t axis : llvm::reverse(llvm::seq(type.getRank()))) {
    Value size = type.isDynamicDim(axis)
                     ? fields.pop_back_val()
                     : builder.integer(type.getDimSize(axis));
    size_t offset = axis * sizeof(int64_t);
    storeField(builder, size, tensor, offsetof(tazza_tensor, sizes) + offset);
    storeField(builder, stride, tensor,
               offsetof(tazza_tensor, strides) + offset);
    stride = LLVM::MulOp::create(builder.b, stride, size);
  }
}

static bool isPrintable(Value value, Type dtype) {
  auto buffer = dyn_cast<MemRefType>(value.getType());
  return buffer && CodeBuilder::isPassable(buffer) &&
         buffer.getRank() <= kMaxRank && getABIDType(dtype) &&
         llvm::divideCeil(dtype.getIntOrFloatBitWidth(), 8) ==
             static_cast<uint64_t>(getElementBytes(value));
}

LogicalResult tazza::lowerPrint(CodeBuilder &builder, PrintOp print) {
  ImplicitLocOpBuilder &b = builder.b;
  SmallVector<Type> dtypes;
  if (ArrayAttr types = print.getTypesAttr())
    llvm::append_range(dtypes, types.getAsValueRange<TypeAttr>());
  if (!llvm::equal(print.getValues(), dtypes, isPrintable))
    return print.emitOpError("needs dense buffers of Tazza's element types");

  Value message;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&builder.code.front());
    size_t bytes = sizeof(tazza_message) + dtypes.size() * sizeof(tazza_tensor);
    message = LLVM::AllocaOp::create(b, builder.pointer, b.getI64Type(),
                                     builder.integer(bytes / sizeof(int64_t)));
  }
  Value tensors = builder.getField(message, sizeof(tazza_message));
  for (auto [i, buffer, dtype] : llvm::enumerate(print.getValues(), dtypes))
    describePrinted(builder, buffer, getABIDType(dtype).value_or(0),
                    builder.getField(tensors, i * sizeof(tazza_tensor)));
  storeField(builder, createString(b, builder.symbols, print.getMessage()),
             message, offsetof(tazza_message, format));
  storeField(builder, tensors, message, offsetof(tazza_message, values));
  storeField(builder, builder.integer(dtypes.size()), message,
             offsetof(tazza_message, num_values));
  builder.callFrame(offsetof(tazza_frame, parallel_for), Type(),
                    {LLVM::ZeroOp::create(b, builder.pointer), message,
                     builder.integer(TAZZA_PRINT)});
  return success();
}
