//===- AccessAnalysis.cpp - How a kernel walks through memory -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Analysis/AccessAnalysis.h"

#include "Dispatch/Buffers.h"
#include "Support/Costs.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

Stride Stride::operator*(Size size) const {
  Stride product = *this;
  if (size.getConstant())
    product.factor = SizeBuilder().mul(factor, size).getStatic();
  else
    product.sizes.push_back(size.getValue());
  return product.isZero() ? Stride() : product;
}

bool Stride::hasSizesOf(const Stride &other) const {
  return std::is_permutation(sizes.begin(), sizes.end(), other.sizes.begin(),
                             other.sizes.end());
}

double Stride::estimate() const {
  constexpr double kTypicalSize = 64;
  return std::abs(static_cast<double>(factor)) *
         std::pow(kTypicalSize, sizes.size());
}

static IndexForm scale(IndexForm form, Size size) {
  for (Stride &stride : form.strides)
    stride = stride * size;
  return form;
}

static bool isInvariant(const IndexForm &form) {
  return llvm::none_of(llvm::seq<unsigned>(form.strides.size()),
                       [&](unsigned dim) { return form.dependsOn(dim); });
}

AccessAnalysis::AccessAnalysis(linalg::LinalgOp kernel)
    : extents(tazza::getExtents(kernel)) {
  invariant.strides.resize(extents.size());
  invariant.opaque.resize(extents.size());

  auto analyzeOperand = [&](OpOperand &operand) {
    bool isStore = kernel.isDpsInit(&operand);
    if (!isStore && !kernel.payloadUsesValueFromOperand(&operand))
      return;
    SmallVector<IndexForm> indices;
    for (AffineExpr index :
         kernel.getMatchingIndexingMap(&operand).getResults()) {
      indices.push_back(invariant);
      if (auto dim = dyn_cast<AffineDimExpr>(index))
        indices.back().strides[dim.getPosition()] = 1;
    }
    Value element = current = kernel.getMatchingBlockArgument(&operand);
    accesses.push_back(
        {operand.get(), getOffset(operand.get(), indices), element, isStore});
    define(element, obscure(accesses.back().offset));
  };
  for (OpOperand &operand : kernel.getDpsInitsMutable())
    analyzeOperand(operand);
  for (OpOperand *operand : kernel.getDpsInputOperands())
    analyzeOperand(*operand);

  kernel.getBlock()->walk([&](Operation *op) {
    if (op->getNumResults() == 0)
      return;
    current = op->getResult(0);
    IndexForm form = analyze(op);
    for (Value result : op->getResults())
      define(result, form);
  });
}

void AccessAnalysis::define(Value value, const IndexForm &form) {
  forms[value] = form;
  if (value.getType().isIntOrFloat() && !isInvariant(form))
    widestElement =
        std::max(widestElement, value.getType().getIntOrFloatBitWidth());
}

IndexForm AccessAnalysis::getForm(Value value) const {
  return forms.lookup_or(value, invariant);
}

IndexForm AccessAnalysis::getOffset(Value buffer, ArrayRef<IndexForm> indices) {
  IndexForm offset = invariant;
  for (auto [index, size] :
       llvm::zip_equal(indices, getBufferShape(getDenseBuffer(buffer))))
    offset = add(scale(offset, size), index);
  return offset;
}

IndexForm AccessAnalysis::add(const IndexForm &lhs, const IndexForm &rhs) {
  IndexForm sum = lhs;
  sum.opaque |= rhs.opaque;
  for (auto [stride, other] : llvm::zip_equal(sum.strides, rhs.strides)) {
    if (stride.isZero())
      stride = other;
    else if (!other.isZero())
      return obscure({lhs, rhs});
  }
  return sum;
}

IndexForm AccessAnalysis::obscure(ArrayRef<IndexForm> operands) {
  IndexForm result = invariant;
  for (const IndexForm &operand : operands) {
    if (!llvm::all_of(operand.strides, std::mem_fn(&Stride::isZero)))
      observed.emplace_back(current, operand);
    for (unsigned dim : llvm::seq<unsigned>(extents.size()))
      if (operand.dependsOn(dim))
        result.opaque.set(dim);
  }
  return result;
}

IndexForm AccessAnalysis::analyze(Operation *op) {
  if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    IndexForm form = invariant;
    form.strides[index.getDim()] = 1;
    return form;
  }
  auto getForms = [&](ValueRange values) {
    return llvm::map_to_vector<4>(values,
                                  [&](Value value) { return getForm(value); });
  };
  if (auto load = dyn_cast<memref::LoadOp>(op)) {
    accesses.push_back(
        {load.getMemRef(),
         getOffset(load.getMemRef(), getForms(load.getIndices())), load,
         /*isStore=*/false,
         /*isConditional=*/isa<scf::IfOp>(op->getParentOp())});
    return obscure(accesses.back().offset);
  }
  if (auto ifOp = dyn_cast<scf::IfOp>(op))
    return obscure({getForm(ifOp.getCondition()),
                    getForm(ifOp.thenYield().getOperand(0)),
                    getForm(ifOp.elseYield().getOperand(0))});

  SmallVector<IndexForm, 4> operands = getForms(op->getOperands());
  if (op->getResult(0).getType().isIndex()) {
    if (isa<arith::AddIOp>(op))
      return add(operands[0], operands[1]);
    if (isa<arith::SubIOp>(op))
      return add(operands[0], scale(operands[1], -1));
    if (isa<arith::MulIOp>(op))
      for (unsigned side : {0, 1})
        if (isInvariant(operands[side]))
          return scale(operands[1 - side], op->getOperand(side));
  }
  if (isa<PhiloxOp>(op))
    randomPositions.push_back(operands.back());
  IndexForm result = obscure(operands);
  if (!isInvariant(result))
    arithmeticCost += getCost(op).time;
  return result;
}

bool AccessAnalysis::canCollapse(unsigned outer, unsigned inner) const {
  return llvm::all_of(
      llvm::make_second_range(observed), [&](const IndexForm &form) {
        return form.strides[outer] == form.strides[inner] * extents[inner];
      });
}

SmallVector<IndexForm>
AccessAnalysis::getObserved(const SetVector<Value> &values) const {
  SmallVector<IndexForm> forms;
  for (const auto &[value, form] : observed)
    if (values.contains(value))
      forms.push_back(form);
  return forms;
}
