//===- TraceNaNs.cpp - Finds the op where a NaN began ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/Passes.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "tazza/Dialect/Regions.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_TRACENANSPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static bool holdsFloats(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return tensor && isa<FloatType>(tensor.getElementType());
}

static SmallVector<Value> selectFloats(ValueRange values) {
  return llvm::to_vector(llvm::make_filter_range(values, holdsFloats));
}

namespace {
/// Gives each tensor of floats an *origin*, an i64 of rank 0 that says where
/// its NaNs began. Of two origins, the greater is the one to report.
class NaNTracer {
public:
  explicit NaNTracer(func::FuncOp function)
      : function(function), b(function.getLoc(), function.getContext()), c(b),
        originType(RankedTensorType::get({}, b.getI64Type())) {}

  LogicalResult run();

private:
  static constexpr int64_t kNoNaN = 0;
  /// The NaN is one of an argument or a constant.
  static constexpr int64_t kGiven = 1;
  /// Each later site has the next number down.
  static constexpr int64_t kFirstSite = int64_t(1) << 32;

  using Site = std::pair<Location, OperationName>;

  Value getCode(int64_t code) { return c.scalar(code, b.getI64Type()); }
  Value getSiteCode(Operation *op);
  /// Gives `value` this origin, if it holds a NaN.
  void blame(Value value, Value origin);
  SmallVector<Value> getOrigins(ValueRange values);
  Value joinOrigins(ValueRange values);

  void trace(Block &block);
  void traceOp(Operation *op);
  void traceCond(CondOp op);
  void traceWhile(WhileLoopOp op);
  void traceFori(ForiLoopOp op);
  /// Has a region take origins for its `carries`, right after them.
  void takeOrigins(Region &region, Block::BlockArgListType carries,
                   unsigned position);
  /// Replaces an op by one with `numAdded` results after its first `count`,
  /// which start with the origins of those. Returns the new op.
  Operation *giveOrigins(Operation *op, unsigned count, unsigned numAdded);
  void expand(CheckNaNsOp check);

  func::FuncOp function;
  ImplicitLocOpBuilder b;
  Composer c;
  Type originType;
  DenseMap<Value, Value> origins;
  SmallVector<CheckNaNsOp> checks;
  llvm::MapVector<Site, int64_t> sites;
};
} // namespace

Value NaNTracer::getSiteCode(Operation *op) {
  Site site(op->getLoc(), op->getName());
  int64_t next = kFirstSite - std::ssize(sites);
  return getCode(sites.try_emplace(site, next).first->second);
}

void NaNTracer::blame(Value value, Value origin) {
  Value hasNaN = c.reduceAll(Combiner::Max, c.create<IsNanOp>(value));
  origins[value] = c.where(hasNaN, origin, kNoNaN);
}

SmallVector<Value> NaNTracer::getOrigins(ValueRange values) {
  return llvm::map_to_vector(selectFloats(values),
                             [&](Value value) { return origins.at(value); });
}

Value NaNTracer::joinOrigins(ValueRange values) {
  Value joined = getCode(kNoNaN);
  for (Value origin : getOrigins(values))
    joined = c.apply<MaximumOp>(joined, origin);
  return joined;
}

void NaNTracer::traceOp(Operation *op) {
  SmallVector<Value> results = selectFloats(op->getResults());
  if (results.empty())
    return;
  b.setInsertionPointAfter(op);
  Value origin = getCode(kGiven);
  if (!isa<ConstantOp>(op)) {
    Value inherited = joinOrigins(op->getOperands());
    origin = c.where(c.compare(Predicate::EQ, inherited, kNoNaN),
                     getSiteCode(op), inherited);
  }
  for (Value result : results)
    blame(result, origin);
}

void NaNTracer::takeOrigins(Region &region, Block::BlockArgListType carries,
                            unsigned position) {
  for (Value carry : selectFloats(carries))
    origins[carry] =
        region.insertArgument(position++, originType, carry.getLoc());
}

Operation *NaNTracer::giveOrigins(Operation *op, unsigned count,
                                  unsigned numAdded) {
  SmallVector<Type> types(op->getResultTypes());
  types.insert(types.begin() + count, numAdded, originType);
  b.setInsertionPoint(op);
  Operation *wider = cloneWithoutRegions(b, op, types, op->getOperands());
  for (auto [to, from] : llvm::zip_equal(wider->getRegions(), op->getRegions()))
    to.takeBody(from);

  SmallVector<Value> results(wider->getResults().take_front(count));
  for (auto [number, result] : llvm::enumerate(selectFloats(results)))
    origins[result] = wider->getResult(count + number);
  llvm::append_range(results, wider->getResults().drop_front(count + numAdded));
  op->replaceAllUsesWith(results);
  op->erase();
  return wider;
}

static void yieldAt(Region &region, unsigned position, ValueRange values) {
  region.front().back().insertOperands(position, values);
}

void NaNTracer::traceCond(CondOp op) {
  unsigned count = op.getNumResults();
  for (Region &region : op->getRegions()) {
    trace(region.front());
    yieldAt(region, count, getOrigins(getYielded(region)));
  }
  giveOrigins(op, count, llvm::count_if(op.getResults(), holdsFloats));
}

void NaNTracer::traceWhile(WhileLoopOp op) {
  unsigned count = op.getNumResults();
  SmallVector<Value> first = getOrigins(op.getInits());
  op.getInitsMutable().append(first);
  for (Region &region : op->getRegions()) {
    takeOrigins(region, region.getArguments(), count);
    trace(region.front());
  }
  Region &body = op->getRegions().back();
  yieldAt(body, count, getOrigins(getYielded(body)));
  giveOrigins(op, count, first.size());
}

/// One more carry keeps the first origin of all the stacked outputs.
void NaNTracer::traceFori(ForiLoopOp op) {
  Region &body = op.getRegion();
  unsigned count = op.getInits().size();
  SmallVector<Value> rows(op.getRows()), first = getOrigins(op.getInits());
  takeOrigins(body, op.getCarries(), 1 + count);
  Value soFar =
      body.insertArgument(1 + count + first.size(), originType, op.getLoc());
  b.setInsertionPoint(op);
  first.push_back(getCode(kNoNaN));
  op.getInitsMutable().append(first);
  b.setInsertionPointToStart(&body.front());
  for (auto [row, sequence] : llvm::zip_equal(rows, op.getSequences()))
    if (holdsFloats(row))
      blame(row, origins.at(sequence));
  trace(body.front());

  b.setInsertionPoint(&body.front().back());
  SmallVector<Value> next = getOrigins(getYielded(body).take_front(count));
  Value ofStep = joinOrigins(getYielded(body).drop_front(count));
  next.push_back(c.where(c.compare(Predicate::GT, soFar, kGiven), soFar,
                         c.apply<MaximumOp>(soFar, ofStep)));
  yieldAt(body, count, next);

  Operation *wider = giveOrigins(op, count, next.size());
  ValueRange rest = wider->getResults().drop_front(count + next.size() - 1);
  b.setInsertionPointAfter(wider);
  for (Value stacked : selectFloats(rest))
    blame(stacked, rest.front());
}

void NaNTracer::trace(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    b.setLoc(op->getLoc());
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](CondOp cond) { traceCond(cond); })
        .Case([&](WhileLoopOp loop) { traceWhile(loop); })
        .Case([&](ForiLoopOp loop) { traceFori(loop); })
        .Case([&](CheckNaNsOp check) { checks.push_back(check); })
        .Default([&](Operation *other) { traceOp(other); });
  }
}

void NaNTracer::expand(CheckNaNsOp check) {
  b.setInsertionPoint(check);
  b.setLoc(check.getLoc());
  Value origin = c.materialize(c.toSize(joinOrigins(check.getValues())));
  for (auto [site, code] : sites) {
    b.setLoc(site.first);
    Value isOther = arith::CmpIOp::create(b, arith::CmpIPredicate::ne, origin,
                                          c.materialize(code));
    CheckOp::create(
        b, isOther, ErrorKind::NaN,
        ("'" + site.second.getStringRef() + "' op made a NaN").str(),
        ValueRange());
  }
  check.erase();
}

LogicalResult NaNTracer::run() {
  b.setInsertionPointToStart(&function.front());
  for (Value argument : selectFloats(function.getArguments()))
    blame(argument, getCode(kGiven));
  trace(function.front());
  // A carry can bring a NaN from a site that comes after the check.
  for (CheckNaNsOp check : checks)
    expand(check);
  return failure(c.hasFailed());
}

namespace {
struct TraceNaNsPass final : tazza::impl::TraceNaNsPassBase<TraceNaNsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock() ||
        llvm::none_of(listProgramOps(function.front()),
                      llvm::IsaPred<CheckNaNsOp>))
      return markAllAnalysesPreserved();
    if (failed(NaNTracer(function).run()))
      signalPassFailure();
  }
};
} // namespace
