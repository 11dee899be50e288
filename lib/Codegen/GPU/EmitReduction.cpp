//===- EmitReduction.cpp - Launches for a kernel that reduces -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A block is `width` results wide and `depth` threads deep, with neighbouring
// threads along whichever is contiguous in memory. Each step, a thread combines
// a few terms pairwise and adds them to its total, which is float64 for a long
// float32 sum. Shuffles and shared memory then combine the threads' totals.
//
// Where there are too few results to fill a GPU, blocks split the terms too,
// and a second launch combines their totals. The order depends on the sizes
// alone.

#include "Codegen/Common/Buffers.h"
#include "Codegen/GPU/Accesses.h"
#include "Codegen/GPU/Chunk.h"
#include "Codegen/GPU/Emitters.h"
#include "Codegen/GPU/Knobs.h"
#include "Codegen/GPU/Team.h"

namespace mlir::tazza::simt {

/// A reduction is split until there are about this many blocks.
#define kEnoughBlocks knob("RBLOCKS", 2048)
/// Less would not be worth a second launch.
#define kMinStepsPerSplit knob("RSTEPS", 4)
/// With the roundings within a step and between threads, this keeps within the
/// 33 that the contract's 2e-6 allows.
static constexpr int64_t kMaxNarrowSteps = 8;

namespace {
struct Reduction {
  OpOperand *output;
  Operation *combiner;
  Value identity;
  Type totalType;
  /// Where the terms are split, a copy of the output for each part.
  Value partials;
};

class ReductionEmitter {
public:
  explicit ReductionEmitter(const Nest &nest);

  void run();

private:
  void chooseLayout();
  void emitTerms(Launch &launch);
  Values addStep(Launch &launch, ArrayRef<Points> points, Values totals);
  void writeTotals(Launch &launch, Points results, ValueRange totals,
                   Size split);
  void emitPartials(Launch &launch);

  Values getIdentities(Launch &launch, int64_t copies);
  Value combine(Launch &launch, size_t which, Value lhs, Value rhs) {
    return clone(launch.b, reductions[which].combiner, lhs.getType(),
                 {lhs, rhs})
        ->getResult(0);
  }
  Value combineAll(Launch &launch, size_t which, ArrayRef<Value> terms);

  const Nest &nest;
  Host host;
  SmallVector<Loop> parallel, reduced;
  SmallVector<Reduction> reductions;
  /// Whether neighbouring threads, and lanes, have different results.
  bool runsAlongResults;
  int64_t resultLanes, termLanes;
  Size numResults, width, depth, numGroups, numSteps, stepsPerSplit, numSplits;
};
} // namespace

ReductionEmitter::ReductionEmitter(const Nest &nest)
    : nest(nest), host(nest.kernel), parallel(nest.select(true)),
      reduced(nest.select(false)),
      runsAlongResults(nest.loops.empty() || nest.loops.back().isParallel),
      resultLanes(runsAlongResults ? nest.numLanes : 1),
      termLanes(runsAlongResults ? 1 : nest.numLanes) {
  chooseLayout();
  bool isShort = numSteps.getConstant().value_or(INT64_MAX) <= kMaxNarrowSteps;
  Size numPartials =
      host.select(host.less(1, numSplits), host.mul(numSplits, numResults), 0);
  linalg::LinalgOp kernel = nest.kernel;
  for (OpOperand &output : kernel.getDpsInitsMutable()) {
    Operation *combiner = getCombiner(kernel, output);
    if (!combiner)
      continue;
    // Every result is written below, even of no terms, so the fill can go.
    linalg::FillOp fill = findFill(output.get());
    Type type = fill.value().getType();
    if (!isShort && isa<arith::AddFOp>(combiner))
      type = getTotalType(type);
    reductions.push_back({&output, combiner, fill.value(), type,
                          numSplits.is(1)
                              ? Value()
                              : allocateBuffer(host.b, numPartials, type)});
    fill.erase();
  }
}

void ReductionEmitter::chooseLayout() {
  numResults = host.evaluate(getVolume(parallel));
  Size resultChunks = host.ceilDiv(numResults, resultLanes);
  Size termChunks = host.ceilDiv(host.evaluate(getVolume(reduced)), termLanes);
  int64_t numThreads = nest.numThreads;
  depth = host.roundUpToPowerOf2(
      host.ceilDiv(termChunks, nest.unroll * knob("RWORK", 1)),
      runsAlongResults ? numThreads : std::min(numThreads, knob("RTEAM", 256)));
  width = host.div(numThreads, depth);
  if (runsAlongResults && !parallel.empty()) {
    Size inner =
        host.ceilDiv(host.evaluate(parallel.back().extent), resultLanes);
    width = host.evenOut(
        resultChunks,
        host.max(width, host.min(inner, knob("RWIDTH", kWarpSize))));
    depth = host.min(depth, host.div(numThreads, width));
  }

  numGroups = host.ceilDiv(resultChunks, width);
  numSteps = host.ceilDiv(termChunks, host.mul(depth, nest.unroll));
  Size wanted = host.max(host.div(kEnoughBlocks, host.max(numGroups, 1)), 1);
  stepsPerSplit = host.evenOut(
      numSteps, host.max(host.ceilDiv(numSteps, wanted), kMinStepsPerSplit));
  numSplits = host.max(host.ceilDiv(numSteps, stepsPerSplit), 1);
}

Values ReductionEmitter::getIdentities(Launch &launch, int64_t copies) {
  Values identities;
  for (const Reduction &reduction : reductions)
    identities.append(
        copies, convert(launch.b, reduction.identity, reduction.totalType));
  return identities;
}

Value ReductionEmitter::combineAll(Launch &launch, size_t which,
                                   ArrayRef<Value> terms) {
  if (terms.size() == 1)
    return terms.front();
  Value front = combineAll(launch, which, terms.take_front(terms.size() / 2));
  Value back = combineAll(launch, which, terms.drop_front(terms.size() / 2));
  return combine(launch, which, front, back);
}

Values ReductionEmitter::addStep(Launch &launch, ArrayRef<Points> points,
                                 Values totals) {
  linalg::LinalgOp kernel = nest.kernel;
  SmallVector<Value> wanted;
  for (OpOperand &output : kernel.getDpsInitsMutable()) {
    Operation *combiner = getCombiner(kernel, output);
    wanted.push_back(combiner ? combiner->getOperand(1)
                              : kernel.getMatchingYieldValue(&output)->get());
  }
  SmallVector<Chunk, 0> chunks;
  for (const Points &lanes : points)
    chunks.emplace_back(launch, kernel, lanes).loadFor(wanted);

  for (auto [which, reduction] : llvm::enumerate(reductions)) {
    SmallVector<Values> terms(resultLanes);
    for (Chunk &chunk : chunks)
      for (auto [lane, term] : llvm::enumerate(chunk.evaluateTerms(
               reduction.combiner->getOperand(1), reduction.identity)))
        terms[lane % resultLanes].push_back(term);
    for (auto [lane, some] : llvm::enumerate(terms)) {
      Value &total = totals[which * resultLanes + lane];
      Value step = combineAll(launch, which, some);
      total = combine(launch, which, total,
                      convert(launch.b, step, reduction.totalType));
    }
  }
  for (Chunk &chunk : chunks) {
    chunk.activateAll();
    chunk.storeOutputs();
  }
  return totals;
}

void ReductionEmitter::writeTotals(Launch &launch, Points results,
                                   ValueRange totals, Size split) {
  Chunk chunk(launch, nest.kernel, std::move(results));
  for (auto [which, reduction] : llvm::enumerate(reductions)) {
    Values lanes(totals.slice(which * resultLanes, resultLanes));
    SmallVector<Index> offsets = chunk.getOffsets(*reduction.output);
    auto writePartial = [&] {
      Index first = Index::fromThread(split) * getVolume(parallel);
      chunk.store(lanes, reduction.partials,
                  llvm::map_to_vector(offsets, [&](const Index &offset) {
                    return first + offset;
                  }));
    };
    launch.when(host.less(1, numSplits), writePartial, [&] {
      for (Value &total : lanes)
        total = convert(launch.b, total, reduction.identity.getType());
      chunk.store(lanes, reduction.output->get(), offsets);
    });
  }
}

void ReductionEmitter::emitTerms(Launch &launch) {
  SizeBuilder &math = launch.math;
  Space results(launch, parallel, resultLanes),
      terms(launch, reduced, termLanes);
  std::optional<Team> team;
  Size row, column;
  if (runsAlongResults) {
    std::tie(row, column) =
        launch.split(launch.thread, width, nest.numThreads - 1);
  } else {
    team.emplace(launch, depth);
    std::tie(row, column) = std::pair(team->rank, team->number);
  }
  // Spare threads, beyond the depth, repeat work that no one takes up.
  Size stepSize = host.mul(depth, nest.unroll);
  Size termLimit = host.mul(depth, width).is(nest.numThreads)
                       ? host.mul(numSteps, stepSize)
                       : Size();

  Size count = host.mul(numGroups, numSplits);
  launch.forEachTile(count, [&](Size tile) {
    auto [split, group] = numSplits.is(1)
                              ? std::pair(Size(0), tile)
                              : launch.split(tile, numGroups, getBound(count));
    auto placeResults = [&](const Points &points) {
      return results.place(points, math.add(math.mul(group, width), column),
                           host.mul(numGroups, width));
    };
    Points origin = placeResults(getOrigin(nest));
    Size firstStep = math.mul(split, stepsPerSplit);
    Size length = math.min(stepsPerSplit, math.sub(numSteps, firstStep));
    Values totals = launch.repeat(
        firstStep, length, 1, getIdentities(launch, resultLanes),
        [&](Size step, ValueRange before) {
          // Only terms need masking: a result past the end is never written.
          Points start = origin;
          for (Point &point : start)
            point.isActive = 1;
          Size first = math.add(math.mul(step, stepSize), row);
          SmallVector<Points> points;
          for (int64_t i : llvm::seq(nest.unroll))
            points.push_back(terms.place(
                start, math.add(first, host.mul(depth, i)), termLimit));
          return addStep(launch, points, before);
        });

    auto combineTotals = [&](size_t which, Value lhs, Value rhs) {
      return combine(launch, which / resultLanes, lhs, rhs);
    };
    totals = team ? team->reduce(totals, combineTotals)
                  : reduceDownColumns(launch, totals, row, width, depth,
                                      combineTotals);
    launch.when(math.equal(row, 0),
                [&] { writeTotals(launch, origin, totals, split); });
  });
}

void ReductionEmitter::emitPartials(Launch &launch) {
  SizeBuilder &math = launch.math;
  Team team(launch, host.roundUpToPowerOf2(host.ceilDiv(numSplits, 2),
                                           launch.numThreads));
  Size numTeams = host.div(launch.numThreads, team.size);
  auto combineTotals = [&](size_t which, Value lhs, Value rhs) {
    return combine(launch, which, lhs, rhs);
  };
  Size count = host.select(host.less(1, numSplits),
                           host.ceilDiv(numResults, numTeams), 0);
  launch.forEachTile(count, [&](Size tile) {
    Size result = math.add(math.mul(tile, numTeams), team.number);
    Size isInside = math.less(result, numResults);
    Size length = math.select(isInside, math.sub(numSplits, team.rank), 0);
    Values totals = launch.repeat(
        team.rank, length, team.size, getIdentities(launch, 1),
        [&](Size split, ValueRange before) {
          Size offset = math.add(math.mul(split, numResults), result);
          Values sums(before);
          for (auto [which, sum] : llvm::enumerate(sums))
            sum = combineTotals(
                which, sum, load(launch, reductions[which].partials, offset));
          return sums;
        });
    totals = team.reduce(totals, combineTotals);
    launch.when(math.both(isInside, math.equal(team.rank, 0)), [&] {
      for (auto [reduction, total] : llvm::zip_equal(reductions, totals))
        store(launch, convert(launch.b, total, reduction.identity.getType()),
              reduction.output->get(), result);
    });
  });
}

void ReductionEmitter::run() {
  Launch::build(host, "reduce", nest.numThreads,
                [&](Launch &launch) { emitTerms(launch); });
  if (!numSplits.is(1))
    Launch::build(host, "combine", nest.numThreads,
                  [&](Launch &launch) { emitPartials(launch); });
}

void emitReduction(const Nest &nest) { ReductionEmitter(nest).run(); }

} // namespace mlir::tazza::simt
