//===- RowGroups.cpp - Kernels that can share a launch --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Schedule/RowGroups.h"

#include "Codegen/Analysis/LoopOrder.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tazza::simt {

/// These bound a launch's registers, shared memory and compile time.
static constexpr size_t kMaxMembers = 12;
static constexpr size_t kMaxOutputs = 24;

static bool runsInOrder(linalg::GenericOp kernel) {
  SmallVector<int64_t> dims;
  for (const DimGroup &loop : orderLoops(kernel, AccessAnalysis(kernel)))
    llvm::append_range(dims, loop.dims);
  return llvm::is_sorted(dims);
}

namespace {
class GroupBuilder {
public:
  /// Starts from a reduction over trailing dimensions, if `kernel` is one.
  bool start(linalg::GenericOp kernel);
  bool add(linalg::GenericOp kernel);

  RowGroup group;

private:
  bool readsOwnRow(linalg::GenericOp kernel, ArrayRef<unsigned> dims) const;

  /// The sizes, other than 1, of the rows and then along them.
  Shape shape;
  size_t numRowDims = 0;
  /// What the group writes, and whether that is a whole row or one element.
  DenseMap<Value, bool> isWholeRow;
};
} // namespace

bool GroupBuilder::start(linalg::GenericOp kernel) {
  Shape extents = getExtents(kernel);
  SmallVector<utils::IteratorType> iterators = kernel.getIteratorTypesArray();
  for (unsigned dim : getLongDims(extents)) {
    shape.push_back(extents[dim]);
    numRowDims += iterators[dim] == utils::IteratorType::parallel;
  }
  Size length = SizeBuilder().product(ArrayRef(shape).drop_front(numRowDims));
  return numRowDims < shape.size() &&
         length.getConstant().value_or(0) <= kMaxGroupedRow && add(kernel);
}

bool GroupBuilder::readsOwnRow(linalg::GenericOp kernel,
                               ArrayRef<unsigned> dims) const {
  for (OpOperand *input : kernel.getDpsInputOperands()) {
    auto written = isWholeRow.find(getViewedBuffer(input->get()));
    if (written == isWholeRow.end())
      continue;
    SmallVector<unsigned> read;
    for (AffineExpr index : kernel.getMatchingIndexingMap(input).getResults())
      if (auto dim = dyn_cast<AffineDimExpr>(index);
          dim && llvm::is_contained(dims, dim.getPosition()))
        read.push_back(dim.getPosition());
    size_t count = written->second ? shape.size() : numRowDims;
    if (count > dims.size() || dims.take_front(count) != ArrayRef(read))
      return false;
  }
  return !kernel
              .walk([&](memref::LoadOp load) {
                return isWholeRow.contains(getViewedBuffer(load.getMemRef()))
                           ? WalkResult::interrupt()
                           : WalkResult::advance();
              })
              .wasInterrupted();
}

bool GroupBuilder::add(linalg::GenericOp kernel) {
  Shape extents = getExtents(kernel);
  SmallVector<unsigned> dims = getLongDims(extents);
  bool isReduction = countReductions(kernel) > 0;
  bool spansRows = dims.size() == shape.size();
  if (group.members.size() == kMaxMembers ||
      isWholeRow.size() + kernel.getOutputs().size() > kMaxOutputs ||
      (!spansRows && (dims.size() != numRowDims || isReduction)))
    return false;
  SmallVector<utils::IteratorType> iterators = kernel.getIteratorTypesArray();
  for (auto [place, dim] : llvm::enumerate(dims)) {
    bool isReduced = iterators[dim] == utils::IteratorType::reduction;
    if (extents[dim] != shape[place] ||
        isReduced != (isReduction && place >= numRowDims))
      return false;
  }
  if (!readsOwnRow(kernel, dims) || !runsInOrder(kernel))
    return false;

  for (OpOperand &output : kernel.getDpsInitsMutable())
    isWholeRow[getViewedBuffer(output.get())] =
        spansRows && !getCombiner(kernel, output);
  group.members.push_back(
      {kernel, spansRows ? dims[numRowDims] : kernel.getNumLoops()});
  return true;
}

SmallVector<RowGroup> findRowGroups(KernelOp function) {
  SmallVector<RowGroup> groups;
  std::optional<GroupBuilder> open;
  auto close = [&] {
    if (open && open->group.members.size() > 1)
      groups.push_back(open->group);
    open.reset();
  };
  for (Operation *op : getBufferNests(function)) {
    auto nest = dyn_cast<linalg::GenericOp>(op);
    if (open && nest && open->add(nest))
      continue;
    close();
    if (!nest || !open.emplace().start(nest))
      open.reset();
  }
  close();
  return groups;
}

} // namespace mlir::tazza::simt
