//===- Patches.cpp - Derivatives that are zero but for a part -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Patches.h"

#include "Requests/Activity.h"
#include "Requests/Masks.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr int64_t kGuessedSize = 64;
/// A part is small if the whole is so many times larger.
static constexpr int64_t kSmallPartRatio = 8;
/// A smaller tensor is added whole in less time than an update takes.
static constexpr int64_t kMinPatchedElements = 256;
/// Bounds the search through sums and views.
static constexpr int64_t kMaxPatchDepth = 12;

static bool hasStaticShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).hasStaticShape();
}

int64_t tazza::guessNumElements(Value tensor) {
  Size count = 1;
  for (int64_t size : cast<ShapedType>(tensor.getType()).getShape())
    count = SizeBuilder().mul(count,
                              ShapedType::isStatic(size) ? size : kGuessedSize);
  return count.getStatic();
}

static bool seemsSmallPart(Value part, Value whole) {
  return guessNumElements(part) <= guessNumElements(whole) / kSmallPartRatio;
}

bool tazza::mayBeSmallPart(Value part, Value whole) {
  return !hasStaticShape(part) || !hasStaticShape(whole) ||
         seemsSmallPart(part, whole);
}

bool tazza::mayMoveWithData(SliceOp op) {
  // In a batch, any size may be a row's own, even if it is read from a shape.
  bool isBatched = op->getParentOfType<VmapOp>() != nullptr;
  SetVector<Value> reached(llvm::from_range, op.getOffsets());
  if (isBatched)
    reached.insert_range(op.getSizes());
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    Operation *source = value.getDefiningOp();
    if (isa<TensorType>(value.getType())) {
      if (!isBatched || !source || hasStaticShape(value))
        continue;
    } else if (!source || isa<ToSizeOp>(source)) {
      return true;
    }
    reached.insert_range(getUsedValues(source));
  }
  return false;
}

Value tazza::readSameSlice(Composer &c, UpdateSliceOp op, Value input) {
  return c.slice(input, getMixedSizes(op.getStaticOffsets(), op.getOffsets()),
                 c.getShape(op.getUpdate()), op.getSteps());
}

/// Whether a derivative is made only of patches. Those that could be fused
/// count if `isEager`.
static bool isPatchwork(Value derivative, bool isEager,
                        int64_t depth = kMaxPatchDepth) {
  Operation *source = Masked::split(derivative).value.getDefiningOp();
  if (!source || depth == 0)
    return false;
  return llvm::TypeSwitch<Operation *, bool>(source)
      .Case<AddOp, CastOp, ReshapeOp, TransposeOp>([&](Operation *op) {
        return llvm::all_of(op->getOperands(), [&](Value operand) {
          return operand.getType().isIndex() ||
                 isPatchwork(operand, isEager, depth - 1);
        });
      })
      .Case([&](UpdateSliceOp op) { return isAllZeros(op.getInput()); })
      .Case([&](PadOp op) {
        return isEager && isAllZeros(op.getValue()) &&
               seemsSmallPart(op.getInput(), op) &&
               (!hasStaticShape(op) ||
                guessNumElements(op) >= kMinPatchedElements);
      })
      .Case([&](ScatterAddOp op) {
        // Many terms for each total are better summed in float64 first.
        int64_t count = op.getIndices().getType().getDimSize(0);
        std::optional<int64_t> size = Size(op.getSize()).getConstant();
        return isEager && (ShapedType::isDynamic(count) || !size ||
                           count <= *size / kSmallPartRatio);
      })
      .Default(false);
}

/// Adds what `patchwork.mask` chooses of a value that `isPatchwork`.
static Value applyPatches(Composer &c, Value total, Masked patchwork) {
  Masked inner = Masked::split(patchwork.value);
  Value mask = inner.mask ? inner.mask : patchwork.mask;
  if (inner.mask && patchwork.mask)
    mask = c.apply<BitwiseAndOp>(inner.mask, patchwork.mask);
  // What to add to the elements of `total` that `read` picks.
  auto choose = [&](Value patch, function_ref<Value(Value)> read) {
    return Masked{mask ? read(mask) : mask, c.cast(patch, getDType(total))}
        .join(c);
  };
  return llvm::TypeSwitch<Operation *, Value>(inner.value.getDefiningOp())
      .Case([&](AddOp op) {
        return applyPatches(c,
                            applyPatches(c, total, {mask, op->getOperand(0)}),
                            {mask, op->getOperand(1)});
      })
      .Case([&](CastOp op) {
        return applyPatches(c, total, {mask, op->getOperand(0)});
      })
      .Case([&](ReshapeOp op) {
        Shape shape = c.getShape(op.getInput());
        Masked viewed{mask ? c.reshape(mask, shape) : mask, op.getInput()};
        Value sum = applyPatches(c, c.reshape(total, shape), viewed);
        return c.reshape(sum, getListedShape(op));
      })
      .Case([&](TransposeOp op) {
        auto back = invertPermutationVector(op.getPermutation());
        Masked viewed{mask ? c.transpose(mask, back) : mask, op.getInput()};
        Value sum = applyPatches(c, c.transpose(total, back), viewed);
        return c.transpose(sum, op.getPermutation());
      })
      .Case([&](UpdateSliceOp op) {
        auto read = [&](Value whole) { return readSameSlice(c, op, whole); };
        Value patch = choose(op.getUpdate(), read);
        return updateSameSlice(c, op, c.apply<AddOp>(read(total), patch),
                               total);
      })
      .Case([&](PadOp op) {
        auto read = [&](Value whole) {
          return c.slice(whole, getMixedSizes(op.getStaticLow(), op.getLow()),
                         c.getShape(op.getInput()));
        };
        Value patch = choose(op.getInput(), read);
        return c.create<UpdateSliceOp>(c.apply<AddOp>(read(total), patch),
                                       total, op.getLow(), op.getStaticLow(),
                                       SmallVector<int64_t>(getRank(op), 1));
      })
      .Case([&](ScatterAddOp op) {
        Value terms = choose(op.getTerms(), [&](Value whole) {
          return c.create<GatherOp>(whole, op.getIndices(), 1);
        });
        return c.create<ScatterOp>(terms, op.getIndices(), total,
                                   Combiner::Sum);
      })
      .DefaultUnreachable("is no patchwork");
}

Value tazza::addWithPatches(Composer &c, Value lhs, Value rhs,
                            bool isRepeated) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  // What is updated in place anyway has no neighbours to fuse with.
  bool isEager = isRepeated || lhs.getDefiningOp<UpdateSliceOp>() ||
                 rhs.getDefiningOp<UpdateSliceOp>();
  bool isLeftPatchy = isPatchwork(lhs, isEager);
  bool isRightPatchy = isPatchwork(rhs, isEager);
  // Two patchworks stay one, for the sake of the total that they will join.
  if (isLeftPatchy && isRightPatchy && isRepeated)
    return addDerivatives(c, lhs, rhs);
  // A mask on both sides says where the sum is 0, which is worth more.
  if (!isRepeated && Masked::split(lhs).mask && Masked::split(rhs).mask)
    return addDerivatives(c, lhs, rhs);
  if (isRightPatchy)
    return applyPatches(c, lhs, {Value(), rhs});
  if (isLeftPatchy)
    return applyPatches(c, rhs, {Value(), lhs});
  return addDerivatives(c, lhs, rhs);
}
