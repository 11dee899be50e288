//===- RecognizeAttention.cpp - Finds attention that is spelled out -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/Decompose.h"
#include "Transforms/Passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "tazza/Dialect/Term.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_RECOGNIZEATTENTIONPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Past this width, the products gain more from blocks of their own.
static constexpr int64_t kMaxHeadWidth = 256;
static constexpr size_t kMaxScoreSteps = 8;

/// The tensor of rank 0 that `tensor` repeats, if any.
static Value findRepeatedScalar(Value tensor) {
  auto broadcast = tensor.getDefiningOp<BroadcastOp>();
  return broadcast && broadcast.getAxes().empty() ? broadcast.getInput()
                                                  : Value();
}

static std::optional<double> findRepeatedNumber(Value tensor) {
  Value scalar = findRepeatedScalar(tensor);
  APFloat number(0.0);
  if (!matchPattern(scalar ? scalar : tensor, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

static bool isScalarFactor(Value tensor) {
  return findRepeatedScalar(tensor) || findRepeatedNumber(tensor);
}

/// The operand that `op` multiplies or divides by a scalar, if it does.
static OpOperand *findScaled(Operation *op) {
  if (isa_and_present<MultiplyOp, DivideOp>(op) &&
      isScalarFactor(op->getOperand(1)))
    return &op->getOpOperand(0);
  return isa_and_present<MultiplyOp>(op) && isScalarFactor(op->getOperand(0))
             ? &op->getOpOperand(1)
             : nullptr;
}

static Value getOtherOperand(OpOperand *operand) {
  return operand->getOwner()->getOperand(1 - operand->getOperandNumber());
}

namespace {
/// Follows one factor of a contraction back, through a softmax, to another.
class AttentionMatcher {
public:
  AttentionMatcher(ContractOp mixing, unsigned side)
      : mixing(mixing), side(side), dtype(getDType(mixing)) {}

  bool match(bool takesGuards);
  LogicalResult rewrite();

private:
  /// Masks are applied last, and the bias after any scale.
  enum class Step { Mask, Bias, Scale };

  template <typename OpTy>
  OpTy take(Value value) {
    auto op = value.getDefiningOp<OpTy>();
    if (op)
      matched.insert(op);
    return op;
  }
  Value matchReduced(Value spread, Combiner combiner);
  Value matchGuard(Value weights);
  Value matchSoftmax(Value weights);
  bool matchScores(Value scores, Step first);
  bool matchAxes();

  Value applyScale(Composer &c, OpOperand *scaled, Value q);
  Value arrange(Composer &c, Value tensor, ArrayRef<int64_t> labels,
                ArrayRef<int64_t> order);
  SmallVector<Value> buildMasks(Composer &c, ArrayRef<int64_t> order);

  ContractOp mixing, scoring;
  /// Which operand of `mixing` is the weights, and which of `scoring` the keys.
  unsigned side, keySide = 0;
  Type dtype;
  SetVector<Operation *> matched;
  /// The operands that lead from the scores back to the products.
  SmallVector<OpOperand *> steps;
  /// Axes of the scores.
  int64_t keyAxis = 0, queryAxis = 0;
  SmallVector<int64_t> batchAxes;
  double scale = 1, fill = -kInfinity;
  /// Whether weights that are NaN become zeros.
  bool isGuarded = false;
};
} // namespace

/// What `spread` repeats the reduction of, along the keys.
Value AttentionMatcher::matchReduced(Value spread, Combiner combiner) {
  auto broadcast = take<BroadcastOp>(spread);
  if (!broadcast ||
      !llvm::equal(broadcast.getAxes(), getOtherAxes(getRank(spread), keyAxis)))
    return {};
  Value rows = broadcast.getInput();
  while (take<ReshapeOp>(rows) ||
         (combiner == Combiner::Max && take<StopGradientOp>(rows)))
    rows = rows.getDefiningOp()->getOperand(0);
  auto reduce = take<ReduceOp>(rows);
  return reduce && reduce.getCombiner() == combiner &&
                 reduce.getAxes() == ArrayRef(keyAxis)
             ? reduce.getInput()
             : Value();
}

/// Returns the weights ahead of `where(isnan(weights), 0, weights)`, if any.
Value AttentionMatcher::matchGuard(Value weights) {
  auto where = take<WhereOp>(weights);
  auto test = where ? take<IsNanOp>(where.getCondition()) : nullptr;
  isGuarded = test && test->getOperand(0) == where->getOperand(2) &&
              findRepeatedNumber(where->getOperand(1)) == 0.0;
  return isGuarded ? where->getOperand(2) : weights;
}

/// Returns the scores.
Value AttentionMatcher::matchSoftmax(Value weights) {
  if (auto softmax = take<SoftmaxOp>(weights))
    return softmax.getAxes() == ArrayRef(keyAxis) ? softmax.getX() : Value();
  auto quotient = take<DivideOp>(weights);
  auto powers = quotient ? take<ExpOp>(quotient.getLhs()) : nullptr;
  auto shifted = powers ? take<SubtractOp>(powers.getOperand()) : nullptr;
  if (!shifted ||
      matchReduced(quotient.getRhs(), Combiner::Sum) != powers.getResult())
    return {};
  Value scores = matchReduced(shifted.getRhs(), Combiner::Max);
  if (auto held = scores && scores != shifted.getLhs()
                      ? take<StopGradientOp>(scores)
                      : nullptr)
    scores = held.getX();
  return scores == shifted.getLhs() ? scores : Value();
}

bool AttentionMatcher::matchScores(Value scores, Step first) {
  Operation *op = scores.getDefiningOp();
  if (!op || steps.size() == kMaxScoreSteps || getDType(scores).isInteger() ||
      isHalf(getDType(scores)))
    return false;
  scoring = dyn_cast<ContractOp>(op);
  if (scoring)
    return !scoring.getMask();
  auto follow = [&](unsigned operand, Step next) {
    steps.push_back(&op->getOpOperand(operand));
    if (matchScores(op->getOperand(operand), next))
      return true;
    steps.pop_back();
    return false;
  };
  // NumPy widens the scores for a scale such as np.sqrt(64).
  if (isa<CastOp>(op))
    return getDType(scores).isF64() && follow(0, first);
  if (OpOperand *scaled = findScaled(op))
    return follow(scaled->getOperandNumber(), Step::Scale);
  if (isa<AddOp, SubtractOp>(op) && first <= Step::Bias)
    return follow(0, Step::Scale) || (isa<AddOp>(op) && follow(1, Step::Scale));
  if (!isa<WhereOp>(op) || first != Step::Mask)
    return false;
  return llvm::any_of(std::array{1U, 2U}, [&](unsigned chosen) {
    return findRepeatedNumber(op->getOperand(3 - chosen)) &&
           follow(chosen, Step::Bias);
  });
}

/// Keys and values may lack the last of the batch's axes, which is then a
/// group of heads.
bool AttentionMatcher::matchAxes() {
  ArrayRef<int64_t> weights = mixing.getLabels(side);
  ArrayRef<int64_t> values = mixing.getLabels(1 - side);
  keySide = llvm::is_contained(scoring.getRhsLabels(), keyAxis);
  ArrayRef<int64_t> keys = scoring.getLabels(keySide);
  ArrayRef<int64_t> queries = scoring.getLabels(1 - keySide);
  if (scoring.getSummedAxes().size() != 1 || queries.size() != weights.size() ||
      llvm::is_contained(queries, keyAxis) || values.size() != keys.size())
    return false;

  SmallVector<int64_t> unshared;
  for (int64_t axis : getOtherAxes(weights.size(), keyAxis)) {
    bool isShared = llvm::is_contained(keys, axis);
    if (isShared != llvm::is_contained(values, weights[axis]))
      return false;
    (isShared ? batchAxes : unshared).push_back(axis);
  }
  if (unshared.empty() || unshared.size() > 2)
    return false;
  queryAxis = unshared.pop_back_val();
  llvm::append_range(batchAxes, unshared);

  auto isNarrow = [](Value tensor, int64_t axis) {
    return cast<ShapedType>(tensor.getType()).getDimSize(axis) <= kMaxHeadWidth;
  };
  const int64_t *width = llvm::find_if(values, [&](int64_t label) {
    return !llvm::is_contained(weights, label);
  });
  return isNarrow(scoring.getLhs(), scoring.getSummedAxes().front()) &&
         isNarrow(mixing.getOperand(1 - side), width - values.begin());
}

bool AttentionMatcher::match(bool takesGuards) {
  if (mixing.getMask() || mixing.getSummedAxes().size() != 1)
    return false;
  ArrayRef<int64_t> labels = mixing.getLabels(side);
  keyAxis = llvm::max_element(labels) - labels.begin();
  Value weights = mixing.getOperand(side);
  Value scores = matchSoftmax(takesGuards ? matchGuard(weights) : weights);
  if (!scores || !matchScores(scores, Step::Mask) || !matchAxes())
    return false;
  for (OpOperand *step : steps)
    matched.insert(step->getOwner());
  matched.insert(scoring);
  // If the scores are needed anyway, they had better be computed once.
  return llvm::all_of(matched, [&](Operation *op) {
    return op->getBlock() == mixing->getBlock() &&
           llvm::all_of(op->getUses(), [&](OpOperand &use) {
             return &use == &mixing->getOpOperand(side) ||
                    matched.contains(use.getOwner()) ||
                    isa<tensor::DimOp>(use.getOwner());
           });
  });
}

/// A constant joins the op's own scale, and any other scalar goes to `q`.
Value AttentionMatcher::applyScale(Composer &c, OpOperand *scaled, Value q) {
  bool divides = isa<DivideOp>(scaled->getOwner());
  Value factor = getOtherOperand(scaled);
  if (std::optional<double> number = findRepeatedNumber(factor)) {
    scale = divides ? scale / *number : scale * *number;
    return q;
  }
  factor = c.cast(findRepeatedScalar(factor), dtype);
  return divides ? c.apply<DivideOp>(q, factor)
                 : c.apply<MultiplyOp>(q, factor);
}

/// Puts a tensor's axes in the `order` of labels, of which it may lack a head.
Value AttentionMatcher::arrange(Composer &c, Value tensor,
                                ArrayRef<int64_t> labels,
                                ArrayRef<int64_t> order) {
  SmallVector<int64_t> axes;
  for (int64_t label : order)
    if (const int64_t *at = llvm::find(labels, label); at != labels.end())
      axes.push_back(at - labels.begin());
  tensor = c.transpose(c.cast(tensor, dtype), axes);
  if (axes.size() == order.size())
    return tensor;
  Shape shape = c.getShape(tensor);
  shape.insert(shape.end() - 2, 1);
  return c.reshape(tensor, shape);
}

SmallVector<Value> AttentionMatcher::buildMasks(Composer &c,
                                                ArrayRef<int64_t> order) {
  SmallVector<Value> masks;
  for (OpOperand *step : llvm::reverse(steps)) {
    Operation *op = step->getOwner();
    Value mask;
    if (isa<AddOp, SubtractOp>(op)) {
      Term bias(c, c.cast(getOtherOperand(step), dtype));
      mask = isa<AddOp>(op) ? bias : -bias;
    } else if (auto where = dyn_cast<WhereOp>(op)) {
      unsigned chosen = step->getOperandNumber();
      fill = *findRepeatedNumber(op->getOperand(3 - chosen));
      mask = where.getCondition();
      if (chosen == 2)
        mask = Term(c, mask) == 0;
    }
    if (mask)
      masks.push_back(c.transpose(mask, order));
  }
  return masks;
}

/// A row of weights is NaN as a whole, and its factor is then not finite. Zeros
/// in its place still take up the values that are not.
static Value zeroFailedRows(Composer &c, AttendOp attend) {
  Value y = attend.getY();
  int64_t rank = getRank(y);
  Term zeros = Term(c, attend.getV()) * 0;
  Value totals = c.reduce(Combiner::Sum, zeros, rank - 2);
  SmallVector<int64_t> axes = getOtherAxes(rank, rank - 2);
  // Values may serve a group of heads.
  if (rank > 2) {
    Shape heads = c.getShape(attend.getQ());
    Size group = c.div(heads[rank - 3], c.max(c.getShape(totals)[rank - 3], 1));
    Shape repeated = c.getShape(totals), joined = repeated;
    repeated.insert(repeated.end() - 1, group);
    joined[rank - 3] = heads[rank - 3];
    totals = c.reshape(c.broadcast(totals, axes, repeated), joined);
  }
  Value isFinite = Term(c, attend.getFactor()) < kInfinity;
  return c.where(c.broadcastLike(isFinite, getOtherAxes(rank, rank - 1), y), y,
                 c.broadcastLike(totals, axes, y));
}

LogicalResult AttentionMatcher::rewrite() {
  // What the ops require of dynamic sizes stays required.
  SmallVector<Operation *> replaced(matched.getArrayRef());
  replaced.push_back(mixing);
  llvm::sort(replaced, std::mem_fn(&Operation::isBeforeInBlock));
  for (Operation *op : replaced)
    if (ImplicitLocOpBuilder b(op->getLoc(), op); failed(buildChecks(op, b)))
      return failure();

  ImplicitLocOpBuilder b(mixing.getLoc(), mixing);
  Composer c(b);
  auto order = [&](int64_t row, int64_t column) {
    SmallVector<int64_t> axes(batchAxes);
    axes.append({row, column});
    return axes;
  };
  int64_t width = scoring.getType().getRank();
  auto getFactor = [&](unsigned operand, int64_t row) {
    Value factor = scoring.getOperand(operand);
    if (OpOperand *scaled = findScaled(factor.getDefiningOp());
        scaled && findRepeatedNumber(getOtherOperand(scaled)))
      factor = applyScale(c, scaled, scaled->get());
    return arrange(c, factor, scoring.getLabels(operand), order(row, width));
  };
  Value q = getFactor(1 - keySide, queryAxis), k = getFactor(keySide, keyAxis);
  for (OpOperand *step : steps)
    if (isa<MultiplyOp, DivideOp>(step->getOwner()))
      q = applyScale(c, step, q);

  ArrayRef<int64_t> weights = mixing.getLabels(side);
  ArrayRef<int64_t> values = mixing.getLabels(1 - side);
  SmallVector<int64_t> labels = llvm::map_to_vector(
      batchAxes, [&](int64_t axis) { return weights[axis]; });
  labels.push_back(weights[keyAxis]);
  llvm::copy_if(values, std::back_inserter(labels), [&](int64_t label) {
    return !llvm::is_contained(weights, label);
  });
  Value v = arrange(c, mixing.getOperand(1 - side), values, labels);
  SmallVector<Value> masks = buildMasks(c, order(queryAxis, keyAxis));
  Value y = AttendOp::compose(c, q, k, v, masks, scale, /*causal=*/false, fill);
  if (isGuarded)
    y = zeroFailedRows(c, y.getDefiningOp<AttendOp>());
  labels.end()[-2] = weights[queryAxis];
  replaceWithCompatible(mixing, c.transpose(y, invertPermutationVector(labels)),
                        b);
  replaced.pop_back();
  for (Operation *op : llvm::reverse(replaced))
    if (op->use_empty())
      op->erase();
  return failure(c.hasFailed());
}

namespace {
struct RecognizeAttentionPass final
    : tazza::impl::RecognizeAttentionPassBase<RecognizeAttentionPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return;
    // A match erases only ops that come before its second contraction.
    SmallVector<ContractOp> products;
    function.walk([&](ContractOp product) { products.push_back(product); });
    for (ContractOp mixing : products) {
      for (unsigned side : {0, 1}) {
        AttentionMatcher matcher(mixing, side);
        if (!matcher.match(takesGuards))
          continue;
        if (failed(matcher.rewrite()))
          return signalPassFailure();
        break;
      }
    }
  }
};
} // namespace
