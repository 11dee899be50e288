//===- ChooseLayouts.cpp - Permutes ops to the orders planned for them ----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each op is permuted alone, between transposes that keep its meaning. So any
// plan is right, and folding cancels the transposes wherever neighbours agree.

#include "Transforms/LayoutPlan.h"
#include "Transforms/Passes.h"
#include "Transforms/Simplify.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tazza/Dialect/Regions.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Where `axes` come to stand, ascending.
static AxisOrder findInOrder(ArrayRef<int64_t> axes, ArrayRef<int64_t> order) {
  return llvm::filter_to_vector(llvm::seq(std::ssize(order)), [&](int64_t at) {
    return llvm::is_contained(axes, order[at]);
  });
}

static void permuteAttributes(const OpLayout &layout) {
  auto permuteSizes = [&](ArrayRef<int64_t> staticSizes,
                          MutableOperandRange dynamicSizes) {
    Shape sizes =
        selectAxes(getMixedSizes(staticSizes, dynamicSizes.getAsOperandRange()),
                   layout.result);
    dynamicSizes.assign(getDynamicSizes(sizes));
    return getStaticSizes(sizes);
  };
  auto permuteListedShape = [&](auto op) {
    op.setStaticSizes(permuteSizes(op.getStaticSizes(), op.getSizesMutable()));
  };
  llvm::TypeSwitch<Operation *>(layout.op)
      .Case<FlipOp, ReduceOp, ScanOp, WindowsOp>(
          [&](auto op) { op.setAxes(findInOrder(op.getAxes(), layout.input)); })
      .Case<ConcatenateOp, GatherOp>([&](auto op) {
        op.setAxis(invertPermutationVector(layout.input)[op.getAxis()]);
      })
      .Case([&](BroadcastOp op) {
        op.setAxes(findInOrder(op.getAxes(), layout.result));
        permuteListedShape(op);
      })
      .Case([&](ContractOp op) { permuteResultLabels(op, layout.result); })
      .Case([&](PadOp op) {
        op.setStaticLow(permuteSizes(op.getStaticLow(), op.getLowMutable()));
        op.setStaticHigh(permuteSizes(op.getStaticHigh(), op.getHighMutable()));
      })
      .Case([&](ReshapeOp op) { permuteListedShape(op); })
      .Case([&](SliceOp op) {
        op.setStaticOffsets(
            permuteSizes(op.getStaticOffsets(), op.getOffsetsMutable()));
        permuteListedShape(op);
        op.setSteps(applyPermutation(op.getSteps(), layout.result));
      });
}

static void permuteInputs(Composer &c, const OpLayout &layout) {
  Operation *op = layout.op;
  if (std::optional<FlatScatter> scatter = layout.scatter) {
    Value terms = c.transpose(scatter->flatten.getInput(), layout.input);
    return op->setOperand(0, scatter->rebuild(c, terms, layout.result));
  }
  size_t numInputs = keepsAxes(op) ? op->getNumOperands() : 1;
  for (OpOperand &input : op->getOpOperands().take_front(numInputs))
    if (isa<TensorType>(input.get().getType()) && getRank(input.get()) > 0)
      input.set(c.transpose(input.get(), layout.input));
}

static void applyLayout(const OpLayout &layout) {
  Operation *op = layout.op;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Composer c(builder);
  permuteInputs(c, layout);
  permuteAttributes(layout);

  Value result = op->getResult(0);
  auto type = cast<RankedTensorType>(result.getType());
  result.setType(type.clone(applyPermutation(type.getShape(), layout.result)));
  builder.setInsertionPointAfter(op);
  auto restored = TransposeOp::create(builder, type, result,
                                      invertPermutationVector(layout.result));
  result.replaceAllUsesExcept(restored, restored);
}

namespace {
struct ChooseLayoutsPass final
    : tazza::impl::ChooseLayoutsPassBase<ChooseLayoutsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock() || function->hasAttr(kSignatureAttr))
      return;
    std::optional<SizeAnalysis> sizes;
    SmallVector<Operation *> all = listProgramOps(function.front());
    if (llvm::any_of(all, isConvolution)) {
      auto ops = llvm::to_vector(llvm::make_pointer_range(function.front()));
      sizes.emplace(function, SizeAnalysis::Requirements::Assume);
      for (Operation *op : ops)
        if (failed(sizes->visit(op)))
          return signalPassFailure();
    } else if (llvm::none_of(all, llvm::IsaPred<TransposeOp>)) {
      return;
    }

    SmallVector<OpLayout> layouts = planLayouts(all, sizes ? &*sizes : nullptr);
    llvm::for_each(layouts, applyLayout);
    if ((sizes || !layouts.empty()) && failed(simplify(function)))
      signalPassFailure();
  }
};
} // namespace
