//===- ProvenChecks.cpp - Drops checks that a loop's bounds imply ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/ProvenChecks.h"

#include "tazza/Dialect/Regions.h"
#include "llvm/ADT/DynamicAPInt.h"

#include <map>

using namespace mlir;
using namespace mlir::tazza;
using llvm::DynamicAPInt;

namespace {
/// A constant plus multiples of atoms, in arithmetic that does not wrap.
struct LinearSum {
  LinearSum() = default;
  explicit LinearSum(int64_t constant) : constant(constant) {}

  LinearSum plus(const LinearSum &other, const DynamicAPInt &factor) const {
    LinearSum sum = *this;
    sum.constant += other.constant * factor;
    for (const auto &[atom, multiple] : other.multiples) {
      sum.multiples[atom] += multiple * factor;
      if (sum.multiples[atom] == 0)
        sum.multiples.erase(atom);
    }
    return sum;
  }
  LinearSum plus(const LinearSum &other, int64_t factor = 1) const {
    return plus(other, DynamicAPInt(factor));
  }

  DynamicAPInt constant{0};
  /// By the atoms' numbers, which follow the program's order.
  std::map<size_t, DynamicAPInt> multiples;
};

/// A size that is no sum of others.
struct BoundedAtom {
  Value value;
  int64_t low = INT64_MIN, high = INT64_MAX;
};

/// Takes in a program's ops in order, and answers for those it has seen.
class BoundsProver {
public:
  void visit(Operation *op);
  bool proves(Value condition) {
    stepsLeft = kMaxSteps;
    return holds(condition);
  }

private:
  static constexpr size_t kMaxTerms = 8;
  static constexpr int64_t kMaxSteps = 256;

  LinearSum getSum(Value size);
  LinearSum addAtom(const BoundedAtom &atom);
  DynamicAPInt getLeast(const LinearSum &sum) const;
  BoundedAtom getRange(Value size);
  std::optional<LinearSum> findSum(Operation *op);
  BoundedAtom findRange(Operation *op);

  bool holds(Value condition);
  bool isNonNegative(const LinearSum &sum);
  /// Whether `rest + multiple * atom` is, by what the atom is made of.
  bool followsFromDefinition(const LinearSum &rest,
                             const DynamicAPInt &multiple, Value atom);

  SmallVector<BoundedAtom> atoms;
  DenseMap<Value, LinearSum> sums;
  int64_t stepsLeft = 0;
};
} // namespace

LinearSum BoundsProver::addAtom(const BoundedAtom &atom) {
  LinearSum sum;
  sum.multiples[atoms.size()] = 1;
  atoms.push_back(atom);
  return sums[atom.value] = sum;
}

LinearSum BoundsProver::getSum(Value size) {
  if (std::optional<int64_t> constant = Size(size).getConstant())
    return LinearSum(*constant);
  auto found = sums.find(size);
  return found == sums.end() ? addAtom({size}) : found->second;
}

DynamicAPInt BoundsProver::getLeast(const LinearSum &sum) const {
  DynamicAPInt least = sum.constant;
  for (const auto &[atom, multiple] : sum.multiples)
    least += multiple * (multiple > 0 ? atoms[atom].low : atoms[atom].high);
  return least;
}

BoundedAtom BoundsProver::getRange(Value size) {
  LinearSum sum = getSum(size);
  return {size, int64_t(getLeast(sum)),
          int64_t(-getLeast(LinearSum().plus(sum, -1)))};
}

std::optional<LinearSum> BoundsProver::findSum(Operation *op) {
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  LinearSum lhs = getSum(op->getOperand(0)), rhs = getSum(op->getOperand(1));
  if (!isa<arith::MulIOp>(op))
    return lhs.plus(rhs, isa<arith::AddIOp>(op) ? 1 : -1);
  if (lhs.multiples.empty())
    std::swap(lhs, rhs);
  if (!rhs.multiples.empty())
    return std::nullopt;
  return LinearSum().plus(lhs, rhs.constant);
}

BoundedAtom BoundsProver::findRange(Operation *op) {
  Value result = op->getResult(0);
  // The runtime takes no argument whose bytes overflow, even an empty one.
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    int64_t bits = getDType(dim.getSource()).getIntOrFloatBitWidth();
    return {result, 0, INT64_MAX / std::max<int64_t>(bits / 8, 1)};
  }
  if (!isa<arith::MinSIOp, arith::MaxSIOp, arith::DivUIOp, arith::RemUIOp>(op))
    return {result};
  BoundedAtom lhs = getRange(op->getOperand(0)),
              rhs = getRange(op->getOperand(1));
  if (isa<arith::MinSIOp>(op))
    return {result, std::min(lhs.low, rhs.low), std::min(lhs.high, rhs.high)};
  if (isa<arith::MaxSIOp>(op))
    return {result, std::max(lhs.low, rhs.low), std::max(lhs.high, rhs.high)};
  if (lhs.low < 0 || rhs.low < 1)
    return {result};
  return {result, 0,
          isa<arith::DivUIOp>(op) ? lhs.high / rhs.low : rhs.high - 1};
}

void BoundsProver::visit(Operation *op) {
  if (auto loop = dyn_cast<ForiLoopOp>(op)) {
    int64_t length = std::max<int64_t>(getRange(loop.getLength()).high, 1);
    addAtom({loop.getIndex(), 0, length - 1});
  }
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isIndex())
    return;
  std::optional<LinearSum> sum = findSum(op);
  // The op gives that sum only if it cannot wrap.
  if (sum && sum->multiples.size() <= kMaxTerms &&
      getLeast(*sum) >= INT64_MIN &&
      -getLeast(LinearSum().plus(*sum, -1)) <= INT64_MAX)
    sums[op->getResult(0)] = std::move(*sum);
  else
    addAtom(findRange(op));
}

bool BoundsProver::followsFromDefinition(const LinearSum &rest,
                                         const DynamicAPInt &multiple,
                                         Value atom) {
  auto holdsFor = [&](Value size) {
    return isNonNegative(rest.plus(getSum(size), multiple));
  };
  if (auto index = dyn_cast<BlockArgument>(atom)) {
    auto loop = dyn_cast<ForiLoopOp>(index.getOwner()->getParentOp());
    if (!loop || multiple > 0)
      return false;
    // The body runs only if the length is positive.
    Value length = loop.getLength();
    if (auto clamp = length.getDefiningOp<arith::MaxSIOp>();
        clamp && Size(clamp.getRhs()).is(0))
      length = clamp.getLhs();
    return isNonNegative(
        rest.plus(getSum(length).plus(LinearSum(-1)), multiple));
  }
  Operation *op = atom.getDefiningOp();
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op))
    return isa<arith::MaxSIOp>(op) == (multiple > 0)
               ? llvm::any_of(op->getOperands(), holdsFor)
               : llvm::all_of(op->getOperands(), holdsFor);
  auto quotient = dyn_cast<arith::DivUIOp>(op);
  if (!quotient || multiple > 0 || getRange(quotient.getLhs()).low < 0)
    return false;
  int64_t divisor = Size(quotient.getRhs()).getConstant().value_or(0);
  return divisor > 0 &&
         isNonNegative(LinearSum()
                           .plus(rest, divisor)
                           .plus(getSum(quotient.getLhs()), multiple));
}

/// Replaces the latest atom by its bounds, which are in terms of earlier ones.
bool BoundsProver::isNonNegative(const LinearSum &sum) {
  if (getLeast(sum) >= 0)
    return true;
  if (sum.multiples.empty() || --stepsLeft < 0)
    return false;
  auto [number, multiple] = *sum.multiples.rbegin();
  BoundedAtom atom = atoms[number];
  LinearSum rest = sum;
  rest.multiples.erase(number);
  return followsFromDefinition(rest, multiple, atom.value) ||
         isNonNegative(rest.plus(LinearSum(multiple > 0 ? atom.low : atom.high),
                                 multiple));
}

bool BoundsProver::holds(Value condition) {
  if (--stepsLeft < 0)
    return false;
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return holds(both.getLhs()) && holds(both.getRhs());
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare || !compare.getLhs().getType().isIndex())
    return false;
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = compare.getPredicate();
  if (!llvm::is_contained({slt, sle, sgt, sge}, predicate))
    return false;
  LinearSum less = getSum(compare.getLhs()), more = getSum(compare.getRhs());
  if (predicate == sgt || predicate == sge)
    std::swap(less, more);
  LinearSum margin(predicate == slt || predicate == sgt);
  return isNonNegative(more.plus(less.plus(margin), -1));
}

void tazza::eraseProvenChecks(Block &body) {
  SmallVector<Operation *> ops = listProgramOps(body);
  // Outside a loop, a check costs less than its proof.
  if (llvm::none_of(ops, llvm::IsaPred<ForiLoopOp>))
    return;
  BoundsProver prover;
  for (Operation *op : ops) {
    auto check = dyn_cast<CheckOp>(op);
    // The check of a loop's length stays. It brings a length from data into the
    // plan, which tells the caller that this call's time may vary.
    if (check && check.getKind() == ErrorKind::Index &&
        prover.proves(check.getCondition()))
      check.erase();
    else
      prover.visit(op);
  }
}
