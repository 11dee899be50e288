//===- LowerControlFlow.cpp - Loops and branches in scf -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A region reads only what is in memory. Its block moves to the new op, and is
// lowered there like a function's.

#include "Fusion/FunctionLowering.h"
#include "Fusion/Scalars.h"
#include "Transforms/ExpandUpdates.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

/// Whether repeating an op costs no more than reading its result would.
static bool isFreeToRepeat(Operation *op) {
  if (auto constant = dyn_cast_if_present<ConstantOp>(op))
    return isa<SplatElementsAttr>(constant.getValue());
  return isa_and_present<BroadcastOp, CastOp, FlipOp, FromSizeOp, IotaOp,
                         JoinPanelsOp, PadOp, ReshapeOp, SliceOp, TransposeOp,
                         WindowsOp, tensor::CastOp>(op);
}

/// Gives a region its own copies of such ops, where they can fuse. Returns the
/// tensors that it then reads from outside.
static SmallVector<Value> sinkFreeOps(Region &region, const Memory &memory) {
  SetVector<Value> outer;
  getUsedValuesDefinedAbove(region, outer);
  SmallVector<Operation *> sunk;
  SmallVector<Value> read;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < outer.size(); ++next) {
    Value value = outer[next];
    if (!isa<TensorType>(value.getType()))
      continue;
    if (memory.contains(value) || !isFreeToRepeat(value.getDefiningOp())) {
      read.push_back(value);
      continue;
    }
    sunk.push_back(value.getDefiningOp());
    outer.insert_range(sunk.back()->getOperands());
  }
  // All lie in the op's block, since that has taken in its own.
  llvm::sort(sunk, std::mem_fn(&Operation::isBeforeInBlock));
  auto b = OpBuilder::atBlockBegin(&region.front());
  IRMapping copies;
  for (Operation *op : sunk)
    replaceAllUsesInRegionWith(op->getResult(0),
                               b.clone(*op, copies)->getResult(0), region);
  return read;
}

SmallVector<Value> FunctionLowering::enter(Operation *controlFlow) {
  ValueRange inits = getInits(controlFlow);
  SmallVector<Value> read(inits);
  for (Region &region : controlFlow->getRegions())
    llvm::append_range(read, sinkFreeOps(region, memory));
  SmallVector<Value> wanted = read;
  // An update that came ahead of this op would have to copy its argument.
  bool updatesWait = controlFlow->getParentOp() == function &&
                     function->hasAttr(kUpdatesAttr) &&
                     holdsUpWrites(controlFlow);
  // A branch may update what it reads from outside, and a loop its carries.
  for (Value tensor : isa<CondOp>(controlFlow) ? ValueRange(read) : inits)
    for (Value pending : findPendingReads(tensor, controlFlow))
      if (!updatesWait ||
          !isa<ScatterOp, UpdateSliceOp>(pending.getDefiningOp()))
        wanted.push_back(pending);
  if (auto branch = dyn_cast<CondOp>(controlFlow))
    wanted.push_back(branch.getCondition());
  bringToMemory(wanted);

  builder.setLoc(controlFlow->getLoc());
  // A constant is made where it is first asked for, which must not be inside.
  for (Value tensor : read)
    memory.get(tensor);
  return llvm::map_to_vector(inits,
                             [&](Value init) { return memory.get(init); });
}

void FunctionLowering::lowerRegion(Region &from, Region &to,
                                   function_ref<void(ValueRange)> finish) {
  Operation *op = from.getParentOp();
  Block &body = from.front();
  SizeAnalysis::Scope scope(sizes, from);
  for (BlockArgument old : llvm::to_vector(body.getArguments())) {
    if (old.getType().isIndex())
      continue;
    oldArguments.insert(old);
    if (old.getArgNumber() - isa<ForiLoopOp>(op) >= getInits(op).size())
      continue;
    Shape shape = sizes.getShape(old);
    auto type = RankedTensorType::get(getStaticSizes(shape),
                                      getStorageType(getDType(old)));
    memory.add(old, body.addArgument(type, old.getLoc()), shape);
    counter.addStored(old);
  }
  to.takeBody(from);

  OpBuilder::InsertionGuard guard(builder);
  Operation *yield = body.getTerminator();
  lowerOps(llvm::to_vector(llvm::make_pointer_range(body)));
  if (hasFailed)
    return;
  builder.setLoc(yield->getLoc());
  finish(yield->getOperands());
  yield->erase();
}

void FunctionLowering::addResults(Operation *old, Operation *lowered) {
  for (auto [value, tensor] :
       llvm::zip_equal(old->getResults(), lowered->getResults())) {
    memory.add(value, tensor, sizes.getShape(value));
    counter.addStored(value);
  }
}

static Value readCondition(ImplicitLocOpBuilder &b, Value tensor) {
  return loadFromStorage(b, tensor::ExtractOp::create(b, tensor, ValueRange()),
                         b.getI1Type());
}

/// The shapes of an op's results, in sizes that are known outside it.
static SmallVector<Shape> getResultShapes(Operation *op, SizeAnalysis &sizes) {
  return llvm::map_to_vector(
      op->getResults(), [&](Value result) { return sizes.getShape(result); });
}

void FunctionLowering::lower(CondOp op) {
  enter(op);
  SmallVector<Shape> shapes = getResultShapes(op, sizes);
  SmallVector<Type> types;
  for (auto [shape, result] : llvm::zip_equal(shapes, op.getResults()))
    types.push_back(RankedTensorType::get(getStaticSizes(shape),
                                          getStorageType(getDType(result))));
  auto branch = scf::IfOp::create(
      builder, types, readCondition(builder, memory.get(op.getCondition())),
      /*addThenBlock=*/false, /*addElseBlock=*/false);
  auto finish = [&](ValueRange yielded) {
    SmallVector<Value> tensors;
    for (auto [value, shape] : llvm::zip_equal(yielded, shapes)) {
      Value &tensor = tensors.emplace_back(memory.getAs(value, shape));
      // This tells the result's sizes, which are needed ahead of the branch.
      auto type = cast<RankedTensorType>(tensor.getType());
      if (!type.hasStaticShape() && !tensor.getDefiningOp<tensor::ReshapeOp>())
        tensor = memory.createReshape(tensor, shape, type);
    }
    scf::YieldOp::create(builder, tensors);
  };
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), branch->getRegions()))
    lowerRegion(from, to, finish);
  addResults(op, branch);
}

void FunctionLowering::lower(WhileLoopOp op) {
  SmallVector<Value> inits = enter(op);
  SmallVector<Shape> shapes = getResultShapes(op, sizes);
  auto loop =
      scf::WhileOp::create(builder, ValueRange(inits).getTypes(), inits);
  lowerRegion(op.getCondition(), loop.getBefore(), [&](ValueRange yielded) {
    scf::ConditionOp::create(
        builder, readCondition(builder, memory.get(yielded.front())),
        loop.getBeforeArguments().take_back(inits.size()));
  });
  lowerRegion(op.getBody(), loop.getAfter(), [&](ValueRange yielded) {
    SmallVector<Value> next;
    for (auto [value, shape] : llvm::zip_equal(yielded, shapes))
      next.push_back(memory.getAs(value, shape));
    scf::YieldOp::create(builder, next);
  });
  addResults(op, loop);
}

/// Makes each row a slice at the loop's index.
void FunctionLowering::sliceSequences(ForiLoopOp loop) {
  auto b = ImplicitLocOpBuilder::atBlockBegin(loop.getLoc(), loop.getBody());
  Composer c(b);
  for (auto [row, sequence] :
       llvm::zip_equal(loop.getRows(), loop.getSequences())) {
    Shape shape = sizes.getShape(sequence), offsets(shape.size(), 0);
    shape.front() = 1;
    offsets.front() = loop.getIndex();
    row.replaceAllUsesWith(c.reshape(c.slice(sequence, offsets, shape),
                                     ArrayRef(shape).drop_front()));
  }
}

void FunctionLowering::lower(ForiLoopOp op) {
  sliceSequences(op);
  SmallVector<Value> inits = enter(op);
  size_t numCarries = inits.size();
  SmallVector<Shape> shapes = getResultShapes(op, sizes);
  for (size_t number : llvm::seq(numCarries, shapes.size()))
    inits.push_back(memory.createEmpty(
        shapes[number], getStorageType(getDType(op.getResult(number)))));
  SizeBuilder math(builder);
  Size length = sizes.resolve(op.getLength());
  Value zero = math.materialize(0), end = math.materialize(length),
        one = math.materialize(1);
  auto loop = scf::ForOp::create(builder, zero, end, one, inits);

  Value step = op.getIndex();
  Size index = step;
  if (op.getReverse()) {
    auto b = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), op.getBody());
    SizeBuilder inner(b);
    auto reversed =
        arith::SubIOp::create(b, inner.materialize(inner.sub(length, 1)), step);
    step.replaceAllUsesExcept(reversed, reversed);
    index = reversed.getResult();
  }
  lowerRegion(op.getRegion(), loop.getRegion(), [&](ValueRange yielded) {
    SmallVector<Value> next;
    for (auto [number, value, shape] : llvm::enumerate(yielded, shapes)) {
      if (number < numCarries) {
        next.push_back(memory.getAs(value, shape));
        continue;
      }
      Shape row = shape, offsets(shape.size(), 0);
      row.front() = 1;
      offsets.front() = index;
      Value stack =
          loop.getBody()->addArgument(inits[number].getType(), value.getLoc());
      next.push_back(insertSlice(value, stack, offsets, row,
                                 SmallVector<int64_t>(row.size(), 1)));
    }
    scf::YieldOp::create(builder, next);
  });
  addResults(op, loop);
}
