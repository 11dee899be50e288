//===- CodeBuilder.cpp - Builds code that speaks the C ABI ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/CodeBuilder.h"

#include "Dispatch/Buffers.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tazza;

// Fields are found by their offsets here, which hold for every 64-bit target.
static_assert(sizeof(void *) == sizeof(int64_t));

CodeBuilder::CodeBuilder(LLVM::LLVMFuncOp code, SymbolTable &symbols,
                         const LLVMTypeConverter &types)
    : code(code), symbols(symbols), types(types),
      b(code.getLoc(), code.getContext()),
      pointer(b.getType<LLVM::LLVMPointerType>()) {
  b.setInsertionPointToStart(code.addEntryBlock(b));
  frame = code.getArgument(0);
}

Value CodeBuilder::getField(Value base, int64_t offset) {
  if (offset == 0)
    return base;
  return LLVM::GEPOp::create(b, pointer, b.getI8Type(), base, integer(offset));
}

Value CodeBuilder::callFrame(size_t service, Type result,
                             ValueRange serviceArguments) {
  SmallVector<Value> operands{load(pointer, frame, service), frame};
  llvm::append_range(operands, serviceArguments);
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : LLVM::LLVMVoidType::get(b.getContext()),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  return LLVM::CallOp::create(b, type, operands).getResult();
}

Value CodeBuilder::toLLVM(Value value) {
  APInt bits;
  if (value.getType().isIndex() && matchPattern(value, m_ConstantInt(&bits)))
    return integer(bits.getSExtValue());
  return fromLLVM(value, types.convertType(value.getType()));
}

Value CodeBuilder::fromLLVM(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

Value CodeBuilder::wrapMemory(Value address, Type element,
                              ArrayRef<Size> shape) {
  auto type = MemRefType::get({}, element);
  Value first = fromLLVM(Value(MemRefDescriptor::fromStaticShape(
                             b, b.getLoc(), types, type, address)),
                         type);
  addresses[first] = address;
  return viewBuffer(b, first, shape);
}

Value CodeBuilder::getAddress(Value buffer) {
  buffer = getViewedBuffer(buffer);
  if (Value address = addresses.lookup(buffer))
    return address;
  if (auto view = buffer.getDefiningOp<memref::ViewOp>()) {
    Value base = getAddress(view.getSource());
    return LLVM::GEPOp::create(b, pointer, b.getI8Type(), base,
                               toLLVM(view.getByteShift()));
  }
  return MemRefDescriptor(toLLVM(buffer)).alignedPtr(b, b.getLoc());
}

void CodeBuilder::pack(Value value, SmallVectorImpl<Value> &fields) {
  auto type = dyn_cast<MemRefType>(value.getType());
  if (!type)
    return fields.push_back(toLLVM(value));
  fields.push_back(getAddress(value));
  auto describe = [&] { return MemRefDescriptor(toLLVM(value)); };
  for (auto [axis, size] : llvm::enumerate(getBufferShape(value)))
    if (type.isDynamicDim(axis))
      fields.push_back(size.isKnown() ? toLLVM(SizeBuilder(b).materialize(size))
                                      : describe().size(b, b.getLoc(), axis));
  if (type.getLayout().isIdentity())
    return;
  auto [strides, offset] = type.getStridesAndOffset();
  if (ShapedType::isDynamic(offset))
    fields.push_back(describe().offset(b, b.getLoc()));
  for (auto [axis, stride] : llvm::enumerate(strides))
    if (ShapedType::isDynamic(stride))
      fields.push_back(describe().stride(b, b.getLoc(), axis));
}

Value CodeBuilder::unpack(Type type, function_ref<Value(Type)> takeField) {
  Type converted = types.convertType(type);
  auto bufferType = dyn_cast<MemRefType>(type);
  if (!bufferType)
    return fromLLVM(takeField(converted), type);
  auto takeUnlessKnown = [&](int64_t number) -> Size {
    if (ShapedType::isStatic(number))
      return number;
    return fromLLVM(takeField(b.getI64Type()), b.getIndexType());
  };
  Value address = takeField(pointer);
  Shape shape = llvm::map_to_vector<4>(bufferType.getShape(), takeUnlessKnown);
  if (bufferType.getLayout().isIdentity())
    return wrapMemory(address, bufferType.getElementType(), shape);

  auto [strides, offset] = bufferType.getStridesAndOffset();
  Shape origin{takeUnlessKnown(offset)};
  Shape steps = llvm::map_to_vector<4>(strides, takeUnlessKnown);
  Value first = wrapMemory(address, bufferType.getElementType(), {});
  return memref::ReinterpretCastOp::create(
      b, bufferType, first, getDynamicSizes(origin), getDynamicSizes(shape),
      getDynamicSizes(steps), ArrayRef(offset), bufferType.getShape(), strides);
}

bool CodeBuilder::isPassable(Type type) {
  if (auto buffer = dyn_cast<MemRefType>(type))
    return buffer.getLayout().isIdentity() && !buffer.getMemorySpace() &&
           buffer.getElementType().isIntOrFloat();
  return type.isIndex() ||
         (type.isSignlessIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
}

void CodeBuilder::appendFieldTypes(Type type, const LLVMTypeConverter &types,
                                   SmallVectorImpl<Type> &fields) {
  auto buffer = dyn_cast<MemRefType>(type);
  if (!buffer)
    return fields.push_back(types.convertType(type));
  fields.push_back(LLVM::LLVMPointerType::get(type.getContext()));
  fields.append(buffer.getNumDynamicDims(), types.getIndexType());
}

int64_t CodeBuilder::getSpillSize(Type type) {
  return llvm::alignTo(DataLayout().getTypeSize(type), sizeof(int64_t));
}

Value CodeBuilder::spill(ValueRange values) {
  SmallVector<Value> converted =
      llvm::map_to_vector(values, [&](Value value) { return toLLVM(value); });
  int64_t bytes = 0;
  for (Value value : converted)
    bytes += getSpillSize(value.getType());
  if (int64_t words = bytes / sizeof(int64_t);
      !spillArea || words > numSpillWords) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&code.front());
    Value count = integer(numSpillWords = words);
    if (spillArea)
      spillArea.getArraySizeMutable().assign(count);
    else
      spillArea = LLVM::AllocaOp::create(b, pointer, b.getI64Type(), count);
  }
  int64_t offset = 0;
  for (Value value : converted) {
    LLVM::StoreOp::create(b, value, getField(spillArea, offset),
                          /*alignment=*/1);
    offset += getSpillSize(value.getType());
  }
  return spillArea;
}

LLVM::LLVMFuncOp CodeBuilder::defineHelper(StringRef suffix,
                                           ArrayRef<Type> parameters) {
  OpBuilder detached(b.getContext());
  auto helper = LLVM::LLVMFuncOp::create(
      detached, b.getLoc(), (code.getName() + suffix).str(),
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), parameters),
      LLVM::Linkage::Internal);
  helper.addEntryBlock(detached);
  symbols.insert(helper, code->getIterator());
  return helper;
}
