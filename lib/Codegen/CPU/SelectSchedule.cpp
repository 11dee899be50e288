//===- SelectSchedule.cpp - Decides loops, vectors and tasks --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/LaneAccess.h"
#include "Codegen/CPU/RandomLanes.h"
#include "Codegen/Common/LoopOrder.h"
#include "Passes.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SELECTCPUSCHEDULEPASS
#include "Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// A few microseconds of the cheapest work, which dwarfs the cost of handing it
/// to a thread.
static constexpr int64_t kTaskSize = 1 << 14;
/// The longest loop that a vector may span whole, beside the vector loop.
static constexpr int64_t kMaxPacked = 8;
/// A longer gather or scatter would be more code, and no faster.
static constexpr int64_t kMaxGatherLanes = 16;
/// What a dynamic loop is assumed to run to, in weighing its tail.
static constexpr int64_t kTypicalExtent = 100;
/// The cost of leaving and entering a loop, in vector instructions.
static constexpr double kLoopCost = 3;

namespace {
/// The loops that a vector spans.
struct VectorChoice {
  const DimGroup *major;
  const DimGroup *packed;
  int64_t lanes;
};

class Scheduler {
public:
  Scheduler(linalg::LinalgOp kernel, unsigned vectorBits)
      : kernel(kernel), analysis(kernel),
        // Doubles take two registers, which hides their latency.
        registerLanes(vectorBits / std::min(analysis.getWidestElement(), 32U)) {
  }

  CPUScheduleAttr run();

private:
  VectorChoice chooseVector(ArrayRef<DimGroup> loops) const;
  double estimateCost(const VectorChoice &choice) const;
  std::optional<double> estimateCost(const VectorChoice &choice,
                                     const Access &access) const;

  linalg::LinalgOp kernel;
  AccessAnalysis analysis;
  int64_t registerLanes;
};
} // namespace

/// The instructions that one access takes for one vector, unless it goes lane
/// by lane.
std::optional<double> Scheduler::estimateCost(const VectorChoice &choice,
                                              const Access &access) const {
  int64_t minor = choice.packed ? choice.packed->extent.getStatic() : 1;

  int64_t strides[2] = {0, 0};
  for (auto [loop, stride] :
       llvm::zip_equal(std::array{choice.major, choice.packed}, strides)) {
    if (!loop)
      continue;
    const Stride &step = access.offset.strides[loop->getStepDim()];
    if (!step.sizes.empty() || llvm::any_of(loop->dims, [&](int64_t dim) {
          return access.offset.opaque[dim];
        }))
      return std::nullopt;
    stride = step.factor;
  }
  // What the vector loop does not move is hoisted out of it.
  if (strides[0] == 0)
    return 0;

  LaneOffsets offsets =
      getGridOffsets(choice.lanes, strides[0], minor, strides[1]);
  auto registers = static_cast<double>(minor);
  if (isContiguous(offsets))
    return registers;
  SmallVector<Window> windows = findWindows(offsets, access.isStore);
  if (windows.empty())
    return std::nullopt;
  double cost = 0;
  for (Window window : windows)
    cost +=
        2.0 * llvm::divideCeil(window.length, registerLanes) + registers - 1;
  return cost;
}

/// The instructions that one point of the iteration space takes.
double Scheduler::estimateCost(const VectorChoice &choice) const {
  int64_t minor = choice.packed ? choice.packed->extent.getStatic() : 1;
  auto perVector =
      static_cast<double>(minor * (1 + analysis.getNumArithmeticOps()));
  for (const Access &access : analysis.getAccesses())
    perVector += estimateCost(choice, access)
                     .value_or(choice.lanes * minor * (access.isStore ? 2 : 1));
  int64_t extent = choice.major->extent.getConstant().value_or(kTypicalExtent);
  double perRun = perVector * llvm::divideCeil(extent, choice.lanes);
  return (perRun + kLoopCost) / static_cast<double>(extent * minor);
}

VectorChoice Scheduler::chooseVector(ArrayRef<DimGroup> loops) const {
  // Leaving memory order costs locality, which instructions do not show.
  constexpr double kReorderPenalty = 1.5;
  VectorChoice best{};
  double bestCost = std::numeric_limits<double>::infinity();
  auto consider = [&](const DimGroup &major, const DimGroup *packed) {
    // A second register halves the cost of finding consecutive random words.
    int64_t fullLanes = registerLanes;
    if (!packed && llvm::any_of(analysis.getRandomPositions(),
                                [&](const IndexForm &position) {
                                  return position.strides[major.getStepDim()] ==
                                         1;
                                }))
      fullLanes *= 2;
    int64_t lanes = std::min<int64_t>(
        fullLanes,
        llvm::PowerOf2Ceil(major.extent.getConstant().value_or(fullLanes)));
    VectorChoice choice{&major, packed, lanes};
    if (llvm::any_of(analysis.getAccesses(), [&](const Access &access) {
          return !estimateCost(choice, access);
        }))
      choice.lanes =
          std::min(lanes, packed ? kMaxGatherLanes / 4 : kMaxGatherLanes);
    double cost = estimateCost(choice);
    const DimGroup *innermost = packed ? std::max(&major, packed) : &major;
    if (innermost != &loops.back() || (packed && packed != &major + 1))
      cost *= kReorderPenalty;
    if (cost < bestCost) {
      bestCost = cost;
      best = choice;
    }
  };

  for (const DimGroup &major : llvm::reverse(loops))
    consider(major, nullptr);
  for (const DimGroup &packed : llvm::reverse(loops)) {
    if (packed.extent.getConstant().value_or(kMaxPacked + 1) > kMaxPacked ||
        (isa<ScanKernelOp>(kernel) && !packed.isParallel))
      continue;
    for (const DimGroup &major : llvm::reverse(loops))
      if (&major != &packed)
        consider(major, &packed);
  }
  return best;
}

CPUScheduleAttr Scheduler::run() {
  Builder builder(kernel.getContext());
  SmallVector<DimGroup> loops = orderLoops(kernel, analysis);
  if (loops.empty())
    loops.push_back({{}, 1, true});
  VectorChoice choice = loops.front().dims.empty()
                            ? VectorChoice{&loops.front(), nullptr, 1}
                            : chooseVector(loops);

  SmallVector<Attribute> nest;
  for (const DimGroup &loop : loops)
    if (&loop != choice.major && &loop != choice.packed)
      nest.push_back(builder.getI64ArrayAttr(loop.dims));
  nest.push_back(builder.getI64ArrayAttr(choice.major->dims));
  ArrayAttr packed = builder.getI64ArrayAttr(
      choice.packed ? ArrayRef(choice.packed->dims) : ArrayRef<int64_t>());
  return CPUScheduleAttr::get(kernel.getContext(), builder.getArrayAttr(nest),
                              packed, choice.lanes, false, kTaskSize, 0);
}

/// A kernel that stores at positions from data keeps its loops as they are.
static CPUScheduleAttr scheduleIndexed(Operation *kernel, unsigned vectorBits) {
  Builder builder(kernel->getContext());
  SmallVector<Attribute> loops;
  for (int64_t dim : llvm::seq(kernel->getRegion(0).getNumArguments()))
    loops.push_back(builder.getI64ArrayAttr(dim));
  int64_t lanes = vectorBits / 32;
  auto output = cast<MemRefType>(kernel->getOperands().back().getType());
  if (int64_t width = output.getShape().back(); width > 0)
    lanes = std::min<int64_t>(lanes, llvm::PowerOf2Ceil(width));
  return CPUScheduleAttr::get(kernel->getContext(), builder.getArrayAttr(loops),
                              builder.getI64ArrayAttr({}), lanes, false, kTaskSize, 0);
}

namespace {
struct SelectCPUSchedulePass final
    : tazza::impl::SelectCPUSchedulePassBase<SelectCPUSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    if (vectorBits < 32 || vectorBits > 4096 ||
        !llvm::isPowerOf2_32(vectorBits)) {
      getOperation().emitError("vector-bits must be a power of two from 32 to "
                               "4096, not ")
          << vectorBits.getValue();
      return signalPassFailure();
    }
    for (Operation *kernel : getBufferKernels(getOperation())) {
      auto structured = dyn_cast<linalg::LinalgOp>(kernel);
      kernel->setAttr(kScheduleAttr,
                      structured ? Scheduler(structured, vectorBits).run()
                                 : scheduleIndexed(kernel, vectorBits));
    }
  }
};
} // namespace
