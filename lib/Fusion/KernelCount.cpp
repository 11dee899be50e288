//===- KernelCount.cpp - Counts passes over data --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/KernelCount.h"

#include "mlir/IR/Matchers.h"
#include "tazza/Dialect/Ops.h"

#include <map>
#include <set>

using namespace mlir;
using namespace mlir::tazza;

static int64_t countLongAxes(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return std::ssize(shape) - llvm::count(shape, 1);
}

void KernelCounter::visit(Operation *op) {
  if (op->getNumResults() != 1 || !isa<TensorType>(op->getResultTypes()[0]))
    return;
  Value result = op->getResult(0);
  SplatElementsAttr splat;
  bool repeats = matchPattern(op, m_Constant(&splat)) || isa<WindowsOp>(op) ||
                 (isa<BroadcastOp>(op) &&
                  countLongAxes(result) > countLongAxes(op->getOperand(0)));
  if (!repeats &&
      (isa<ConstantOp, ContractOp, IotaOp, RandomBitsOp, ReduceOp>(op) ||
       llvm::any_of(op->getOperands(),
                    [&](Value operand) { return data.contains(operand); })))
    data.insert(result);
}

void KernelCounter::addStored(Value tensor) { data.insert(tensor); }

int64_t KernelCounter::count() const {
  // The sizes of a shape other than 1, sorted. Dynamic ones get a number each.
  using SizeSet = SmallVector<int64_t>;
  DenseMap<Value, int64_t> numbers;
  auto getSet = [&](const Shape &shape) {
    SizeSet set;
    for (Size size : shape) {
      size = sizes.resolve(size);
      if (Value value = size.getValue())
        set.push_back(
            ~numbers.try_emplace(value, numbers.size()).first->second);
      else if (!size.is(1))
        set.push_back(size.getStatic());
    }
    llvm::sort(set);
    return set;
  };
  std::set<SizeSet> fullSizes;
  for (Value tensor : data)
    fullSizes.insert(getSet(sizes.getShape(tensor)));
  std::map<SizeSet, int64_t> nests;
  for (const Shape &domain : domains)
    ++nests[getSet(domain)];

  int64_t total = numSure;
  for (const auto &[set, numNests] : nests)
    if (llvm::none_of(fullSizes, [&](const SizeSet &full) {
          return full.size() > set.size() && llvm::includes(full, set);
        }))
      total += numNests;
  return total;
}
