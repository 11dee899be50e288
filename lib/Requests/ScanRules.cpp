//===- ScanRules.cpp - Derivatives of scans -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Recurrence.h"
#include "Requests/Rules.h"
#include "tazza/Dialect/Term.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
/// The slopes of a running product or extreme, in float64. A result's tangent
/// takes in the one before it where it `continues`, times `factors`, and its
/// own element's where that `wins`, times `weights`. It is then divided by
/// `numWinners`. Null stands for 1.
struct RunningSlopes {
  RunningSlopes(Composer &c, ScanOp op);

  Value weigh(Composer &c, Value seed) const {
    return Masked{wins, weights ? c.apply<MultiplyOp>(seed, weights) : seed}
        .join(c);
  }
  Value share(Composer &c, Value seed) const {
    return numWinners ? c.apply<DivideOp>(seed, numWinners) : seed;
  }

  Course course;
  Value continues, factors, wins, weights, numWinners;
};
} // namespace

RunningSlopes::RunningSlopes(Composer &c, ScanOp op)
    : course{op.getAxes().front(), op.getReverse()} {
  Term x(c, op.getInput());
  if (op.getCombiner() == Combiner::Prod) {
    // In float64, a float32 product underflows only far past its own range.
    factors = x.toFloat64();
    weights =
        course.takePrevious(c,
                            c.create<ScanOp>(factors, op.getAxes(),
                                             op.getReverse(), Combiner::Prod),
                            1);
    continues =
        course.takePrevious(c, x.splat(1).cast(c.getBuilder().getI1Type()), 0);
    return;
  }
  // As in a reduction, the elements that tie share equally.
  wins = c.isChosen(x, op);
  continues = c.isChosen(course.takePrevious(c, op, 0), op);
  numWinners = course.solve(c, x.wrap(wins).toFloat64(), continues);
}

static bool isLinearScan(ScanOp op) {
  return op.getCombiner() == Combiner::Sum || op.getAxes().empty();
}

namespace {
struct ScanForward
    : ForwardRuleOpInterface::ExternalModel<ScanForward, ScanOp> {
  SmallVector<Value> pushForward(Operation *op, Composer &c,
                                 ArrayRef<Value> tangents) const {
    auto scan = cast<ScanOp>(op);
    if (isLinearScan(scan))
      return {c.create<ScanOp>(tangents[0], scan.getAxes(), scan.getReverse())};
    RunningSlopes slopes(c, scan);
    Value terms = mapUnderMask(c, tangents[0], [&](Value seed) {
      return slopes.weigh(c, Term(c, seed).toFloat64());
    });
    Value sums =
        slopes.course.solve(c, terms, slopes.continues, slopes.factors);
    return {castLike(c, slopes.share(c, sums), scan)};
  }
};

struct ScanReverse
    : ReverseRuleOpInterface::ExternalModel<ScanReverse, ScanOp> {
  Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                 unsigned) const {
    auto scan = cast<ScanOp>(op);
    if (isLinearScan(scan))
      return c.create<ScanOp>(cotangents[0], scan.getAxes(),
                              !scan.getReverse());
    RunningSlopes slopes(c, scan);
    // What links an element to the one before it links that to the next.
    Course back = slopes.course.turn();
    Value terms = slopes.share(c, Term(c, cotangents[0]).toFloat64());
    Value continues = back.takePrevious(c, slopes.continues, 0);
    Value factors =
        slopes.factors ? back.takePrevious(c, slopes.factors, 1) : Value();
    Value sums = back.solve(c, terms, continues, factors);
    return castLike(c, slopes.weigh(c, sums), scan);
  }
};
} // namespace

void tazza::attachScanRules(MLIRContext &context) {
  ScanOp::attachInterface<ScanForward, ScanReverse>(context);
}
