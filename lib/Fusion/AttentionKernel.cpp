//===- AttentionKernel.cpp - Builds the kernel for attention --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/AttentionKernel.h"

#include "Fusion/ElementBuilder.h"
#include "Support/Costs.h"
#include "Support/FunctionEdits.h"

using namespace mlir;
using namespace mlir::tazza;

/// What the masks of one score may cost, in additions. Its products take more.
static constexpr unsigned kMaskBudget = 64;

static ValueRange getAttentionMasks(Operation *op) {
  auto attend = dyn_cast<AttendOp>(op);
  return attend ? attend.getMasks() : cast<AttendGradientOp>(op).getMasks();
}

static ValueRange getUnmaskedOperands(Operation *op) {
  return op->getOperands().drop_back(getAttentionMasks(op).size());
}

/// Whether each element of the op takes at most one of each operand.
static bool isComputedByIndex(Operation *op) {
  return isa_and_present<PointwiseOpInterface, BroadcastOp, ConstantOp, FlipOp,
                         FromSizeOp, GatherOp, IotaOp, PadOp, ReshapeOp,
                         SliceOp, TransposeOp, WindowsOp, tensor::CastOp>(op);
}

SmallVector<Value> tazza::getTensorsReadByAttention(Operation *op) {
  SmallVector<Value> read(getUnmaskedOperands(op));
  // A value is computed once for each frame: a run of pointwise ops, all of
  // which take it at the same indices.
  SetVector<std::pair<Value, size_t>> reached;
  for (Value mask : getAttentionMasks(op))
    reached.insert({mask, 0});
  unsigned cost = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    auto [value, frame] = reached[next];
    Operation *maker = value.getDefiningOp();
    if (!isComputedByIndex(maker) || cost + getCost(maker).time > kMaskBudget) {
      read.push_back(value);
      continue;
    }
    cost += getCost(maker).time;
    if (!isa<PointwiseOpInterface>(maker))
      frame = next + 1;
    for (Value operand : maker->getOperands())
      if (isa<TensorType>(operand.getType()))
        reached.insert({operand, frame});
  }
  return read;
}

namespace {
class MaskBuilder : public ElementBuilder {
public:
  using ElementBuilder::ElementBuilder;

  std::unique_ptr<Block> build(ValueRange masks) {
    YieldMasksOp::create(b, llvm::map_to_vector(masks, [&](Value mask) {
                           return getElement(mask, loopIndices);
                         }));
    eraseDeadOps(*body);
    return std::move(body);
  }
};
} // namespace

template <typename OpTy>
static AttentionKernelOp createAttentionKernel(ImplicitLocOpBuilder &builder,
                                               OpTy op, ValueRange inputs,
                                               ValueRange outputs) {
  return AttentionKernelOp::create(builder, outputs.getTypes(), inputs, outputs,
                                   op.getScaleAttr(), op.getCausalAttr(),
                                   op.getFillAttr());
}

ValueRange tazza::buildAttention(ImplicitLocOpBuilder &builder, Operation *op,
                                 Memory &memory, SizeAnalysis &sizes) {
  builder.setLoc(op->getLoc());
  KernelPlan scores;
  scores.domain = sizes.getShape(op->getOperand(AttentionKernelOp::Q));
  scores.domain.back() =
      sizes.getShape(op->getOperand(AttentionKernelOp::K)).end()[-2];
  std::unique_ptr<Block> body = MaskBuilder(builder, scores, memory, sizes, {})
                                    .build(getAttentionMasks(op));

  auto attend = dyn_cast<AttendOp>(op);
  ValueRange results = op->getResults();
  if (attend && attend.getShift().use_empty() && attend.getFactor().use_empty())
    results = results.take_front();
  SmallVector<Value> inputs = llvm::map_to_vector(
      getUnmaskedOperands(op), [&](Value input) { return memory.get(input); });
  SmallVector<Value> outputs = llvm::map_to_vector(results, [&](Value result) {
    return memory.createEmpty(sizes.getShape(result), getDType(result));
  });
  AttentionKernelOp kernel =
      attend ? createAttentionKernel(builder, attend, inputs, outputs)
             : createAttentionKernel(builder, cast<AttendGradientOp>(op),
                                     inputs, outputs);
  kernel.getRegion().push_back(body.release());
  return kernel.getResults();
}
