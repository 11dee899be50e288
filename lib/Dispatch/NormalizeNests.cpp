//===- NormalizeNests.cpp - Makes nests regular where it can --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Passes.h"
#include "Dispatch/RegularNests.h"
#include "Support/FunctionEdits.h"
#include "Support/HostFlow.h"
#include "Transforms/InputRules.h"
#include "Transforms/NestShapes.h"
#include "Transforms/SizeAnalysis.h"
#include "Transforms/UserNests.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_NORMALIZENESTSPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

namespace {
/// Each tensor's shape, as the values that it was made with.
using TensorShapes = DenseMap<Value, Shape>;

class NestRule final : public ShapeRule {
public:
  NestRule(ImplicitLocOpBuilder &b, Operation *nest, const TensorShapes &shapes)
      : ShapeRule(b, nest->getName().getStringRef()), shapes(shapes) {}

  Shape getShape(Value tensor) override { return shapes.lookup(tensor); }

private:
  const TensorShapes &shapes;
};

class Normalizer : public SizeBuilder {
public:
  explicit Normalizer(ImplicitLocOpBuilder &b) : SizeBuilder(b), b(b) {}

  LogicalResult run(func::FuncOp function);

private:
  Shape getShape(Value tensor) const { return shapes.lookup(tensor); }
  /// Visits an op and the rest of its block.
  LogicalResult visitFrom(Operation *first);
  LogicalResult visit(Operation *op);
  LogicalResult visitControlFlow(Operation *op);
  LogicalResult visitNest(linalg::LinalgOp nest);
  void matchSizes(linalg::LinalgOp nest, const Shape &extents);
  void inlineInput(linalg::GenericOp nest, OpOperand &input,
                   const Shape &extents);
  void normalizeOutputs(linalg::GenericOp nest);
  void startAfresh(linalg::GenericOp nest, OpOperand &output);
  Value createEmpty(const Shape &shape, RankedTensorType type);
  Value createEmptyLike(Value tensor) {
    return createEmpty(getShape(tensor),
                       cast<RankedTensorType>(tensor.getType()));
  }
  Value createView(Value tensor, const Shape &shape, Type type);
  void replaceByView(Operation *op, const Shape &shape) {
    Value old = op->getResult(0);
    old.replaceAllUsesWith(createView(op->getOperand(0), shape, old.getType()));
  }

  ImplicitLocOpBuilder &b;
  TensorShapes shapes;
};
} // namespace

static RankedTensorType getTensorType(const Shape &shape, Value like) {
  return RankedTensorType::get(getStaticSizes(shape),
                               getElementTypeOrSelf(like));
}

Value Normalizer::createEmpty(const Shape &shape, RankedTensorType type) {
  SmallVector<Value> sizes;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (type.isDynamicDim(axis))
      sizes.push_back(materialize(size));
  Value empty = tensor::EmptyOp::create(b, type, sizes);
  shapes[empty] = shape;
  return empty;
}

Value Normalizer::createView(Value tensor, const Shape &shape, Type type) {
  Value list = tensor::FromElementsOp::create(
      b, RankedTensorType::get(shape.size(), b.getIndexType()),
      materialize(shape));
  Value view = tensor::ReshapeOp::create(b, type, tensor, list);
  shapes[view] = shape;
  return view;
}

/// Later passes compare sizes by identity.
void Normalizer::matchSizes(linalg::LinalgOp nest, const Shape &extents) {
  for (OpOperand &operand : nest->getOpOperands()) {
    Shape old = getShape(operand.get()), shape = old;
    for (auto [size, index] : llvm::zip_equal(
             shape, nest.getMatchingIndexingMap(&operand).getResults()))
      if (auto dim = dyn_cast<AffineDimExpr>(index))
        size = extents[dim.getPosition()];
    Type oldType = operand.get().getType();
    if (shape != old)
      operand.set(createView(operand.get(), shape,
                             getTensorType(shape, operand.get())));
    if (!nest.isDpsInit(&operand))
      continue;

    Value result = nest.getTiedOpResult(&operand);
    shapes[result] = shape;
    if (shape == old)
      continue;
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfter(nest);
    result.setType(operand.get().getType());
    Value restored = createView(result, old, oldType);
    result.replaceAllUsesExcept(restored, restored.getDefiningOp());
  }
}

static void setMap(linalg::GenericOp nest, OpOperand &operand, AffineMap map) {
  SmallVector<AffineMap> maps = nest.getIndexingMapsArray();
  maps[operand.getOperandNumber()] = map;
  nest.setIndexingMapsAttr(Builder(nest).getAffineMapArrayAttr(maps));
}

/// The body reads the input itself. What stays only lends the loops' sizes.
void Normalizer::inlineInput(linalg::GenericOp nest, OpOperand &input,
                             const Shape &extents) {
  BlockArgument argument = nest.getMatchingBlockArgument(&input);
  Value element = input.get();
  if (auto fill = element.getDefiningOp<linalg::FillOp>();
      fill && fill.value().getType() == argument.getType()) {
    element = fill.value();
  } else if (isa<TensorType>(element.getType()) && !argument.use_empty()) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(nest.getBody());
    Shape point, indices;
    for (size_t dim : llvm::seq(extents.size()))
      point.push_back(Value(linalg::IndexOp::create(b, dim)));
    for (AffineExpr index : nest.getMatchingIndexingMap(&input).getResults())
      indices.push_back(evaluateIndex(b, index, point));
    element = tensor::ExtractOp::create(b, element, materialize(indices));
  }
  argument.replaceAllUsesWith(element);
  argument.setType(b.getI8Type());
  input.set(createEmpty(extents, getTensorType(extents, argument)));
  setMap(nest, input, b.getMultiDimIdentityMap(extents.size()));
  eraseDeadOps(*nest.getBody());
}

/// Reduces from the neutral element, and takes in the old start afterwards.
void Normalizer::startAfresh(linalg::GenericOp nest, OpOperand &output) {
  Operation *combiner = getCombiner(nest, output);
  Value start = output.get(), total = nest.getTiedOpResult(&output);
  Value neutral =
      arith::ConstantOp::create(b, *arith::getNeutralElement(combiner));
  output.set(
      linalg::FillOp::create(b, neutral, createEmptyLike(start)).getResult(0));

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfter(nest);
  int64_t rank = getRank(start);
  auto last = linalg::GenericOp::create(
      b, start.getType(), ValueRange{start, total}, createEmptyLike(start),
      SmallVector<AffineMap>(3, b.getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &inner, Location loc, ValueRange elements) {
        linalg::YieldOp::create(
            inner, loc,
            clone(inner, combiner, neutral.getType(), elements.drop_back())
                ->getResults());
      });
  total.replaceAllUsesExcept(last.getResult(0), last);
  shapes[last.getResult(0)] = getShape(start);
}

void Normalizer::normalizeOutputs(linalg::GenericOp nest) {
  SmallVector<utils::IteratorType> iterators(nest.getNumLoops(),
                                             utils::IteratorType::parallel);
  for (int64_t number : llvm::seq(nest.getNumDpsInits())) {
    OpOperand &output = *nest.getDpsInitOperand(number);
    BlockArgument old = nest.getMatchingBlockArgument(&output);
    AffineMap map = nest.getMatchingIndexingMap(&output);
    if (!spansAllLoops(nest, output)) {
      for (unsigned dim : llvm::seq(nest.getNumLoops()))
        if (!map.isFunctionOfDim(dim))
          iterators[dim] = utils::IteratorType::reduction;
      Operation *user = old.hasOneUse() ? *old.user_begin() : nullptr;
      if (user && user->hasTrait<OpTrait::IsCommutative>() &&
          user->getNumOperands() == 2 && user->getOperand(1) == old)
        user->setOperands({old, user->getOperand(0)});
      continue;
    }
    // What is read where it is written is an input like any other.
    Value start = output.get();
    output.set(createEmptyLike(start));
    if (old.use_empty())
      continue;
    int64_t position = nest.getNumDpsInputs();
    SmallVector<AffineMap> maps = nest.getIndexingMapsArray();
    maps.insert(maps.begin() + position, map);
    nest.getInputsMutable().append(start);
    nest.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
    old.replaceAllUsesWith(
        nest.getBody()->insertArgument(position, old.getType(), old.getLoc()));
  }
  nest.setIteratorTypesAttr(b.getArrayAttr(
      llvm::map_to_vector(iterators, [&](auto iterator) -> Attribute {
        return linalg::IteratorTypeAttr::get(b.getContext(), iterator);
      })));

  if (hasRegularForm(nest))
    for (OpOperand &output : nest.getDpsInitsMutable())
      if (getCombiner(nest, output) && !startsNeutral(nest, output))
        startAfresh(nest, output);
}

LogicalResult Normalizer::visitNest(linalg::LinalgOp nest) {
  NestRule rule(b, nest, shapes);
  Shape extents = requireNestShapes(rule, b, nest);
  if (rule.hasFailed())
    return failure();
  matchSizes(nest, extents);
  auto generic = dyn_cast<linalg::GenericOp>(*nest);
  if (!generic)
    return success();
  for (OpOperand *input : generic.getDpsInputOperands())
    if (!hasPlainIndices(nest, *input) ||
        input->get().getDefiningOp<linalg::FillOp>())
      inlineInput(generic, *input, extents);
  if (!isRegular(generic) ||
      llvm::any_of(generic.getDpsInitsMutable(), [&](OpOperand &output) {
        return !getCombiner(nest, output) &&
               !output.get().getDefiningOp<tensor::EmptyOp>();
      }))
    normalizeOutputs(generic);
  return success();
}

LogicalResult Normalizer::visitControlFlow(Operation *op) {
  auto inherit = [&](ValueRange values, ValueRange models) {
    size_t count = op->getNumResults();
    for (auto [value, model] :
         llvm::zip(values.take_back(count), models.take_back(count)))
      shapes[value] = getShape(model);
  };
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      inherit(block.getArguments(), op->getOperands());
      if (failed(visitFrom(&block.front())))
        return failure();
    }
  }
  auto branch = dyn_cast<scf::IfOp>(op);
  inherit(op->getResults(),
          branch ? branch.thenYield()->getOperands() : op->getOperands());
  return success();
}

LogicalResult Normalizer::visit(Operation *op) {
  if (isLoopOrBranch(op))
    return visitControlFlow(op);
  // Equal nests have been merged by now.
  if (isa<BarrierOp>(op)) {
    op->replaceAllUsesWith(op->getOperands());
    return success();
  }
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    if (failed(verifyInputOp(op)))
      return failure();
    dim.replaceAllUsesWith(
        materialize(getShape(dim.getSource())[*dim.getConstantIndex()]));
    return success();
  }
  // Upstream's canonicalizer folds a reshape's list, and may leave casts.
  DenseIntElementsAttr folded;
  if (isa<tensor::ReshapeOp>(op) &&
      matchPattern(op->getOperand(1), m_Constant(&folded))) {
    Shape shape;
    for (const APInt &size : folded)
      shape.push_back(size.getSExtValue());
    replaceByView(op, shape);
    return success();
  }
  if (auto cast = dyn_cast<tensor::CastOp>(op)) {
    NestRule rule(b, op, shapes);
    replaceByView(op,
                  requireClaimedShape(rule, cast, getShape(cast.getSource())));
    return failure(rule.hasFailed());
  }
  auto fill = dyn_cast<linalg::FillOp>(op);
  if (isLinalgNest(op) &&
      !(fill && fill.value().getType() == getDType(fill.output()) &&
        fill.output().getDefiningOp<tensor::EmptyOp>())) {
    op = generalize(cast<linalg::LinalgOp>(op));
    b.setInsertionPoint(op);
  }
  if (isa<linalg::GenericOp, ContractKernelOp, ScanKernelOp>(op))
    return visitNest(cast<linalg::LinalgOp>(op));

  for (OpResult result : op->getResults()) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type)
      continue;
    Shape shape = getMixedSizes(type.getShape(), {});
    auto reshape = dyn_cast<tensor::ReshapeOp>(op);
    if (auto empty = dyn_cast<tensor::EmptyOp>(op))
      shape = getMixedSizes(type.getShape(), empty.getDynamicSizes());
    else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      shape = getMixedSizes(type.getShape(), slice.getSizes());
    else if (auto nest = dyn_cast<DestinationStyleOpInterface>(op))
      shape = getShape(nest.getTiedOpOperand(result)->get());
    else if (auto list = reshape ? reshape.getShape()
                                       .getDefiningOp<tensor::FromElementsOp>()
                                 : nullptr)
      shape = llvm::to_vector_of<Size, 4>(list.getElements());
    if (!llvm::all_of(shape, std::mem_fn(&Size::isKnown)))
      return op->emitOpError("is not something that --tazza-to-linalg makes");
    shapes[result] = shape;
  }
  return success();
}

LogicalResult Normalizer::visitFrom(Operation *first) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(
           llvm::make_range(first->getIterator(), first->getBlock()->end())))) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    if (failed(visit(op)))
      return failure();
  }
  return success();
}

LogicalResult Normalizer::run(func::FuncOp function) {
  Block &body = function.front();
  Operation *first = &body.front();
  for (Value argument : body.getArguments())
    shapes[argument] = Composer(b).getShape(argument);
  if (failed(visitFrom(first)))
    return failure();
  eraseDeadHostOps(body);
  return success();
}

namespace {
struct NormalizeNestsPass final
    : tazza::impl::NormalizeNestsPassBase<NormalizeNestsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (failed(verifyTensorProgram(function)))
      return signalPassFailure();
    auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                                &function.front());
    if (failed(Normalizer(b).run(function)))
      signalPassFailure();
  }
};
} // namespace
