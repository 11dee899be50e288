//===- Vectorizer.cpp - A kernel's body, a vector at a time ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Vectorizer.h"

#include "Codegen/CPU/RandomLanes.h"
#include "Codegen/Common/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tazza;

Value tazza::cloneOnVectors(ImplicitLocOpBuilder &b, Operation *op,
                            ValueRange operands, Type resultType) {
  return clone(b, op, resultType, operands)->getResult(0);
}

Lanes BlockVectorizer::lookUp(Value value) const {
  auto known = values.find(value);
  return known == values.end() ? Lanes::uniform(value) : known->second;
}

Lanes BlockVectorizer::emitLanes(Block *block) {
  for (Operation &op : block->without_terminator())
    emit(op);
  return lookUp(block->getTerminator()->getOperand(0));
}

/// Whether to test for lanes that take a branch, and skip it if none does.
static bool isWorthSkipping(Block *block) {
  constexpr size_t kManyOps = 16;
  return block->getOperations().size() >= kManyOps ||
         !block->getOps<PhiloxOp>().empty();
}

Value BlockVectorizer::emitWhere(Value taken, Block *block) {
  if (mask.value)
    taken = arith::AndIOp::create(b, mask.value, taken);
  llvm::SaveAndRestore narrowed(mask, LaneMask{taken, /*isPrefix=*/false});
  if (!isWorthSkipping(block))
    return emitBlock(block);
  Type element = block->getTerminator()->getOperand(0).getType();
  return lanes.whereAny(taken, lanes.zeros(element),
                        [&] { return emitBlock(block); });
}

Lanes BlockVectorizer::emitUniformIf(scf::IfOp ifOp, Value condition) {
  auto branch = scf::IfOp::create(b, ifOp.getResultTypes(), condition,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  SmallVector<Lanes, 2> sides;
  for (auto [from, to] :
       llvm::zip_equal(ifOp->getRegions(), branch->getRegions())) {
    b.setInsertionPointToEnd(&to.front());
    sides.push_back(emitLanes(&from.front()));
  }
  bool isUniform = sides[0].isUniform() && sides[1].isUniform();
  Value result = branch.getResult(0);
  if (!isUniform)
    result.setType(lanes.getVectorType(result.getType()));
  for (auto [side, region] : llvm::zip_equal(sides, branch->getRegions())) {
    b.setInsertionPointToEnd(&region.front());
    scf::YieldOp::create(b, isUniform ? side.scalar : lanes.toVector(side));
  }
  return isUniform ? Lanes::uniform(result) : Lanes::varying(result);
}

Lanes BlockVectorizer::emitIf(scf::IfOp ifOp) {
  Lanes condition = lookUp(ifOp.getCondition());
  if (condition.isUniform())
    return emitUniformIf(ifOp, condition.scalar);

  Value onTrue = emitWhere(condition.vector, ifOp.thenBlock());
  Value all = lanes.splat(SizeBuilder(b).materializeCondition(1));
  Value onFalse = emitWhere(arith::XOrIOp::create(b, condition.vector, all),
                            ifOp.elseBlock());
  return Lanes::varying(
      arith::SelectOp::create(b, condition.vector, onTrue, onFalse));
}

Lanes BlockVectorizer::emitArithmetic(Operation &op) {
  SmallVector<Lanes, 3> operands = llvm::map_to_vector<3>(
      op.getOperands(), [&](Value operand) { return lookUp(operand); });
  Type type = op.getResult(0).getType();
  if (llvm::all_of(operands, std::mem_fn(&Lanes::isUniform))) {
    SmallVector<Value> scalars =
        llvm::map_to_vector(operands, std::mem_fn(&Lanes::scalar));
    return Lanes::uniform(clone(b, &op, type, scalars)->getResult(0));
  }

  if (op.getOperand(0).getType().isIndex()) {
    if (isa<arith::AddIOp>(op))
      return lanes.add(operands[0], operands[1]);
    if (isa<arith::SubIOp>(op))
      return lanes.sub(operands[0], operands[1]);
    if (isa<arith::MulIOp>(op))
      return lanes.mul(operands[0], operands[1]);
    if (auto compare = dyn_cast<arith::CmpIOp>(op))
      return Lanes::varying(
          lanes.compare(compare.getPredicate(), operands[0], operands[1]));
  }
  SmallVector<Value> vectors = llvm::map_to_vector(
      operands, [&](const Lanes &operand) { return lanes.toVector(operand); });
  return Lanes::varying(
      cloneOnVectors(b, &op, vectors, lanes.getVectorType(type)));
}

void BlockVectorizer::emit(Operation &op) {
  Lanes result;
  if (auto random = dyn_cast<PhiloxOp>(op);
      random && !lookUp(random.getPosition()).isUniform()) {
    PhiloxStream stream{lookUp(random.getSeed()).scalar,
                        lookUp(random.getStream()).scalar, random.getDraw()};
    result = Lanes::varying(
        emitRandomLanes(b, stream, lookUp(random.getPosition()),
                        lanes.getNumLanes(), /*isHot=*/!mask.value));
  } else if (auto ifOp = dyn_cast<scf::IfOp>(op)) {
    result = emitIf(ifOp);
  } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
    SmallVector<Lanes, 4> position = llvm::map_to_vector<4>(
        load.getIndices(), [&](Value index) { return lookUp(index); });
    Value buffer = load.getMemRef();
    result =
        lanes.load(buffers.at(buffer),
                   lanes.linearize(position, getBufferShape(buffer)), mask);
  } else {
    result = emitArithmetic(op);
  }
  values[op.getResult(0)] = std::move(result);
}

Lanes Vectorizer::getOffset(OpOperand &operand) {
  SmallVector<Lanes, 4> position;
  for (AffineExpr index :
       kernel.getMatchingIndexingMap(&operand).getResults()) {
    auto dim = dyn_cast<AffineDimExpr>(index);
    position.push_back(dim ? indices[dim.getPosition()]
                           : Lanes::uniform(SizeBuilder(b).materialize(0)));
  }
  return lanes.linearize(position, getBufferShape(operand.get()));
}

void Vectorizer::store(Value vector, OpOperand &output) {
  lanes.store(vector, buffers.at(output.get()), getOffset(output), mask);
}

void Vectorizer::emitBody(function_ref<Value(Value)> prefixSum) {
  for (OpOperand *input : kernel.getDpsInputOperands())
    if (kernel.payloadUsesValueFromOperand(input))
      bind(kernel.getMatchingBlockArgument(input),
           lanes.load(buffers.at(input->get()), getOffset(*input), mask));

  SmallPtrSet<Operation *, 4> combiners;
  for (OpOperand &output : kernel.getDpsInitsMutable())
    combiners.insert(getCombiner(kernel, output));
  for (Operation &op : kernel.getBlock()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      bind(index, indices[index.getDim()]);
    else if (auto scan = dyn_cast<PrefixSumOp>(op))
      bind(scan, Lanes::varying(prefixSum(getVector(scan.getTerm()))));
    else if (!combiners.contains(&op))
      emit(op);
  }

  for (OpOperand &output : kernel.getDpsInitsMutable())
    if (!getCombiner(kernel, output))
      store(getVector(kernel.getMatchingYieldValue(&output)->get()), output);
}
