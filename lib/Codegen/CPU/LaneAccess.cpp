//===- LaneAccess.cpp - How a vector's lanes reach memory -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/LaneAccess.h"

#include "Dispatch/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr int64_t kMaxLoadStride = 8;
static constexpr size_t kMaxWindows = 16;
/// Shorter windows than this, on average, are no better than single lanes.
static constexpr size_t kMinLanesPerWindow = 3;

bool tazza::isWorthFetching(Value buffer) {
  constexpr int64_t kMinBytes = 128 << 10;
  SizeBuilder constants;
  Size bytes = constants.mul(constants.product(getBufferShape(buffer)),
                             getElementBytes(buffer));
  return bytes.getConstant().value_or(kMinBytes) >= kMinBytes;
}

LaneOffsets tazza::getGridOffsets(int64_t major, int64_t majorStride,
                                  int64_t minor, int64_t minorStride) {
  LaneOffsets offsets;
  for (int64_t i = 0; i < major; ++i)
    for (int64_t j = 0; j < minor; ++j)
      offsets.push_back(i * majorStride + j * minorStride);
  return offsets;
}

SmallVector<Window> tazza::findWindows(ArrayRef<int64_t> offsets,
                                       bool isStore) {
  LaneOffsets sorted(offsets);
  llvm::sort(sorted);
  int64_t reach = isStore ? 1 : kMaxLoadStride;
  SmallVector<Window> windows;
  for (int64_t offset : sorted) {
    Window *last = windows.empty() ? nullptr : &windows.back();
    if (last && offset < last->begin + last->length + reach)
      last->length = offset - last->begin + 1;
    else
      windows.push_back({offset, 1});
  }
  if (windows.size() >
      std::clamp<size_t>(offsets.size() / kMinLanesPerWindow, 1, kMaxWindows))
    windows.clear();
  return windows;
}

bool tazza::isContiguous(ArrayRef<int64_t> offsets) {
  return llvm::equal(offsets, llvm::seq<int64_t>(offsets.size()));
}

Value tazza::findOutcome(const Access &access) {
  if (!access.isConditional)
    return access.element;
  Operation *load = access.element.getDefiningOp(), *branch = load;
  while (isa<scf::IfOp>(branch->getParentOp()))
    branch = branch->getParentOp();
  // Conditions and indices aside, the load must be all that the branch takes.
  Operation *nest = branch->getParentOp();
  SetVector<Operation *> slice;
  slice.insert(branch);
  for (size_t next = 0; next < slice.size(); ++next) {
    WalkResult found = slice[next]->walk([&](Operation *op) {
      for (Value operand : op->getOperands()) {
        if (operand.getParentBlock()->getParentOp() != nest)
          continue;
        if (!operand.getDefiningOp())
          return WalkResult::interrupt();
        slice.insert(operand.getDefiningOp());
      }
      return op != load && isa<memref::LoadOp, PhiloxOp, PrefixSumOp>(op)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    if (found.wasInterrupted())
      return {};
  }
  Value outcome = branch->getResult(0);
  return outcome.getType() == access.element.getType() ? outcome : Value();
}

bool tazza::isTransposed(const Access &access, unsigned outer, unsigned inner) {
  const Stride &across = access.offset.strides[inner];
  return !access.isStore && findOutcome(access) &&
         access.offset.opaque.none() && access.offset.strides[outer] == 1 &&
         across.estimate() > 1;
}

int64_t tazza::getTransposeWidth(const Access &access, int64_t lanes,
                                 ArrayRef<Size> extents) {
  // A square of more rows would not fit in registers.
  constexpr int64_t kMaxWidth = 16;
  int64_t width = std::min(
      {kMaxWidth, lanes, kCacheLineBytes / getElementBytes(access.buffer)});
  for (Size extent : extents)
    width = std::min<int64_t>(
        width, llvm::bit_floor<uint64_t>(extent.getConstant().value_or(width)));
  return width;
}
