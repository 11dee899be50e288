//===- IndexingBatchRules.cpp - Batches of ops that move elements ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Where each row has positions of its own, the rows and the axes that are
// indexed are flattened into one axis. That reshape is a view, and one gather
// or scatter then serves all rows.

#include "Requests/Batching/BatchRules.h"

#include "tazza/Dialect/Term.h"

using namespace mlir;
using namespace mlir::tazza;

static Shape withZeroFirst(Shape sizes) {
  sizes.insert(sizes.begin(), 0);
  return sizes;
}

static SmallVector<int64_t> withUnitStep(ArrayRef<int64_t> steps) {
  SmallVector<int64_t> all{1};
  llvm::append_range(all, steps);
  return all;
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static Value batchBroadcast(const BatchedOp &batch, BroadcastOp op) {
  if (!batch.sharesSizes())
    return {};
  return batch.c.broadcast(batch.get(op.getInput()),
                           withBatchAxis(op.getAxes()),
                           batch.getShape(getListedShape(op)));
}

static Value batchReshape(const BatchedOp &batch, ReshapeOp op) {
  if (!batch.sharesSizes())
    return {};
  return batch.c.reshape(batch.get(op.getInput()),
                         batch.getShape(getListedShape(op)));
}

static Value batchTranspose(const BatchedOp &batch, TransposeOp op) {
  return batch.c.transpose(batch.get(op.getInput()),
                           withBatchAxis(op.getPermutation()));
}

static Value batchPad(const BatchedOp &batch, PadOp op) {
  if (!batch.sharesSizes())
    return {};
  Composer &c = batch.c;
  Shape low = withZeroFirst(getMixedSizes(op.getStaticLow(), op.getLow()));
  Shape high = withZeroFirst(getMixedSizes(op.getStaticHigh(), op.getHigh()));
  Value input = batch.get(op.getInput()), values = batch.find(op.getValue());
  if (!values)
    return c.create<PadOp>(input, op.getValue(), op.getLow(), op.getHigh(),
                           getStaticSizes(low), getStaticSizes(high));
  Value yes = c.scalar(1, c.getBuilder().getI1Type());
  Value isInside = c.padWithZeros(c.broadcastLike(yes, {}, input), low, high);
  Value padded = c.padWithZeros(input, low, high);
  return c.where(isInside, padded, c.broadcastLike(values, 0, padded));
}

//===----------------------------------------------------------------------===//
// Gathers and scatters
//===----------------------------------------------------------------------===//

/// Turns a batch of `indices` into positions along the axis that flattens
/// `lines`, the first of which is the batch's, and one of `extent` after them.
/// The result has the axes of `lines`, and then those of a row of `indices`.
static Value flattenIndices(Composer &c, Value indices, ArrayRef<Size> lines,
                            Size extent) {
  Shape shape(lines);
  llvm::append_range(shape, llvm::drop_begin(c.getShape(indices)));
  SmallVector<int64_t> own{0};
  llvm::append_range(own, llvm::seq(std::ssize(lines), std::ssize(shape)));

  Term last(c, c.fromSize(c.sub(extent, 1)));
  Term clamped = maximum(Term::apply<MinimumOp>(Term(c, indices), last), 0);
  Term starts = Term(c, c.iota(lines)) * Term(c, c.fromSize(extent));
  Value spread = c.broadcast(starts, getOtherAxes(getRank(starts), {}), shape);
  return c.apply<AddOp>(spread, c.broadcast(clamped, own, shape));
}

/// A gather by a batch of `indices`. `axis` is that of a row.
static Value gatherForRows(Composer &c, Value input, bool isBatch,
                           Value indices, int64_t axis) {
  if (!isBatch)
    return moveAxis(c, c.create<GatherOp>(input, indices, axis), axis, 0);
  Shape shape = c.getShape(input);
  ArrayRef<Size> lines = ArrayRef(shape).take_front(axis + 1);
  Size extent = shape[axis + 1];
  Shape flat{c.mul(c.product(lines), extent)};
  llvm::append_range(flat, ArrayRef(shape).drop_front(axis + 2));
  Value positions = flattenIndices(c, indices, lines, extent);
  return c.create<GatherOp>(c.reshape(input, flat), positions, 0);
}

static Value batchGather(const BatchedOp &batch, GatherOp op) {
  auto axis = static_cast<int64_t>(op.getAxis());
  Value input = batch.find(op.getInput());
  if (Value indices = batch.find(op.getIndices()))
    return gatherForRows(batch.c, input ? input : op.getInput(), bool(input),
                         indices, axis);
  return batch.c.create<GatherOp>(input, op.getIndices(), axis + 1);
}

namespace {
/// A batch of scatters along an axis of `extent`, as one of three axes.
struct MergedScatter {
  MergedScatter(const BatchedOp &batch, Value rowUpdates, Value rowIndices,
                Size extent);

  Value updates, indices;
  /// The shape of its result, and that as a batch.
  Shape flat, restored;
};
} // namespace

MergedScatter::MergedScatter(const BatchedOp &batch, Value rowUpdates,
                             Value rowIndices, Size extent)
    : updates(batch.get(rowUpdates)), indices(rowIndices) {
  Composer &c = batch.c;
  Shape shape = c.getShape(updates);
  Size lines = c.mul(shape[0], shape[1]), count = shape[2], width = shape[3];
  restored = {shape[0], shape[1], extent, width};
  Value own = batch.find(rowIndices);
  if (!own) {
    flat = {lines, extent, width};
    updates = c.reshape(updates, {lines, count, width});
    return;
  }
  flat = {1, c.mul(lines, extent), width};
  Size total = c.mul(lines, count);
  updates = c.reshape(updates, {1, total, width});
  indices = c.reshape(
      flattenIndices(c, own, ArrayRef(shape).take_front(2), extent), total);
}

static Value batchScatter(const BatchedOp &batch, ScatterOp op) {
  Composer &c = batch.c;
  MergedScatter merged(batch, op.getUpdates(), op.getIndices(),
                       batch.getRowShape(op.getInput())[1]);
  Value input = c.reshape(batch.get(op.getInput()), merged.flat);
  return c.reshape(c.create<ScatterOp>(merged.updates, merged.indices, input,
                                       op.getCombiner()),
                   merged.restored);
}

static Value batchScatterAdd(const BatchedOp &batch, ScatterAddOp op) {
  if (!batch.sharesSizes())
    return {};
  Composer &c = batch.c;
  MergedScatter merged(batch, op.getTerms(), op.getIndices(), op.getSize());
  return c.reshape(c.create<ScatterAddOp>(merged.updates, merged.indices,
                                          c.materialize(merged.flat[1])),
                   merged.restored);
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

namespace {
/// What a slice takes of one axis. Where offsets vary, the op's checks stand
/// ahead of it by now.
struct SlicedAxis {
  bool isWhole() const { return offset.is(0) && step == 1 && length == extent; }

  int64_t axis;
  Size extent, offset, length;
  int64_t step;
  /// The batch of `offset`, unless all rows share it.
  Value offsets;
};
} // namespace

template <typename OpTy>
static SmallVector<SlicedAxis> getSlicedAxes(const BatchedOp &batch, OpTy op,
                                             ArrayRef<Size> lengths) {
  SmallVector<SlicedAxis> axes;
  Shape extents = batch.getRowShape(op.getInput());
  Shape offsets = getMixedSizes(op.getStaticOffsets(), op.getOffsets());
  for (auto [axis, extent, offset, length, step] :
       llvm::enumerate(extents, offsets, lengths, op.getSteps()))
    axes.push_back({static_cast<int64_t>(axis), extent, offset, length, step,
                    batch.find(offset.getValue())});
  return axes;
}

static Value getOffsets(const Batch &batch, const SlicedAxis &a) {
  return a.offsets ? a.offsets : batch.repeat(batch.c.fromSize(a.offset));
}

/// A matrix with the indices that each row takes.
static Value listIndices(const Batch &batch, const SlicedAxis &a) {
  Composer &c = batch.c;
  Shape shape = batch.getShape(a.length);
  if (a.length.is(1))
    return c.reshape(getOffsets(batch, a), shape);
  Term distances(c, c.iota(a.length));
  if (a.step > 1)
    distances = distances * Term(c, c.fromSize(a.step));
  Value starts = c.broadcast(getOffsets(batch, a), 0, shape);
  return c.apply<AddOp>(starts, c.broadcast(distances, 1, shape));
}

/// Slices the chosen ones of `axes`, and takes the others whole.
static Value sliceSome(Composer &c, Value x, bool isBatch,
                       ArrayRef<SlicedAxis> axes,
                       function_ref<bool(const SlicedAxis &)> isChosen) {
  if (llvm::none_of(axes, isChosen))
    return x;
  Shape sizes = c.getShape(x), offsets(sizes.size(), 0);
  SmallVector<int64_t> steps(sizes.size(), 1);
  for (const SlicedAxis &a : llvm::make_filter_range(axes, isChosen)) {
    int64_t axis = isBatch ? a.axis + 1 : a.axis;
    offsets[axis] = a.offset;
    sizes[axis] = a.length;
    steps[axis] = a.step;
  }
  return c.slice(x, offsets, sizes, steps);
}

static Value batchSlice(const BatchedOp &batch, SliceOp op) {
  if (!batch.shares(op.getSizes()))
    return {};
  Composer &c = batch.c;
  SmallVector<SlicedAxis> axes = getSlicedAxes(batch, op, getListedShape(op));
  Value x = batch.find(op.getInput());
  bool isBatch = bool(x);
  if (!isBatch)
    x = op.getInput();

  // The gradient costs as much as what the first op takes of the input, so a
  // slice that may keep most of it comes after the gathers.
  const SlicedAxis *first =
      llvm::find_if(axes, [](const SlicedAxis &a) { return a.offsets; });
  auto isEarly = [&](const SlicedAxis &a) {
    return first == axes.end() || (a.axis < first->axis &&
                                   (a.length.is(1) || !a.offset.getConstant()));
  };
  x = sliceSome(c, x, isBatch, axes, isEarly);
  for (const SlicedAxis &a : axes)
    if (a.offsets)
      x = gatherForRows(c, x, std::exchange(isBatch, true),
                        listIndices(batch, a), a.axis);
  return sliceSome(c, x, isBatch, axes, [&](const SlicedAxis &a) {
    return !a.offsets && !isEarly(a) && !a.isWhole();
  });
}

/// Compares every position with the one index that each of `axes` takes.
static Value updateByChoice(const Batch &batch, Value update, Value input,
                            ArrayRef<SlicedAxis> axes) {
  Composer &c = batch.c;
  Shape shape = c.getShape(input);
  SmallVector<int64_t> indexed;
  Value isHit;
  for (const SlicedAxis &a : axes) {
    indexed.push_back(a.axis + 1);
    Value wanted = c.broadcast(getOffsets(batch, a), 0, shape);
    Value matches = c.compare(Predicate::EQ, wanted,
                              c.broadcast(c.iota(a.extent), a.axis + 1, shape));
    isHit = isHit ? c.apply<BitwiseAndOp>(isHit, matches) : matches;
  }
  SmallVector<int64_t> kept = getOtherAxes(std::ssize(shape), indexed);
  update = c.reshape(update, selectAxes(shape, kept));
  return c.where(isHit, c.broadcast(update, kept, shape), input);
}

/// `axes` are the first of a row. The others are taken whole.
static Value updateByScatter(const Batch &batch, Value update, Value input,
                             ArrayRef<SlicedAxis> axes) {
  Composer &c = batch.c;
  Shape shape = c.getShape(input), grid = c.getShape(update);
  grid.truncate(axes.size() + 1);
  Term positions(c, c.broadcast(c.iota(batch.size), 0, grid));
  for (const SlicedAxis &a : axes) {
    Term own(c, c.broadcast(listIndices(batch, a), {0, a.axis + 1}, grid));
    positions = positions * Term(c, c.fromSize(a.extent)) + own;
  }
  Size count = c.product(grid);
  Size total = c.product(ArrayRef(shape).take_front(grid.size()));
  Size width = c.product(ArrayRef(shape).drop_front(grid.size()));
  update = c.reshape(update, {1, count, width});
  input = c.reshape(input, {1, total, width});
  return c.reshape(
      c.create<ScatterOp>(update, c.reshape(positions, count), input), shape);
}

static Value batchUpdateSlice(const BatchedOp &batch, UpdateSliceOp op) {
  Value update = batch.get(op.getUpdate()), input = batch.get(op.getInput());
  if (batch.sharesSizes()) {
    Shape offsets =
        withZeroFirst(getMixedSizes(op.getStaticOffsets(), op.getOffsets()));
    return batch.c.create<UpdateSliceOp>(update, input, op.getOffsets(),
                                         getStaticSizes(offsets),
                                         withUnitStep(op.getSteps()));
  }
  SmallVector<SlicedAxis> axes =
      getSlicedAxes(batch, op, batch.getRowShape(op.getUpdate()));
  SmallVector<SlicedAxis> cut = llvm::filter_to_vector(
      axes, [](const SlicedAxis &a) { return !a.isWhole(); });
  // An input that is not in memory has to be written whole in any case, and a
  // choice fuses with what reads it.
  if (input.getDefiningOp<BroadcastOp>() &&
      llvm::all_of(cut, [](const SlicedAxis &a) { return a.length.is(1); }))
    return updateByChoice(batch, update, input, cut);
  return updateByScatter(batch, update, input,
                         ArrayRef(axes).take_front(cut.back().axis + 1));
}

void tazza::attachIndexingBatchRules(MLIRContext &context) {
  attachBatchRule<batchBroadcast>(context);
  attachBatchRule<batchReshape>(context);
  attachBatchRule<batchTranspose>(context);
  attachBatchRule<batchPad>(context);
  attachBatchRule<batchGather>(context);
  attachBatchRule<batchScatter>(context);
  attachBatchRule<batchScatterAdd>(context);
  attachBatchRule<batchSlice>(context);
  attachBatchRule<batchUpdateSlice>(context);
}
