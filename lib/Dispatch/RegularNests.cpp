//===- RegularNests.cpp - The nests that schedules take -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/RegularNests.h"

#include "Dispatch/Buffers.h"
#include "Support/HostFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::tazza;

bool tazza::hasPlainIndices(linalg::LinalgOp nest, OpOperand &operand) {
  auto type = dyn_cast<ShapedType>(operand.get().getType());
  AffineMap map = nest.getMatchingIndexingMap(&operand);
  if (!type || isStrided(operand.get()))
    return false;
  llvm::SmallBitVector seen(map.getNumDims());
  for (auto [index, size] :
       llvm::zip_equal(map.getResults(), type.getShape())) {
    auto dim = dyn_cast<AffineDimExpr>(index);
    if (dim ? seen.test(dim.getPosition()) : index != 0 || size != 1)
      return false;
    if (dim)
      seen.set(dim.getPosition());
  }
  return true;
}

/// The loops of more than one step that `output` does not move with.
static llvm::SmallBitVector getMissedLoops(linalg::LinalgOp nest,
                                           OpOperand &output) {
  llvm::SmallBitVector missed =
      getUnusedDimsBitVector(nest.getMatchingIndexingMap(&output));
  if (missed.any())
    for (auto [dim, extent] : llvm::enumerate(nest.getStaticLoopRanges()))
      if (extent == 1)
        missed.reset(dim);
  return missed;
}

bool tazza::spansAllLoops(linalg::LinalgOp nest, OpOperand &output) {
  return hasPlainIndices(nest, output) && getMissedLoops(nest, output).none();
}

static bool isStorageType(Type type) {
  return type.isF32() || type.isF64() ||
         (type.isSignlessInteger() &&
          llvm::is_contained({8U, 16U, 32U, 64U},
                             type.getIntOrFloatBitWidth()));
}

/// Whether `op` could divide by the zeros in a vector's idle lanes. Fusion puts
/// 1 in place of a divisor that would trap.
static bool mayTrapWhenIdle(Operation *op, Operation *nest) {
  using namespace arith;
  if (!isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, FloorDivSIOp, CeilDivSIOp,
           CeilDivUIOp>(op))
    return false;
  Value divisor = op->getOperand(1);
  if (auto guard = divisor.getDefiningOp<SelectOp>();
      guard && matchPattern(guard.getTrueValue(), m_One()))
    return false;
  SetVector<Value> sources;
  sources.insert(divisor);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    if (!nest->isAncestor(source.getParentRegion()->getParentOp()))
      continue;
    Operation *maker = source.getDefiningOp();
    if (!maker || !isa_and_present<ArithDialect>(maker->getDialect()))
      return true;
    sources.insert_range(maker->getOperands());
  }
  return false;
}

static bool isRegularOp(Operation *op, Operation *nest) {
  if (op->hasTrait<OpTrait::IsTerminator>() || isa<memref::PrefetchOp>(op))
    return true;
  if (op->getNumResults() != 1 ||
      !op->getResult(0).getType().isIntOrIndexOrFloat() ||
      mayTrapWhenIdle(op, nest))
    return false;
  if (isa<linalg::IndexOp>(op))
    return op->getParentOp() == nest;
  return isa<scf::IfOp, memref::LoadOp, tensor::ExtractOp>(op) ||
         (isa_and_present<arith::ArithDialect, math::MathDialect, TazzaDialect>(
              op->getDialect()) &&
          op->getNumRegions() == 0);
}

static bool hasRegularOutputs(linalg::LinalgOp nest) {
  if (auto contraction = dyn_cast<ContractKernelOp>(*nest))
    return llvm::all_of(nest.getDpsInitsMutable(), [&](OpOperand &output) {
      llvm::SmallBitVector missed = getMissedLoops(nest, output);
      for (int64_t axis : contraction.getAxes())
        missed.reset(axis);
      return missed.none() && !nest.payloadUsesValueFromOperand(&output);
    });
  bool isScan = isa<ScanKernelOp>(nest);
  llvm::SmallBitVector reduced(nest.getNumLoops());
  if (!isScan)
    for (auto [dim, iterator] : llvm::enumerate(nest.getIteratorTypesArray()))
      reduced[dim] = iterator == utils::IteratorType::reduction;
  if (reduced.any() && countReductions(nest) == 0)
    return false;
  return llvm::all_of(nest.getDpsInitsMutable(), [&](OpOperand &output) {
    if (!nest.payloadUsesValueFromOperand(&output))
      return spansAllLoops(nest, output);
    llvm::SmallBitVector unused =
        getUnusedDimsBitVector(nest.getMatchingIndexingMap(&output));
    return !isScan && getCombiner(nest, output) && (reduced & ~unused).none() &&
           (getMissedLoops(nest, output) & ~reduced).none();
  });
}

bool tazza::hasRegularForm(Operation *nest) {
  if (isa_and_present<SortKernelOp>(nest))
    return true;
  if (!isNest(nest) || nest->getRegion(0)
                           .walk([&](Operation *op) {
                             return isRegularOp(op, nest)
                                        ? WalkResult::advance()
                                        : WalkResult::interrupt();
                           })
                           .wasInterrupted())
    return false;
  auto structured = dyn_cast<linalg::LinalgOp>(nest);
  return !structured ||
         (structured.getNumDpsInits() > 0 &&
          llvm::all_of(nest->getOpOperands(),
                       [&](OpOperand &operand) {
                         return hasPlainIndices(structured, operand);
                       }) &&
          hasRegularOutputs(structured));
}

static linalg::FillOp findStart(OpOperand &output) {
  return isa<TensorType>(output.get().getType())
             ? output.get().getDefiningOp<linalg::FillOp>()
             : findFill(output.get());
}

bool tazza::startsNeutral(linalg::LinalgOp nest, OpOperand &output) {
  Operation *combiner = getCombiner(nest, output);
  linalg::FillOp fill = findStart(output);
  if (!combiner || !fill || !matchPattern(fill.value(), m_Constant()) ||
      fill.value().getType() != getDType(output.get()))
    return false;
  Value start = fill.value();
  if (isa<arith::AddFOp, arith::AddIOp, arith::XOrIOp>(combiner))
    return matchPattern(start, m_AnyZeroFloat()) ||
           matchPattern(start, m_Zero());
  if (isa<arith::MulFOp, arith::MulIOp>(combiner))
    return matchPattern(start, m_OneFloat()) || matchPattern(start, m_One());
  // The others are idempotent.
  return true;
}

static bool hasRegularStarts(Operation *nest, bool mayResume) {
  auto structured = dyn_cast<linalg::LinalgOp>(nest);
  return !structured ||
         llvm::all_of(structured.getDpsInitsMutable(), [&](OpOperand &output) {
           return !structured.payloadUsesValueFromOperand(&output) ||
                  (mayResume && !findStart(output)) ||
                  startsNeutral(structured, output);
         });
}

bool tazza::isRegular(Operation *nest) {
  return hasRegularForm(nest) && hasRegularStarts(nest, /*mayResume=*/false);
}

bool tazza::isRegularOrResumes(Operation *nest) {
  return hasRegularForm(nest) && hasRegularStarts(nest, /*mayResume=*/true);
}

static bool isStrayType(Type type) {
  return isa<ShapedType>(type) && !isa<RankedTensorType>(type);
}

/// Whether an op may stand in a host program on tensors, outside its nests.
static bool isHostOp(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return llvm::equal(loop.getConditionOp().getArgs(),
                       loop.getBeforeArguments());
  if (auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(op))
    return isa<tensor::ExtractSliceOp, tensor::InsertSliceOp>(op) &&
           slice.getStrides().empty() &&
           llvm::all_of(slice.getStaticStrides(),
                        [](int64_t step) { return step > 0; }) &&
           getRank(op->getOperand(0)) == getRank(op->getResult(0));
  return op->getNumRegions() == 0 || isNest(op) || isa<linalg::LinalgOp>(op) ||
         isLoopOrBranch(op);
}

static bool isScalarOp(Operation *op) {
  return isa<tensor::ExtractOp>(op) ||
         (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>) &&
          llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>));
}

LogicalResult tazza::verifyTensorProgram(func::FuncOp function) {
  if (!function->hasAttr(kSignatureAttr) || !function.getBody().hasOneBlock())
    return function.emitOpError("must first go through --tazza-to-linalg");
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes())) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !isStorageType(tensor.getElementType()))
      return function.emitOpError("must take and return ranked tensors of f32, "
                                  "f64 or signless integers, not ")
             << type;
  }
  DenseSet<Operation *> hostOps(llvm::from_range,
                                listHostOps(function.front()));
  WalkResult found = function.front().walk([&](Operation *op) {
    if ((hostOps.contains(op) ? isHostOp(op) : isScalarOp(op)) &&
        llvm::none_of(op->getResultTypes(), isStrayType))
      return WalkResult::advance();
    return WalkResult(
        op->emitOpError("is not something that --tazza-to-linalg makes"));
  });
  return failure(found.wasInterrupted());
}

static LogicalResult verifyBuffer(Operation *user, Value buffer) {
  if (isa<TensorType>(buffer.getType()))
    return user->emitOpError("must first go through --tazza-assign-buffers");
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type)
    return success();
  if (!isStorageType(type.getElementType()))
    return user->emitOpError("needs elements of f32, f64, or a signless "
                             "integer of 8 to 64 bits, not ")
           << type.getElementType();
  if (!llvm::all_of(getBufferShape(buffer), std::mem_fn(&Size::isKnown)))
    return user->emitOpError("needs an allocation or a view that lists the "
                             "dynamic sizes of its ")
           << type;
  // An input that only lends its sizes has strides of 0.
  auto structured = dyn_cast<linalg::LinalgOp>(user);
  bool isAccessed =
      !structured || llvm::any_of(user->getOpOperands(), [&](OpOperand &use) {
        return use.get() == buffer &&
               (structured.isDpsInit(&use) ||
                structured.payloadUsesValueFromOperand(&use));
      });
  auto window = buffer.getDefiningOp<memref::SubViewOp>();
  auto dense = cast<MemRefType>(getDenseBuffer(buffer).getType());
  if (isAccessed &&
      (!dense.getLayout().isIdentity() || dense.getRank() != type.getRank() ||
       (isStrided(buffer) &&
        (!isa<linalg::GenericOp>(user) || !window.getStrides().empty()))))
    return user->emitOpError("needs dense buffers, not ") << type;
  return success();
}

LogicalResult tazza::verifyBufferNest(Operation *nest) {
  WalkResult found = nest->walk([](Operation *op) {
    for (Value operand : op->getOperands())
      if (isa<ShapedType>(operand.getType()) && !isa<memref::PrefetchOp>(op) &&
          failed(verifyBuffer(op, operand)))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  if (found.wasInterrupted())
    return failure();
  if (isNest(nest) && !isa<linalg::GenericOp>(nest) && !hasRegularForm(nest))
    return nest->emitOpError("needs plain indices, outputs that it does not "
                             "read, and a body of scalar arithmetic");
  return success();
}
