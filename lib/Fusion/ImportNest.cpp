//===- ImportNest.cpp - Restates a user's linalg.generic ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/ImportNest.h"

#include "Fusion/Scalars.h"
#include "Support/FunctionEdits.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tazza;

static Type getImportedType(Type type) {
  return type.isIndex() ? IntegerType::get(type.getContext(), 64)
                        : getScalarType(type);
}

namespace {
class BodyImporter {
public:
  BodyImporter(Location location, Memory &memory, SizeAnalysis &sizes)
      : b(location, location.getContext()), memory(memory), sizes(sizes) {}

  void run(linalg::GenericOp from, linalg::GenericOp to);

private:
  /// Returns what the block yields.
  SmallVector<Value> importBlock(Block &block);
  Value lookUp(Value value);
  SmallVector<Value> lookUp(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value one) { return lookUp(one); });
  }
  void importIf(scf::IfOp op);
  Value importOp(Operation *op);
  Value importConstant(TypedAttr value);
  Value importExtract(tensor::ExtractOp op);
  Value importFloatCast(Operation *op, Value operand);
  Value importArithmetic(Operation *op, SmallVector<Value> operands);
  Value makeSafe(Operation *op, Value lhs, Value rhs);
  Value toInteger(Value index) {
    return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), index);
  }

  ImplicitLocOpBuilder b;
  Memory &memory;
  SizeAnalysis &sizes;
  DenseMap<Value, Value> values;
};
} // namespace

Value BodyImporter::importConstant(TypedAttr value) {
  Type type = getImportedType(value.getType());
  if (auto integer = dyn_cast<IntegerAttr>(value))
    value = b.getIntegerAttr(type, integer.getValue());
  else if (isHalf(value.getType()))
    value = b.getIntegerAttr(
        type, cast<FloatAttr>(value).getValue().bitcastToAPInt());
  return arith::ConstantOp::create(b, value);
}

Value BodyImporter::lookUp(Value value) {
  if (Value known = values.lookup(value))
    return known;
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    return importConstant(constant.getValue());
  return value.getType().isIndex() ? toInteger(value) : value;
}

void BodyImporter::importIf(scf::IfOp op) {
  // Each result gets a branch of its own, which is the form that vectors take.
  for (OpResult result : op.getResults()) {
    auto branch = scf::IfOp::create(b, getImportedType(result.getType()),
                                    lookUp(op.getCondition()),
                                    /*withElseRegion=*/true);
    for (auto [from, to] :
         llvm::zip_equal(op->getRegions(), branch->getRegions())) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToEnd(&to.front());
      Value yielded = importBlock(from.front())[result.getResultNumber()];
      scf::YieldOp::create(b, yielded);
      eraseDeadOps(to.front());
    }
    values[result] = branch.getResult(0);
  }
}

/// Outside the tensor, it gives zero.
Value BodyImporter::importExtract(tensor::ExtractOp op) {
  SizeBuilder math(b);
  Value tensor = memory.get(op.getTensor());
  SmallVector<Value> indices;
  Size isInside = 1;
  for (auto [index, size] : llvm::zip_equal(lookUp(op.getIndices()),
                                            sizes.getShape(op.getTensor()))) {
    isInside = math.both(isInside, b.createOrFold<arith::CmpIOp>(
                                       arith::CmpIPredicate::ult, index,
                                       toInteger(math.materialize(size))));
    // Not folded, which would show back ends an index that may be outside.
    indices.push_back(arith::IndexCastOp::create(b, b.getIndexType(), index));
  }
  auto branch = scf::IfOp::create(
      b, math.materializeCondition(isInside),
      [&](OpBuilder &inner, Location loc) {
        Value element = tensor::ExtractOp::create(inner, loc, tensor, indices);
        scf::YieldOp::create(inner, loc, element);
      },
      [&](OpBuilder &inner, Location loc) {
        Value zero = arith::ConstantOp::create(
            inner, loc, inner.getZeroAttr(getDType(tensor)));
        scf::YieldOp::create(inner, loc, zero);
      });
  return loadFromStorage(b, branch.getResult(0), op.getType());
}

Value BodyImporter::importFloatCast(Operation *op, Value operand) {
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  if (isa<arith::SIToFPOp>(op) && from.isInteger(1)) {
    from = b.getI8Type();
    operand = arith::ExtSIOp::create(b, from, operand);
  }
  // A cast to bool would test for zero, where these round toward it.
  if (to.isInteger(1))
    return arith::TruncIOp::create(b, to,
                                   emitCast(b, operand, from, b.getI8Type()));
  if (isa<arith::UIToFPOp>(op) && !from.isInteger(1))
    from = b.getIntegerType(from.getIntOrFloatBitWidth(), /*isSigned=*/false);
  if (isa<arith::FPToUIOp>(op))
    to = b.getIntegerType(to.getIntOrFloatBitWidth(), /*isSigned=*/false);
  return emitCast(b, operand, from, to);
}

/// Replaces a divisor or a shift for which the op is undefined.
Value BodyImporter::makeSafe(Operation *op, Value lhs, Value rhs) {
  using namespace arith;
  Type type = rhs.getType();
  unsigned width = type.getIntOrFloatBitWidth();
  auto number = [&](const APInt &value) -> Value {
    return arith::ConstantOp::create(b, b.getIntegerAttr(type, value));
  };
  auto equals = [&](Value value, const APInt &other) {
    return b.createOrFold<CmpIOp>(CmpIPredicate::eq, value, number(other));
  };
  if (isa<ShLIOp, ShRSIOp, ShRUIOp>(op))
    return b.createOrFold<AndIOp>(rhs, number(APInt(width, width - 1)));
  bool isSigned = isa<DivSIOp, RemSIOp, FloorDivSIOp, CeilDivSIOp>(op);
  if (!isSigned && !isa<DivUIOp, RemUIOp, CeilDivUIOp>(op))
    return rhs;
  Value traps = equals(rhs, APInt::getZero(width));
  if (isSigned) {
    Value isLeast = equals(lhs, APInt::getSignedMinValue(width));
    traps = b.createOrFold<OrIOp>(
        traps,
        b.createOrFold<AndIOp>(isLeast, equals(rhs, APInt::getAllOnes(width))));
  }
  return b.createOrFold<SelectOp>(traps, number(APInt(width, 1)), rhs);
}

/// Halves are computed in float32. Flags that could make poison are dropped.
Value BodyImporter::importArithmetic(Operation *op,
                                     SmallVector<Value> operands) {
  Type f32 = b.getF32Type(), type = op->getResult(0).getType();
  for (auto [operand, old] : llvm::zip_equal(operands, op->getOperandTypes()))
    if (isHalf(old))
      operand = emitCast(b, operand, old, f32);
  if (operands.size() == 2)
    operands[1] = makeSafe(op, operands[0], operands[1]);

  OperationState state(b.getLoc(), op->getName());
  state.addOperands(operands);
  state.addTypes(isHalf(type) ? f32 : getImportedType(type));
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    state.addAttribute("predicate", *op->getInherentAttr("predicate"));
  Value result = b.create(state)->getResult(0);
  return isHalf(type) ? emitCast(b, result, f32, type) : result;
}

Value BodyImporter::importOp(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return importConstant(constant.getValue());
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return importExtract(extract);
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return toInteger(SizeBuilder(b).materialize(
        sizes.getShape(dim.getSource())[*dim.getConstantIndex()]));

  SmallVector<Value> operands = lookUp(op->getOperands());
  Type type = getImportedType(op->getResult(0).getType());
  if (isa<UnrealizedConversionCastOp>(op))
    return operands.front();
  if (isa<arith::BitcastOp>(op))
    return b.createOrFold<arith::BitcastOp>(type, operands.front());
  if (isa<arith::SelectOp>(op))
    return arith::SelectOp::create(b, operands[0], operands[1], operands[2]);
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return convertScalarToDtype(b, b.getLoc(), operands.front(), type,
                                isa<arith::IndexCastUIOp>(op));
  if (isa<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp, arith::UIToFPOp,
          arith::FPToSIOp, arith::FPToUIOp>(op))
    return importFloatCast(op, operands.front());
  return importArithmetic(op, std::move(operands));
}

SmallVector<Value> BodyImporter::importBlock(Block &block) {
  for (Operation &op : block.without_terminator()) {
    b.setLoc(op.getLoc());
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      importIf(branch);
    } else if (!isa<linalg::IndexOp>(op)) {
      Value result = importOp(&op);
      values[op.getResult(0)] = result;
    }
  }
  return lookUp(block.getTerminator()->getOperands());
}

void BodyImporter::run(linalg::GenericOp from, linalg::GenericOp to) {
  Block *body = b.createBlock(&to.getRegion());
  for (auto [old, operand] :
       llvm::zip_equal(from.getBody()->getArguments(), to->getOperands())) {
    Value element =
        body->addArgument(getElementTypeOrSelf(operand), old.getLoc());
    Value source = from->getOperand(old.getArgNumber());
    element = isa<TensorType>(source.getType())
                  ? loadFromStorage(b, element, old.getType())
                  : lookUp(source);
    values[old] = element;
  }
  from.walk([&](linalg::IndexOp index) {
    values[index] = toInteger(linalg::IndexOp::create(b, index.getDim()));
  });
  SmallVector<Value> results = importBlock(*from.getBody());
  for (Value &result : results)
    result = convertToStorage(b, result);
  linalg::YieldOp::create(b, results);
  eraseDeadOps(*body);
}

/// The element of a tensor that has just one, however often. Else null.
static Attribute findSplat(Value tensor) {
  while (isa_and_present<BroadcastOp, ReshapeOp, tensor::CastOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  SplatElementsAttr splat;
  if (!matchPattern(tensor, m_Constant(&splat)))
    return {};
  return cast<DenseElementsAttr>(convertToStorage(splat))
      .getSplatValue<Attribute>();
}

SmallVector<Value> tazza::getTensorsRead(linalg::GenericOp nest) {
  SmallVector<Value> tensors =
      llvm::filter_to_vector(nest->getOperands(), [](Value operand) {
        return isa<TensorType>(operand.getType()) && !findSplat(operand);
      });
  nest.walk([&](tensor::ExtractOp op) { tensors.push_back(op.getTensor()); });
  return tensors;
}

void tazza::importNest(ImplicitLocOpBuilder &builder, linalg::GenericOp nest,
                       Memory &memory, SizeAnalysis &sizes) {
  builder.setLoc(nest.getLoc());
  auto importOperand = [&](Value operand) -> Value {
    if (!isa<TensorType>(operand.getType()))
      return operand;
    auto element = cast_if_present<TypedAttr>(findSplat(operand));
    if (!element)
      return memory.get(operand);
    Value empty =
        memory.createEmpty(sizes.getShape(operand), element.getType());
    Value scalar = arith::ConstantOp::create(builder, element);
    return linalg::FillOp::create(builder, scalar, empty).getResult(0);
  };
  auto inputs = llvm::map_to_vector(nest.getInputs(), importOperand);
  auto outputs = llvm::map_to_vector(nest.getOutputs(), importOperand);
  auto imported = linalg::GenericOp::create(
      builder, ValueRange(outputs).getTypes(), inputs, outputs,
      nest.getIndexingMapsArray(), nest.getIteratorTypesArray());

  // Views of the tensors that the body reads go ahead of the nest.
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(imported);
  BodyImporter(nest.getLoc(), memory, sizes).run(nest, imported);
  for (auto [value, tensor] :
       llvm::zip_equal(nest.getResults(), imported.getResults()))
    memory.add(value, tensor);
}
