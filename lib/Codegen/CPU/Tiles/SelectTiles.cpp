//===- SelectTiles.cpp - Chooses a contraction's tiles --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each way to lay vectors over the loops is weighed by the cycles that it takes
// for one product, with the copies that feed it.

#include "Codegen/Analysis/LoopOrder.h"
#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tiles/TilePlan.h"
#include "Codegen/CPU/Tiles/TileShapes.h"
#include "Codegen/Common/ControlFlowBuilder.h"
#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SELECTTILESPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// What a dynamic loop is assumed to run to.
static constexpr int64_t kTypicalSteps = 64;
/// Terms that are added in one chain. More would cost accuracy.
static constexpr int64_t kBlockTerms = 768;
static constexpr int64_t kMinBlockTerms = 192, kMaxBlockSide = 4096;
/// Rows that repay fetching a block of vectors, and packing one.
static constexpr int64_t kMinBlockRows = 64, kPackedRows = 1024;
/// As many lines as a set of the first cache holds.
static constexpr int64_t kMaxStreams = 8;
static constexpr int64_t kL1Bytes = 32 << 10;
/// With more, aligned vectors repay their packing.
static constexpr int64_t kMaxUnpackedRows = 64;
/// The most arithmetic that is repeated for each vector of a tile.
static constexpr int64_t kMaxFusedCost = 12;

// Cycles for each vector that is copied, and for each element.
static constexpr double kCopyCycles = 2.5;
static constexpr double kTransposeCycles = 6;
static constexpr double kGatherCycles = 2;

namespace {

class TileScheduler {
public:
  TileScheduler(ContractKernelOp kernel, const TileTarget &target);
  /// Nothing if a reduction would do better.
  std::optional<TilePlan> run();
  /// A second plan, for when dynamic rows turn out to be at most the number
  /// that comes with it. Nothing if the first would do as well.
  std::optional<std::pair<TilePlan, int64_t>>
  planForFewRows(TilePlan plan) const;

private:
  void findLoops();
  void consider(TilePlan plan, ArrayRef<unsigned> columns);
  void assignRoles(TilePlan &plan, ArrayRef<unsigned> columns) const;
  void chooseTile(TilePlan &plan) const;
  void chooseFeeds(TilePlan &plan) const;
  void chooseBlocks(TilePlan &plan) const;
  bool chooseWinograd(TilePlan &plan) const;
  double estimateCycles(const TilePlan &plan) const;
  double estimateStaging(const TilePlan &plan, const Factor &factor) const;
  double estimateReduction() const;
  bool storesVectors(const TilePlan &plan) const;

  ContractionAnalysis analysis;
  TileTarget target;
  int64_t elementBytes;
  /// The loops, whose roles tell only whether they are summed.
  TilePlan blank{analysis};
  std::optional<TilePlan> best;
  double bestCycles = 0;
};

} // namespace

static double guessSteps(const TilePlan &plan, ArrayRef<unsigned> loops) {
  double steps = 1;
  for (unsigned loop : loops)
    steps *= static_cast<double>(
        plan.loops[loop].extent.getConstant().value_or(kTypicalSteps));
  return steps;
}

/// Orders dimensions from the outermost in the factor's memory.
static bool liesOutside(const Factor &factor, unsigned dim, unsigned other) {
  return std::pair(-factor.estimateStride(dim), dim) <
         std::pair(-factor.estimateStride(other), other);
}

static double guessRows(const TilePlan &plan) {
  return guessSteps(plan, plan.getLoops(LoopRole::Outer, LoopRole::Row));
}

static unsigned getLaneDim(const TilePlan &plan) {
  return plan.loops[plan.getLoops(LoopRole::Column).back()].getStepDim();
}

/// How many points of the nest take each element of a staged copy, as far as
/// that is due to windows.
static double guessOverlap(const TilePlan &plan, const Factor &factor) {
  double overlap = 1;
  for (const StageAxis &axis : plan.getStageAxes(factor)) {
    double points = 1, elements = 1;
    for (auto [loop, stride] : axis) {
      points *= guessSteps(plan, loop);
      elements += static_cast<double>(stride) * (guessSteps(plan, loop) - 1);
    }
    overlap *= points / elements;
  }
  return overlap;
}

TileScheduler::TileScheduler(ContractKernelOp kernel, const TileTarget &target)
    : analysis(kernel), target(target),
      elementBytes(getElementBytes(kernel.getProductSum())) {
  blank.usesFMA =
      target.hasFMA && isa<FloatType>(kernel.getProductSum().getType());
  findLoops();
}

/// Parallel loops come in the order of the first output.
void TileScheduler::findLoops() {
  const AccessAnalysis &accesses = analysis.accesses;
  SmallVector<unsigned> parallel, summed;
  for (unsigned dim : getLongDims(accesses.getExtents()))
    (llvm::is_contained(analysis.kernel.getAxes(), dim) ? summed : parallel)
        .push_back(dim);
  parallel =
      orderDims(accesses.getAccesses().front(), parallel).value_or(parallel);
  llvm::sort(summed, [&](unsigned lhs, unsigned rhs) {
    return liesOutside(analysis.factors[0], lhs, rhs);
  });
  for (auto [dims, role] : {std::pair(parallel, LoopRole::Batch),
                            std::pair(summed, LoopRole::Summed)}) {
    SmallVector<int64_t> group;
    for (auto [number, dim] : llvm::enumerate(dims)) {
      group.push_back(dim);
      if (number + 1 < dims.size() &&
          accesses.canCollapse(dim, dims[number + 1]))
        continue;
      blank.loops.push_back(makeTileLoop(accesses, group, role));
      group.clear();
    }
  }
}

void TileScheduler::assignRoles(TilePlan &plan,
                                ArrayRef<unsigned> columns) const {
  SmallVector<TileLoop> loops;
  auto add = [&](unsigned number, LoopRole role) {
    loops.push_back(plan.loops[number]);
    loops.back().role = role;
  };
  for (LoopRole role : {LoopRole::Batch, LoopRole::Row})
    for (unsigned number : plan.getLoops(LoopRole::Batch))
      if (!llvm::is_contained(columns, number) &&
          plan.getVector().dependsOn(plan.loops[number].getStepDim()) ==
              (role == LoopRole::Batch))
        add(number, role);
  for (unsigned number : columns)
    add(number, LoopRole::Column);
  for (unsigned number : plan.getLoops(LoopRole::Summed))
    add(number, LoopRole::Summed);
  plan.loops = loops;

  // Terms follow the vectors through memory, unless packing takes any order.
  const Factor &vector = plan.getVector();
  const Factor &leader =
      vector.panels || vector.estimateStride(getLaneDim(plan)) > 1
          ? vector
          : plan.getBroadcast();
  LoopList summed = plan.getLoops(LoopRole::Summed);
  llvm::sort(MutableArrayRef(plan.loops).take_back(summed.size()),
             [&](const TileLoop &lhs, const TileLoop &rhs) {
               return liesOutside(leader, lhs.getStepDim(), rhs.getStepDim());
             });
}

void TileScheduler::chooseTile(TilePlan &plan) const {
  LoopList rows = plan.getLoops(LoopRole::Row);
  TileProblem problem{plan.countSteps(rows),
                      plan.countSteps(plan.getLoops(LoopRole::Column)),
                      elementBytes, plan.getGroupSize()};
  TileShape shape = chooseTileShape(target, problem);
  // Within one line, rows lie at fixed distances and take no division. That
  // matters to a short sum, and is taken wherever it costs nothing.
  if (rows.size() > 1 && plan.loops[rows.back()].extent.isKnown()) {
    problem.numRows = plan.loops[rows.back()].extent;
    TileShape inLine = chooseTileShape(target, problem);
    constexpr double kTermsPerDivision = 4;
    double terms = guessSteps(plan, plan.getLoops(LoopRole::Summed));
    if (inLine.cycles <= shape.cycles * (1 + kTermsPerDivision / terms)) {
      shape = inLine;
      for (unsigned loop : ArrayRef(rows).drop_back())
        plan.loops[loop].role = LoopRole::Outer;
    }
  }
  plan.numLanes = shape.numLanes;
  plan.numRows = shape.numRows;
  plan.numVectors = shape.numVectors;
}

bool TileScheduler::storesVectors(const TilePlan &plan) const {
  return llvm::all_of(
      analysis.accesses.getAccesses(), [&](const Access &access) {
        return !access.isStore || access.offset.strides[getLaneDim(plan)] == 1;
      });
}

void TileScheduler::chooseFeeds(TilePlan &plan) const {
  const Factor &broadcast = plan.getBroadcast(), &vector = plan.getVector();
  LoopList columns = plan.getLoops(LoopRole::Column);
  LoopList summed = plan.getLoops(LoopRole::Summed);
  // Whether the terms of a tile lie close enough to stay in the first cache.
  auto isCompact = [&](const Factor &factor) {
    double span = 0;
    for (unsigned loop : summed) {
      unsigned dim = plan.loops[loop].getStepDim();
      if (!plan.loops[loop].extent.isKnown() || !factor.load ||
          !factor.load->offset.strides[dim].sizes.empty())
        return false;
      span += guessSteps(plan, loop) * factor.estimateStride(dim);
    }
    return span * static_cast<double>(elementBytes) <= kL1Bytes / 2;
  };
  auto isAtMost = [&](ArrayRef<unsigned> loops, int64_t most) {
    return plan.countSteps(loops).getConstant().value_or(INT64_MAX) <= most;
  };
  LoopList rows = plan.getLoops(LoopRole::Outer, LoopRole::Row);
  bool hasFewColumns = isAtMost(columns, plan.getTileWidth());
  bool hasFewRows = isAtMost(rows, 2 * plan.numRows);

  bool suitsRows =
      summed.empty() || plan.getGroupSize() || hasFewColumns ||
      isCompact(broadcast) ||
      broadcast.estimateStride(plan.loops[summed.back()].getStepDim()) <= 4;
  plan.broadcastFeed = plan.canReadInPlace(broadcast) && suitsRows
                           ? Feed::InPlace
                           : Feed::Staged;

  bool hasCheapTails =
      target.hasMasks(elementBytes) ||
      SizeBuilder().rem(plan.countSteps(columns), plan.numLanes).is(0);
  if (plan.canReadInPlace(vector) &&
      (vector.panels || (hasCheapTails && (hasFewRows ||
                                           (isCompact(vector) &&
                                            isAtMost(rows, kMaxUnpackedRows)) ||
                                           guessOverlap(plan, vector) > 1))))
    plan.vectorFeed = Feed::InPlace;
  else if (columns.size() == 1 && guessOverlap(plan, vector) > 1)
    plan.vectorFeed = Feed::Staged;
  else
    plan.vectorFeed = Feed::Packed;

  plan.fusesEpilogue = plan.canFuseEpilogue() && storesVectors(plan) &&
                       analysis.epilogue.cost <= kMaxFusedCost;
}

/// How long a block is in each loop, if the inner ones of a role come first.
static SmallVector<double> guessBlock(const TilePlan &plan) {
  SmallVector<double> lengths(plan.loops.size(), 1);
  auto fill = [&](const LoopList &loops, int64_t steps) {
    auto budget = static_cast<double>(steps);
    for (unsigned loop : llvm::reverse(loops)) {
      Size extent = plan.loops[loop].extent;
      double whole = extent.isKnown() || loops.size() > 1
                         ? guessSteps(plan, loop)
                         : budget;
      lengths[loop] = whole / std::ceil(whole / std::max(budget, 1.0));
      budget /= whole;
    }
  };
  fill(plan.getLoops(LoopRole::Outer, LoopRole::Row), plan.blockRows);
  fill(plan.getLoops(LoopRole::Column), plan.blockColumns);
  fill(plan.getLoops(LoopRole::Summed), plan.blockTerms);
  return lengths;
}

static double guessBlock(const TilePlan &plan, LoopRole first, LoopRole last) {
  SmallVector<double> lengths = guessBlock(plan);
  double steps = 1;
  for (unsigned loop : plan.getLoops(first, last))
    steps *= lengths[loop];
  return steps;
}

/// The elements that a block keeps beside its vectors: staged rows, and sums.
static double guessFootprint(const TilePlan &plan) {
  SmallVector<double> lengths = guessBlock(plan);
  LoopList summed = plan.getLoops(LoopRole::Summed);
  double sums = 0, staged = plan.broadcastFeed == Feed::Staged;
  if (!plan.fusesEpilogue || plan.countSteps(summed).getConstant().value_or(
                                 INT64_MAX) > plan.blockTerms)
    sums = guessBlock(plan, LoopRole::Outer, LoopRole::Column);
  if (plan.stagesAllTerms(plan.getBroadcast()))
    for (unsigned loop : summed)
      lengths[loop] = guessSteps(plan, loop);
  for (const StageAxis &axis : plan.getStageAxes(plan.getBroadcast())) {
    double size = 1;
    for (auto [loop, stride] : axis)
      size += static_cast<double>(stride) * (lengths[loop] - 1);
    staged *= size;
  }
  return std::max(sums, staged);
}

void TileScheduler::chooseBlocks(TilePlan &plan) const {
  const Factor &vector = plan.getVector();
  LoopList summed = plan.getLoops(LoopRole::Summed);
  auto cached = static_cast<double>(target.getCacheBytes() / elementBytes);
  int64_t width = plan.getTileWidth();
  bool isConstant = plan.vectorFeed == Feed::InPlace && vector.panels;
  plan.blockRows = plan.blockColumns = kMaxBlockSide;
  plan.blockTerms = kBlockTerms;

  if (plan.broadcastFeed == Feed::Staged && !plan.getGroupSize() &&
      !plan.stagesAllTerms(plan.getBroadcast())) {
    // Each block of columns would stage the rows anew.
    double columns = guessBlock(plan, LoopRole::Column, LoopRole::Column);
    plan.blockTerms = static_cast<int64_t>(
        std::clamp<double>(cached / 2 / columns, kMinBlockTerms, kBlockTerms));
  } else if (plan.vectorFeed == Feed::InPlace && !isConstant &&
             !summed.empty() &&
             plan.countSteps(plan.getLoops(LoopRole::Outer, LoopRole::Row))
                     .getStatic() <= 2 * plan.numRows &&
             !plan.getGroupSize() &&
             vector.estimateStride(plan.loops[summed.back()].getStepDim()) >
                 static_cast<double>(4 * width)) {
    // Long rows that are read once are best read a few at a time, end to end.
    plan.blockTerms = kMaxStreams;
  }
  // Constants need no copy to repay, and leave room for the next block.
  double room =
      isConstant && plan.blockTerms == kBlockTerms ? cached * 3 / 8 : cached;
  auto columns = static_cast<int64_t>(
      room / guessBlock(plan, LoopRole::Summed, LoopRole::Summed));
  plan.blockColumns = std::clamp(columns / width * width, width, kMaxBlockSide);

  // Sums and staged rows may spill to the last cache, if there would otherwise
  // be too few rows to repay fetching or packing the vectors.
  auto shrink = [&](int64_t &budget, int64_t least, double most) {
    while (guessFootprint(plan) > most && budget * 3 / 4 >= least)
      budget = budget * 3 / 4;
  };
  if (plan.getGroupSize() && guessRows(plan) < guessSteps(plan, summed))
    shrink(plan.blockTerms, kMinBlockRows, cached / 2);
  int64_t enoughRows = plan.vectorFeed == Feed::Packed && !plan.getGroupSize()
                           ? kPackedRows
                           : kMinBlockRows;
  shrink(plan.blockRows, enoughRows, cached * 0.6);
  shrink(plan.blockRows, kMinBlockRows, cached * 4);
}

/// Turns to Winograd's method, with blocks to suit, if its transforms repay.
bool TileScheduler::chooseWinograd(TilePlan &direct) const {
  TilePlan plan = direct;
  for (unsigned loop : plan.getLoops(LoopRole::Outer))
    plan.loops[loop].role = LoopRole::Row;
  LoopList sliding = plan.findWinogradLoops(),
           rows = plan.getLoops(LoopRole::Row);
  if (sliding.empty())
    return false;
  plan.loops[sliding[0]].isTap = plan.loops[sliding[1]].isTap = true;
  plan.broadcastFeed = Feed::Staged;
  if (!plan.getVector().panels)
    plan.vectorFeed = Feed::Packed;
  plan.fusesEpilogue = false;

  double patches = guessSteps(plan, ArrayRef(rows).drop_back(2));
  for (unsigned loop : ArrayRef(rows).take_back(2))
    patches *= std::ceil(guessSteps(plan, loop) / 2);
  Size numColumns = plan.countSteps(plan.getLoops(LoopRole::Column));
  // Each transform costs as much as so many more steps of the loop that it
  // lacks.
  constexpr double kTransformSteps = 5;
  double overhead =
      1 + kTransformSteps * (1 / patches + 1 / guessSteps(plan, sliding[2]) +
                             1 / static_cast<double>(numColumns.getStatic()));
  if (16 * patches * overhead > 0.8 * 9 * guessRows(plan))
    return false;

  TileShape shape = chooseTileShape(target, {Size(), numColumns, elementBytes});
  plan.numRows = shape.numRows;
  plan.numVectors = shape.numVectors;
  // The transforms magnify errors 16 times at worst, so chains are short.
  constexpr int64_t kBlockChannels = 64, kBlockPatches = 64;
  plan.blockTerms = kBlockChannels;
  plan.blockRows = 4 * kBlockPatches;
  plan.blockColumns =
      target.getCacheBytes() / elementBytes / 16 / kBlockPatches;
  if (!plan.findFault().empty())
    return false;
  direct = std::move(plan);
  return true;
}

/// Cycles for each element that a staged copy holds.
double TileScheduler::estimateStaging(const TilePlan &plan,
                                      const Factor &factor) const {
  SmallVector<StageAxis> axes = plan.getStageAxes(factor);
  auto isDense = [&](const StageAxis &axis) {
    return factor.estimateStride(plan.loops[axis[0].first].getStepDim()) <= 2;
  };
  auto lanes = static_cast<double>(target.countLanes(elementBytes));
  if (axes.empty() || isDense(axes.back()))
    return kCopyCycles / lanes;
  return llvm::any_of(axes, isDense) ? kTransposeCycles / lanes : kGatherCycles;
}

double TileScheduler::estimateCycles(const TilePlan &plan) const {
  const Factor &broadcast = plan.getBroadcast(), &vector = plan.getVector();
  LoopList columns = plan.getLoops(LoopRole::Column);
  auto lanes = static_cast<double>(plan.numLanes);
  double terms = guessSteps(plan, plan.getLoops(LoopRole::Summed));
  double cycles = estimateTileCycles(
      target,
      {plan.countSteps(plan.getLoops(LoopRole::Row)), plan.countSteps(columns),
       elementBytes, plan.getGroupSize()},
      {plan.numLanes, plan.numRows, plan.numVectors});

  if (plan.broadcastFeed == Feed::Staged) {
    double uses = plan.getGroupSize()
                      ? static_cast<double>(*plan.getGroupSize())
                      : guessSteps(plan, columns);
    cycles += estimateStaging(plan, broadcast) /
              (uses * guessOverlap(plan, broadcast));
  }
  if (plan.vectorFeed == Feed::Staged)
    cycles += estimateStaging(plan, vector) /
              (guessRows(plan) * guessOverlap(plan, vector));
  if (plan.vectorFeed == Feed::Packed) {
    double perElement = kGatherCycles;
    if (vector.estimateStride(getLaneDim(plan)) <= 2)
      perElement = kCopyCycles / lanes;
    else if (plan.packsByTransposing())
      perElement = kTransposeCycles / lanes;
    cycles += perElement / guessRows(plan);
  }
  return cycles + (storesVectors(plan) ? 1 : kTransposeCycles) / lanes / terms;
}

/// A reduction runs its vectors along the terms, which tiles cannot.
double TileScheduler::estimateReduction() const {
  constexpr double kCyclesPerVector = 2, kCyclesPerRun = 8,
                   kCyclesPerResult = 8;
  LoopList summed = blank.getLoops(LoopRole::Summed);
  for (unsigned loop : summed) {
    if (!llvm::all_of(analysis.factors, [&](const Factor &factor) {
          return !factor.panels &&
                 factor.estimateStride(blank.loops[loop].getStepDim()) == 1;
        }))
      continue;
    double steps = guessSteps(blank, loop);
    double vectors =
        std::ceil(steps / static_cast<double>(target.countLanes(elementBytes)));
    return (kCyclesPerVector * vectors + kCyclesPerRun) / steps +
           kCyclesPerResult / guessSteps(blank, summed);
  }
  return kInfinity;
}

void TileScheduler::consider(TilePlan plan, ArrayRef<unsigned> columns) {
  assignRoles(plan, columns);
  chooseTile(plan);
  chooseFeeds(plan);
  if (!plan.findFault().empty())
    return;
  double cycles = estimateCycles(plan);
  if (cycles < bestCycles) {
    bestCycles = cycles;
    best = std::move(plan);
  }
}

std::optional<TilePlan> TileScheduler::run() {
  bestCycles = estimateReduction();
  LoopList parallel = blank.getLoops(LoopRole::Batch);
  for (bool isSwapped : {false, true}) {
    TilePlan plan = blank;
    plan.isSwapped = isSwapped;
    for (unsigned innermost : llvm::reverse(parallel)) {
      // Each loop that continues the columns in memory makes one more choice.
      LoopList columns{innermost};
      while (true) {
        consider(plan, columns);
        const unsigned *next = llvm::find_if(parallel, [&](unsigned loop) {
          return !llvm::is_contained(columns, loop) &&
                 plan.collapse(plan.getVector(), {loop, columns.front()});
        });
        if (next == parallel.end() || !plan.countSteps(columns).isKnown())
          break;
        columns.insert(columns.begin(), *next);
      }
    }
  }
  if (best && !chooseWinograd(*best))
    chooseBlocks(*best);
  return best;
}

std::optional<std::pair<TilePlan, int64_t>>
TileScheduler::planForFewRows(TilePlan plan) const {
  constexpr int64_t kLowRows = 2, kMinElements = 1 << 16;
  LoopList rows = plan.getLoops(LoopRole::Outer, LoopRole::Row);
  Size numColumns = plan.countSteps(plan.getLoops(LoopRole::Column));
  Size elements =
      plan.countSteps(plan.getLoops(LoopRole::Column, LoopRole::Summed));
  if (rows.empty() || !plan.getLoops(LoopRole::Batch).empty() ||
      llvm::any_of(
          rows,
          [&](unsigned loop) { return plan.loops[loop].extent.isKnown(); }) ||
      elements.getConstant().value_or(kMinElements) < kMinElements ||
      plan.broadcastFeed != Feed::InPlace || plan.getGroupSize() ||
      !plan.canReadInPlace(plan.getVector()) || !target.hasMasks(elementBytes))
    return std::nullopt;
  int64_t mostRows =
      plan.vectorFeed == Feed::Packed ? 2 * plan.numRows : kLowRows + 1;
  TileShape shape =
      chooseTileShape(target, {kLowRows, numColumns, elementBytes});
  plan.numRows = shape.numRows;
  plan.numVectors = shape.numVectors;
  plan.vectorFeed = Feed::InPlace;
  chooseBlocks(plan);
  return std::pair(std::move(plan), mostRows);
}

static void selectTiles(ContractKernelOp nest, const TileTarget &target) {
  TileScheduler scheduler(nest, target);
  std::optional<TilePlan> plan = scheduler.run();
  if (!plan)
    return;
  nest->setAttr(kScheduleAttr, plan->toAttribute(nest.getContext()));
  auto second = scheduler.planForFewRows(*plan);
  if (!second)
    return;

  ControlFlowBuilder flow({nest.getLoc(), nest});
  Size numRows = 1;
  for (unsigned loop : plan->getLoops(LoopRole::Outer, LoopRole::Row))
    numRows =
        flow.math.mul(numRows, flow.math.product(selectAxes(
                                   getExtents(nest), plan->loops[loop].dims)));
  flow.when(
      flow.math.lessEqual(numRows, second->second),
      [&] {
        flow.b.clone(*nest)->setAttr(
            kScheduleAttr, second->first.toAttribute(nest.getContext()));
      },
      [&] { flow.b.clone(*nest); });
  nest.erase();
}

namespace {

struct SelectTilesPass final
    : tazza::impl::SelectTilesPassBase<SelectTilesPass> {
  using Base::Base;

  void runOnOperation() override {
    TileTarget target{vectorBits, numRegisters, hasFMA};
    if (!llvm::is_contained({128U, 256U, 512U}, target.vectorBits) ||
        !llvm::is_contained({16U, 32U}, target.numRegisters)) {
      getOperation().emitError(
          "tiles need 16 or 32 registers of 128, 256 or 512 bits");
      return signalPassFailure();
    }
    if (failed(transformKernels(getOperation(), [&](KernelOp kernel) {
          for (auto nest : llvm::to_vector(kernel.getOps<ContractKernelOp>()))
            selectTiles(nest, target);
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
