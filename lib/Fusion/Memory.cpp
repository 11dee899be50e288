//===- Memory.cpp - The tensors that kernels can read ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/Memory.h"

#include "Fusion/Scalars.h"
#include "Transforms/AxisLinks.h"

using namespace mlir;
using namespace mlir::tazza;

static bool keepsElementsInOrder(Operation *op) {
  if (auto transpose = dyn_cast_if_present<TransposeOp>(op))
    return llvm::is_sorted(
        dropUnitAxes(transpose.getInput(), transpose.getPermutation()));
  return isa_and_present<ReshapeOp, tensor::CastOp>(op);
}

Value Memory::getViewed(Value value) {
  while (keepsElementsInOrder(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

bool Memory::contains(Value value) const {
  value = getViewed(value);
  auto constant = value.getDefiningOp<ConstantOp>();
  return tensors.contains(value) ||
         (constant && !isa<SplatElementsAttr>(constant.getValue()));
}

Value Memory::get(Value value, RankedTensorType type) {
  return getAs(value, sizes.getShape(value), type);
}

Value Memory::getAs(Value value, ArrayRef<Size> shape, RankedTensorType type) {
  Value viewed = getViewed(value);
  if (!tensors.contains(viewed)) {
    auto elements = viewed.getDefiningOp<ConstantOp>().getValue();
    add(viewed, arith::ConstantOp::create(builder, convertToStorage(elements)));
  }
  Value tensor = tensors.lookup(viewed);
  if (!type)
    type = RankedTensorType::get(getStaticSizes(shape), getDType(tensor));
  return view(tensor, shape, type);
}

Value Memory::view(Value tensor, ArrayRef<Size> shape, RankedTensorType type) {
  if (tensor.getType() != type)
    return createReshape(tensor, shape, type);
  if (type.hasStaticShape())
    return tensor;
  Value origin = tensor;
  while (!shapes.contains(origin) &&
         origin.getDefiningOp<DestinationStyleOpInterface>())
    origin = origin.getDefiningOp<DestinationStyleOpInterface>()
                 .getTiedOpOperand(cast<OpResult>(origin))
                 ->get();
  return shapes.lookup(origin) == shape ? tensor
                                        : createReshape(tensor, shape, type);
}

Value Memory::createReshape(Value tensor, ArrayRef<Size> shape,
                            RankedTensorType type) {
  auto listType = RankedTensorType::get(shape.size(), builder.getIndexType());
  Value list = tensor::FromElementsOp::create(
      builder, listType, SizeBuilder(builder).materialize(shape));
  return tensor::ReshapeOp::create(builder, type, tensor, list);
}

Value Memory::createEmpty(ArrayRef<Size> shape, Type storageType) {
  Value tensor = tensor::EmptyOp::create(builder, getStaticSizes(shape),
                                         storageType, getDynamicSizes(shape));
  shapes[tensor] = Shape(shape);
  return tensor;
}
