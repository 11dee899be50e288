//===- KernelBuilder.cpp - Builds one kernel ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A kernel's body comes from asking for one element of each result. An index
// transform passes the question on with other indices, a pointwise op asks its
// operands, and a value in memory answers with a load.

#include "Conversion/ToLinalg/KernelBuilder.h"

#include "Conversion/ToLinalg/Scalars.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
using Indices = Shape;

class KernelBuilder {
public:
  KernelBuilder(ImplicitLocOpBuilder &outside, const KernelPlan &plan,
                Memory &memory, SizeAnalysis &sizes);

  SmallVector<Value> build();
  Value buildIndexed(Operation *store);

private:
  Value getElement(Value tensor, const Indices &indices);
  Value load(Value tensor, const Indices &indices);
  Value compute(Operation *op, const Indices &indices);
  Value compute(ReshapeOp op, const Indices &indices);
  Value compute(SliceOp op, Indices indices);
  Value compute(PadOp op, Indices indices);
  Value compute(GatherOp op, const Indices &indices);
  Value compute(RandomBitsOp op, const Indices &indices);
  Value computeJoined(ValueRange parts, int64_t axis, Indices indices);

  /// Evaluates only the side that `condition` selects.
  Value branch(Size condition, Type dtype, function_ref<Value()> onTrue,
               function_ref<Value()> onFalse);

  /// The map that reads `shape` at `indices`, if they are just loop indices.
  AffineMap getOperandMap(const Shape &shape, const Indices &indices);
  Shape resolve(ArrayRef<int64_t> staticSizes, ValueRange dynamicSizes);
  Operation *createOp(ValueRange outputs, ArrayRef<AffineMap> outputMaps);

  ImplicitLocOpBuilder &outside;
  const KernelPlan &plan;
  Memory &memory;
  SizeAnalysis &sizes;

  std::unique_ptr<Block> body = std::make_unique<Block>();
  ImplicitLocOpBuilder b;
  SizeBuilder math{b};
  Indices loopIndices;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  /// The elements computed so far, a scope for each open branch.
  SmallVector<DenseMap<Value, SmallVector<std::pair<Indices, Value>, 1>>, 2>
      scopes{1};
};
} // namespace

KernelBuilder::KernelBuilder(ImplicitLocOpBuilder &outside,
                             const KernelPlan &plan, Memory &memory,
                             SizeAnalysis &sizes)
    : outside(outside), plan(plan), memory(memory), sizes(sizes),
      b(outside.getLoc(), outside.getContext()) {
  b.setInsertionPointToEnd(body.get());
  for (auto [dim, size] : llvm::enumerate(plan.domain)) {
    Value index = plan.getIndexedStore()
                      ? Value(body->addArgument(b.getIndexType(), b.getLoc()))
                      : linalg::IndexOp::create(b, dim);
    loopIndices.push_back(size.is(1) ? Size(0) : index);
  }
}

Shape KernelBuilder::resolve(ArrayRef<int64_t> staticSizes,
                             ValueRange dynamicSizes) {
  return llvm::map_to_vector<4>(getMixedSizes(staticSizes, dynamicSizes),
                                [&](Size size) { return sizes.resolve(size); });
}

Value KernelBuilder::getElement(Value tensor, const Indices &indices) {
  for (const auto &scope : scopes)
    if (auto known = scope.find(tensor); known != scope.end())
      for (const auto &[position, element] : known->second)
        if (position == indices)
          return element;
  Value element = memory.contains(tensor)
                      ? load(tensor, indices)
                      : compute(tensor.getDefiningOp(), indices);
  scopes.back()[tensor].emplace_back(indices, element);
  return element;
}

AffineMap KernelBuilder::getOperandMap(const Shape &shape,
                                       const Indices &indices) {
  if (plan.getIndexedStore())
    return {};
  SmallVector<AffineExpr> results;
  for (auto [size, index] : llvm::zip_equal(shape, indices)) {
    if (size.is(1)) {
      results.push_back(b.getAffineConstantExpr(0));
      continue;
    }
    size_t dim = llvm::find(loopIndices, index) - loopIndices.begin();
    if (dim == loopIndices.size() || plan.domain[dim] != size)
      return {};
    results.push_back(b.getAffineDimExpr(dim));
  }
  return AffineMap::get(loopIndices.size(), 0, results, b.getContext());
}

Value KernelBuilder::load(Value tensor, const Indices &indices) {
  Value source = memory.get(tensor);
  Value stored;
  if (AffineMap map = getOperandMap(sizes.getShape(tensor), indices)) {
    stored = body->insertArgument(inputs.size(), getDType(source), b.getLoc());
    inputs.push_back(source);
    maps.push_back(map);
  } else {
    stored = tensor::ExtractOp::create(b, source, math.materialize(indices));
  }
  return loadFromStorage(b, stored, getDType(tensor));
}

Value KernelBuilder::branch(Size condition, Type dtype,
                            function_ref<Value()> onTrue,
                            function_ref<Value()> onFalse) {
  if (condition.getConstant())
    return condition.is(0) ? onFalse() : onTrue();
  auto ifOp = scf::IfOp::create(b, getScalarType(dtype), condition.getValue(),
                                /*withElseRegion=*/true);
  auto fill = [&](Block *block, function_ref<Value()> side) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(block);
    scopes.emplace_back();
    scf::YieldOp::create(b, side());
    scopes.pop_back();
  };
  fill(ifOp.thenBlock(), onTrue);
  fill(ifOp.elseBlock(), onFalse);
  return ifOp.getResult(0);
}

/// How many leading sizes of each shape, at the fewest, surely hold the same
/// number of elements.
static std::pair<size_t, size_t> findLeadingGroup(ArrayRef<Size> lhs,
                                                  ArrayRef<Size> rhs) {
  if (lhs.front() == rhs.front())
    return {1, 1};
  SizeBuilder constants;
  size_t numLeft = 1, numRight = 1;
  while (numLeft <= lhs.size() && numRight <= rhs.size()) {
    Size left = constants.product(lhs.take_front(numLeft));
    Size right = constants.product(rhs.take_front(numRight));
    if (!left.getConstant() || !right.getConstant())
      break;
    if (left == right)
      return {numLeft, numRight};
    ++(left.getStatic() < right.getStatic() ? numLeft : numRight);
  }
  return {lhs.size(), rhs.size()};
}

Value KernelBuilder::compute(ReshapeOp op, const Indices &indices) {
  Shape inputShape = sizes.getShape(op.getInput());
  Shape from, to;
  Indices remaining;
  llvm::copy_if(inputShape, std::back_inserter(from),
                [](Size size) { return !size.is(1); });
  for (auto [size, index] : llvm::zip_equal(sizes.getShape(op), indices)) {
    if (size.is(1))
      continue;
    to.push_back(size);
    remaining.push_back(index);
  }

  // Axes that the reshape leaves alone keep their indices, and the others are
  // regrouped in runs as short as can be told, to spare divisions.
  Indices mapped(from.size(), 0);
  while (!from.empty() && !to.empty() && from.back() == to.back()) {
    mapped[from.size() - 1] = remaining.pop_back_val();
    from.pop_back();
    to.pop_back();
  }
  for (size_t in = 0, out = 0; in < from.size() && out < to.size();) {
    auto [numIn, numOut] = findLeadingGroup(ArrayRef(from).drop_front(in),
                                            ArrayRef(to).drop_front(out));
    Size offset = math.linearize(ArrayRef(remaining).slice(out, numOut),
                                 ArrayRef(to).slice(out, numOut));
    llvm::copy(math.delinearize(offset, ArrayRef(from).slice(in, numIn)),
               mapped.begin() + in);
    in += numIn;
    out += numOut;
  }

  const Size *next = mapped.begin();
  return getElement(op.getInput(),
                    llvm::map_to_vector<4>(inputShape, [&](Size size) {
                      return size.is(1) ? Size(0) : *next++;
                    }));
}

Value KernelBuilder::compute(SliceOp op, Indices indices) {
  Shape offsets = resolve(op.getStaticOffsets(), op.getOffsets());
  for (auto [index, offset, step] :
       llvm::zip_equal(indices, offsets, op.getSteps()))
    index = math.add(math.mul(index, step), offset);
  return getElement(op.getInput(), indices);
}

Value KernelBuilder::compute(PadOp op, Indices indices) {
  Shape shape = sizes.getShape(op.getInput());
  Shape low = resolve(op.getStaticLow(), op.getLow());
  Shape high = resolve(op.getStaticHigh(), op.getHigh());
  Value fill = getElement(op.getValue(), {});

  // One branch an axis, so that a vector needs a mask only for its own axis.
  auto enter = [&](auto &self, size_t axis) -> Value {
    if (axis == shape.size())
      return getElement(op.getInput(), indices);
    Size index = indices[axis] = math.sub(indices[axis], low[axis]);
    Size inside = low[axis].is(0) ? Size(1) : math.lessEqual(0, index);
    if (!high[axis].is(0))
      inside = math.both(inside, math.less(index, shape[axis]));
    return branch(
        inside, getDType(op), [&] { return self(self, axis + 1); },
        [&] { return fill; });
  };
  return enter(enter, 0);
}

Value KernelBuilder::computeJoined(ValueRange parts, int64_t axis,
                                   Indices indices) {
  if (parts.size() == 1)
    return getElement(parts.front(), indices);
  ValueRange front = parts.take_front(parts.size() / 2);
  Size middle = 0;
  for (Value part : front)
    middle = SizeBuilder(outside).add(middle, sizes.getShape(part)[axis]);
  return branch(
      math.less(indices[axis], middle), getDType(parts.front()),
      [&] { return computeJoined(front, axis, indices); },
      [&] {
        indices[axis] = math.sub(indices[axis], middle);
        return computeJoined(parts.drop_front(front.size()), axis, indices);
      });
}

Value KernelBuilder::compute(GatherOp op, const Indices &indices) {
  const Size *begin = indices.begin() + op.getAxis();
  const Size *end = begin + getRank(op.getIndices());
  Value picked = getElement(op.getIndices(), Indices(begin, end));
  Size index = b.createOrFold<arith::IndexCastOp>(b.getIndexType(), picked);
  Size last =
      SizeBuilder(outside).sub(sizes.getShape(op.getInput())[op.getAxis()], 1);

  Indices inputIndices(indices.begin(), begin);
  inputIndices.push_back(math.max(math.min(index, last), 0));
  inputIndices.append(end, indices.end());
  return getElement(op.getInput(), inputIndices);
}

Value KernelBuilder::compute(RandomBitsOp op, const Indices &indices) {
  Value seed = getElement(op.getSeed(), {});
  Value stream = getElement(op.getStream(), {});
  Size offset = b.createOrFold<arith::IndexCastOp>(
      b.getIndexType(), getElement(op.getOffset(), {}));
  // Not math.add, whose constants saturate: positions wrap.
  Value index = math.materialize(math.linearize(indices, sizes.getShape(op)));
  Value position =
      b.createOrFold<arith::AddIOp>(index, math.materialize(offset));
  return PhiloxOp::create(b, seed, stream, position, op.getDraw());
}

Value KernelBuilder::compute(Operation *op, const Indices &indices) {
  auto toData = [&](Size size) {
    return b.createOrFold<arith::IndexCastOp>(b.getI64Type(),
                                              math.materialize(size));
  };
  auto getInput = [&](const Indices &at) {
    return getElement(op->getOperand(0), at);
  };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<ReshapeOp, SliceOp, PadOp, GatherOp, RandomBitsOp>(
          [&](auto typed) { return compute(typed, indices); })
      .Case([&](tensor::CastOp) { return getInput(indices); })
      .Case([&](BroadcastOp broadcast) {
        return getInput(selectAxes(indices, broadcast.getAxes()));
      })
      .Case([&](TransposeOp transpose) {
        return getInput(Indices(applyPermutation(
            indices, invertPermutationVector(transpose.getPermutation()))));
      })
      .Case([&](FlipOp flip) {
        Shape shape = sizes.getShape(flip);
        Indices flipped = indices;
        for (int64_t axis : flip.getAxes())
          flipped[axis] = math.sub(math.sub(shape[axis], 1), indices[axis]);
        return getInput(flipped);
      })
      .Case([&](ConcatenateOp join) {
        return computeJoined(join.getInputs(), join.getAxis(), indices);
      })
      .Case([&](IotaOp iota) {
        return toData(math.linearize(indices, sizes.getShape(iota)));
      })
      .Case([&](FromSizeOp from) {
        return toData(sizes.resolve(from.getSize()));
      })
      .Case([&](ConstantOp constant) {
        auto stored =
            convertToStorage(cast<DenseElementsAttr>(constant.getValue()));
        Value element = arith::ConstantOp::create(
            b, cast<TypedAttr>(stored.getSplatValue<Attribute>()));
        return loadFromStorage(b, element, getDType(constant));
      })
      .Case([&](ScanOp) { return PrefixSumOp::create(b, getInput(indices)); })
      .Default([&](Operation *) {
        if (auto where = dyn_cast<WhereOp>(op); where && where.getRare()) {
          Value condition = getElement(where.getCondition(), indices);
          Value usual = getElement(where.getOnFalse(), indices);
          return branch(
              condition, getDType(where),
              [&] { return getElement(where.getOnTrue(), indices); },
              [&] { return usual; });
        }
        SmallVector<Value> operands;
        for (Value operand : op->getOperands())
          operands.push_back(getElement(operand, indices));
        return emitPointwise(b, op, operands);
      });
}

Operation *KernelBuilder::createOp(ValueRange outputs,
                                   ArrayRef<AffineMap> outputMaps) {
  llvm::append_range(maps, outputMaps);
  if (ScanOp scan = plan.scan)
    return ScanKernelOp::create(outside, outputs.getTypes(), inputs, outputs,
                                b.getAffineMapArrayAttr(maps), scan.getAxes(),
                                scan.getReverse());
  SmallVector<utils::IteratorType> iterators(plan.domain.size(),
                                             utils::IteratorType::parallel);
  for (int64_t axis : plan.reducedAxes)
    iterators[axis] = utils::IteratorType::reduction;
  return linalg::GenericOp::create(outside, outputs.getTypes(), inputs, outputs,
                                   maps, iterators);
}

SmallVector<Value> KernelBuilder::build() {
  AffineMap identity = b.getMultiDimIdentityMap(plan.domain.size());
  SmallVector<Value> outputs, yields;
  SmallVector<AffineMap> outputMaps;
  // A running sum must not end up inside a branch.
  if (ScanOp scan = plan.scan)
    getElement(scan, loopIndices);
  for (Value result : plan.results) {
    Type dtype = getDType(result), storage = getStorageType(dtype);
    Value output = memory.createEmpty(sizes.getShape(result), storage);
    Value total = body->addArgument(storage, b.getLoc());
    auto reduce = result.getDefiningOp<ReduceOp>();
    Value element = convertToStorage(
        b, getElement(reduce ? reduce.getInput() : result, loopIndices));
    if (reduce) {
      Value initial = arith::ConstantOp::create(
          outside, getIdentity(reduce.getCombiner(), dtype));
      output = linalg::FillOp::create(outside, initial, output).getResult(0);
      element = emitCombiner(b, reduce.getCombiner(), dtype, total, element);
    }
    outputs.push_back(output);
    outputMaps.push_back(reduce ? identity.dropResults(reduce.getAxes())
                                : identity);
    yields.push_back(element);
  }
  linalg::YieldOp::create(b, yields);

  // Linalg takes loop sizes from operands, so lend it one if none has them all.
  SmallVector<AffineMap> allMaps(maps);
  llvm::append_range(allMaps, outputMaps);
  if (getUnusedDimsBitVector(allMaps).any()) {
    body->insertArgument(inputs.size(), b.getI8Type(), b.getLoc());
    inputs.push_back(memory.createEmpty(plan.domain, b.getI8Type()));
    maps.push_back(identity);
  }

  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  Operation *kernel = createOp(outputs, outputMaps);
  kernel->getRegion(0).push_back(body.release());
  return kernel->getResults();
}

Value KernelBuilder::buildIndexed(Operation *store) {
  Value element =
      convertToStorage(b, getElement(store->getOperand(0), loopIndices));
  YieldOp::create(b, element);
  Value positions = memory.get(store->getOperand(1));
  Value output = memory.createEmpty(sizes.getShape(store->getResult(0)),
                                    element.getType());
  Operation *kernel;
  if (isa<JoinRowsOp>(store))
    kernel = RaggedKernelOp::create(
        outside, output.getType(), positions,
        SizeBuilder(outside).materialize(plan.domain[1]), output);
  else
    kernel =
        ScatterKernelOp::create(outside, output.getType(), positions, output);
  kernel->getRegion(0).push_back(body.release());
  return kernel->getResult(0);
}

SmallVector<Value> tazza::buildKernel(ImplicitLocOpBuilder &builder,
                                      const KernelPlan &plan, Memory &memory,
                                      SizeAnalysis &sizes) {
  builder.setLoc(plan.results.front().getLoc());
  KernelBuilder kernel(builder, plan, memory, sizes);
  if (Operation *store = plan.getIndexedStore())
    return {kernel.buildIndexed(store)};
  return kernel.build();
}
