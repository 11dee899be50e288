//===- SizeAnalysis.cpp - Follows sizes through a function ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/SizeAnalysis.h"

#include "Support/Updates.h"
#include "Transforms/InputRules.h"
#include "Transforms/NestShapes.h"
#include "Transforms/SizeExport.h"
#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

Shape tazza::requireClaimedShape(ShapeRule &rule, Value result,
                                 const Shape &shape) {
  Shape claimed = shape;
  for (auto [size, stated] :
       llvm::zip_equal(claimed, cast<ShapedType>(result.getType()).getShape()))
    if (ShapedType::isStatic(stated))
      size = stated;
  return rule.requireEqual(
      shape, claimed,
      {"makes shape {}, but its type is {}", shape, result.getType()});
}

/// Runs an op's rule on the sizes found so far.
class SizeAnalysis::Rule final : public ShapeRule {
public:
  Rule(SizeAnalysis &analysis, ImplicitLocOpBuilder &builder, Operation *op)
      : ShapeRule(builder, op->getName().getStringRef()), analysis(analysis) {}

  Shape getShape(Value tensor) override {
    auto found = yielded.find(tensor);
    return found == yielded.end() ? analysis.getShape(tensor) : found->second;
  }
  Size getSize(Value index) override { return analysis.resolve(index); }

  void define(Value result, const Shape &shape) {
    analysis.shapes[result] = requireClaimedShape(*this, result, shape);
  }

  /// The shapes of what the op's regions make and yield, in sizes from outside.
  DenseMap<Value, Shape> yielded;

private:
  void addCheck(Value condition, const Message &message) override {
    if (analysis.requirements == Requirements::Check)
      ShapeRule::addCheck(condition, message);
  }

  void unify(Size lhs, Size rhs) override { analysis.unify(lhs, rhs); }

  void requireValid(ArrayRef<Size> shape) override {
    if (analysis.requirements == Requirements::Check &&
        !analysis.recordValid(shape))
      ShapeRule::requireValid(shape);
  }

  SizeAnalysis &analysis;
};

SizeAnalysis::SizeAnalysis(func::FuncOp function, Requirements requirements)
    : requirements(requirements) {
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  for (Value argument : function.getArguments())
    if (isa<TensorType>(argument.getType()))
      recordValid(shapes[argument] = Composer(builder).getShape(argument));
}

bool SizeAnalysis::recordValid(ArrayRef<Size> shape) {
  constexpr size_t kMaxRemembered = 64;
  if (getDynamicSizes(shape).empty())
    return false;
  auto isSame = [&](Size lhs, Size rhs) {
    return resolve(lhs) == resolve(rhs);
  };
  for (const Shape &valid : facts.validShapes)
    if (llvm::equal(valid, shape, isSame))
      return true;
  if (facts.validShapes.size() < kMaxRemembered)
    facts.validShapes.emplace_back(shape);
  return false;
}

Size SizeAnalysis::resolve(Size size) {
  Size root = size;
  for (auto parent = facts.parents.find(root.getValue());
       parent != facts.parents.end();
       parent = facts.parents.find(root.getValue()))
    root = parent->second;
  if (root != size)
    facts.parents[size.getValue()] = root;
  return root;
}

Shape SizeAnalysis::getShape(Value tensor) {
  return llvm::map_to_vector<4>(shapes.at(tensor),
                                [&](Size size) { return resolve(size); });
}

bool SizeAnalysis::haveSameProduct(ArrayRef<Size> lhs, ArrayRef<Size> rhs) {
  constexpr int64_t kMaxFactors = 4 * kMaxRank;
  if (lhs == rhs)
    return true;
  // Each side of the equation, as a constant and values that have no factors.
  Size constants[] = {1, 1};
  SmallVector<Value> values[2];
  SmallVector<std::pair<Size, bool>> pending;
  for (auto [side, shape] : llvm::enumerate(std::array{lhs, rhs}))
    for (Size size : shape)
      pending.emplace_back(size, side);
  for (int64_t count = 0; !pending.empty(); ++count) {
    if (count == kMaxFactors)
      return false;
    auto [written, side] = pending.pop_back_val();
    Size size = resolve(written);
    Operation *op = size.getValue() ? size.getValue().getDefiningOp() : nullptr;
    auto quotient = dyn_cast_if_present<arith::DivUIOp>(op);
    if (size.getConstant())
      constants[side] = SizeBuilder().mul(constants[side], size);
    else if (isa_and_present<arith::MulIOp>(op))
      pending.append({{op->getOperand(0), side}, {op->getOperand(1), side}});
    else if (quotient && facts.exactDivisions.contains(
                             {quotient.getLhs(), quotient.getRhs()}))
      pending.append({{quotient.getLhs(), side}, {quotient.getRhs(), !side}});
    else
      values[side].push_back(size.getValue());
  }
  return constants[0] == constants[1] && !constants[0].is(INT64_MAX) &&
         std::is_permutation(values[0].begin(), values[0].end(),
                             values[1].begin(), values[1].end());
}

/// A size from further out makes the better root, since more ops can use it.
void SizeAnalysis::unify(Size lhs, Size rhs) {
  lhs = resolve(lhs);
  rhs = resolve(rhs);
  if (lhs == rhs)
    return;
  if (lhs.getValue() && rhs.getValue() &&
      rhs.getValue().getParentRegion()->isProperAncestor(
          lhs.getValue().getParentRegion()))
    std::swap(lhs, rhs);
  if (rhs.getValue())
    facts.parents[rhs.getValue()] = lhs;
  else if (lhs.getValue())
    facts.parents[lhs.getValue()] = rhs;
}

SmallVector<std::pair<Value, Value>> tazza::getEqualities(Value condition) {
  SmallVector<std::pair<Value, Value>> equalities;
  SetVector<Value> facts;
  facts.insert(condition);
  for (size_t next = 0; next < facts.size(); ++next) {
    Value fact = facts[next];
    if (auto both = fact.getDefiningOp<arith::AndIOp>())
      facts.insert_range(both->getOperands());
    auto compare = fact.getDefiningOp<arith::CmpIOp>();
    if (compare && compare.getPredicate() == arith::CmpIPredicate::eq &&
        compare.getLhs().getType().isIndex())
      equalities.emplace_back(compare.getLhs(), compare.getRhs());
  }
  return equalities;
}

ValueRange tazza::getInits(Operation *controlFlow) {
  if (auto loop = dyn_cast<ForiLoopOp>(controlFlow))
    return loop.getInits();
  return isa<WhileLoopOp>(controlFlow) ? controlFlow->getOperands()
                                       : ValueRange();
}

SizeAnalysis::Scope::Scope(SizeAnalysis &analysis, Region &region)
    : analysis(analysis), outer(analysis.facts) {
  Operation *op = region.getParentOp();
  size_t numInits = getInits(op).size();
  size_t first = isa<ForiLoopOp>(op);
  for (BlockArgument argument : region.getArguments().drop_front(first)) {
    size_t number = argument.getArgNumber();
    Shape shape = analysis.getShape(op->getOperand(number));
    if (number >= first + numInits)
      shape.erase(shape.begin());
    analysis.shapes[argument] = shape;
  }
}

LogicalResult SizeAnalysis::visitRegion(Region &region, Rule &outer) {
  Operation *op = region.getParentOp();
  Block &body = region.front();
  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  auto loop = dyn_cast<WhileLoopOp>(op);
  ValueRange inits =
      loop && &region == &loop.getCondition() ? ValueRange() : getInits(op);
  SmallVector<Shape> carried =
      llvm::map_to_vector(inits, [&](Value init) { return getShape(init); });

  Scope scope(*this, region);
  auto builder = ImplicitLocOpBuilder::atBlockBegin(op->getLoc(), &body);
  Rule rule(*this, builder, op);
  for (Value argument : body.getArguments())
    if (isa<TensorType>(argument.getType()))
      rule.define(argument, getShape(argument));
  for (Operation *inner : ops)
    if (failed(visit(inner)))
      return failure();

  builder.setInsertionPoint(body.getTerminator());
  ValueRange values = getYielded(region);
  if (failed(requireAlike(rule, inits, values.take_front(inits.size()),
                          "has a body that changes carry {} from {} to {}")))
    return failure();
  SizeExporter exporter(op);
  for (auto [number, value] : llvm::enumerate(values)) {
    if (value.getParentBlock() != &body || outer.yielded.contains(value))
      continue;
    std::optional<Shape> shape =
        number < inits.size() ? carried[number] : exporter.get(getShape(value));
    if (!shape)
      return rule.fail({"cannot give result {}, whose shape depends on the "
                        "step or on data that is computed inside",
                        static_cast<int64_t>(number)});
    outer.yielded[value] = *shape;
  }
  return success();
}

LogicalResult SizeAnalysis::visit(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Rule rule(*this, builder, op);
  if (op->hasTrait<HasSubprograms>()) {
    if (!isa<CondOp, ForiLoopOp, WhileLoopOp>(op))
      return op->emitOpError("must first go through --tazza-autodiff");
    for (Region &region : op->getRegions())
      if (failed(visitRegion(region, rule)))
        return failure();
  }
  if (auto check = dyn_cast<CheckOp>(op)) {
    for (auto [lhs, rhs] : getEqualities(check.getCondition())) {
      if (auto remainder = lhs.getDefiningOp<arith::RemUIOp>();
          remainder && Size(rhs).is(0))
        facts.exactDivisions.insert({remainder.getLhs(), remainder.getRhs()});
      unify(lhs, rhs);
    }
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    if (failed(verifyInputOp(op)))
      return failure();
    Size size = getShape(dim.getSource())[*dim.getConstantIndex()];
    dim.replaceAllUsesWith(rule.materialize(size));
  } else if (auto cast = dyn_cast<tensor::CastOp>(op)) {
    rule.define(cast, getShape(cast.getSource()));
  } else if (auto shaped = dyn_cast<ShapeRuleOpInterface>(op)) {
    if (failed(shaped.applyShapeRule(rule)) || rule.hasFailed())
      return failure();
    for (auto [value, result] :
         llvm::zip_equal(op->getResults(), rule.getResults())) {
      // Only its formula can give a size that comes from data.
      if (!llvm::all_of(result.shape, std::mem_fn(&Size::isKnown)))
        return op->emitOpError("must first go through --tazza-decompose");
      rule.define(value, result.shape);
    }
  } else if (auto nest = dyn_cast<linalg::GenericOp>(op)) {
    requireNestShapes(rule, builder, nest);
    for (auto [result, init] : llvm::zip(op->getResults(), nest.getOutputs()))
      rule.define(result, getShape(init));
  } else if (isa<func::ReturnOp>(op)) {
    for (auto [number, result] : llvm::enumerate(op->getOperands())) {
      if (auto position = getUpdatedArgument(op->getParentOp(), number)) {
        Shape old = getShape(op->getBlock()->getArgument(*position)),
              made = getShape(result);
        rule.requireEqual(
            old, made,
            {"cannot overwrite an argument of shape {} with shape {}", old,
             made});
      }
    }
  } else if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>)) {
    return op->emitOpError(
        "must first go through --tazza-prepare and --tazza-autodiff");
  }
  return failure(rule.hasFailed());
}
