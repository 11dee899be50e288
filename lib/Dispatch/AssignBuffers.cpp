//===- AssignBuffers.cpp - Gives each tensor a buffer ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/BlockBuffers.h"
#include "Dispatch/Buffers.h"
#include "Dispatch/Passes.h"
#include "Dispatch/Phases.h"
#include "Dispatch/RegularNests.h"
#include "Support/FunctionEdits.h"
#include "Support/HostFlow.h"
#include "Support/Updates.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_ASSIGNBUFFERSPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Whether control flow needs memory whose size cannot be known ahead of it.
static bool allocatesInside(Operation *op) {
  auto isOfVaryingSize = [&](tensor::EmptyOp empty) {
    return findInvariantSlice(empty.getDynamicSizes(), op)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  };
  return isLoopOrBranch(op) && op->walk(isOfVaryingSize).wasInterrupted();
}

/// The caller's memory is written only after the last op that can fail, or be
/// followed by an allocation. Null if there is none.
static Operation *findLastHazard(Block &body) {
  for (Operation &op : llvm::reverse(body))
    if (belongsToShapes(&op) || decidesSizes(&op) || allocatesInside(&op))
      return &op;
  return nullptr;
}

/// Adds a buffer for each argument, and then for each result.
static SmallVector<Home, 0> addBufferArguments(func::FuncOp function,
                                               TensorBuffers &buffers) {
  Block &body = function.front();
  ImplicitLocOpBuilder &b = buffers.b;
  b.setInsertionPointToStart(&body);
  for (Value old : llvm::to_vector(body.getArguments())) {
    Value buffer = body.addArgument(getBufferType(old), old.getLoc());
    Shape shape = getBufferShape(buffer);
    for (auto [axis, size] : llvm::enumerate(shape))
      if (!size.isKnown())
        size = Size(memref::DimOp::create(b, buffer, axis));
    buffers.add(old, viewBuffer(b, buffer, shape));
  }
  SmallVector<Home, 0> homes;
  Operation *hazard = findLastHazard(body);
  for (auto [number, tensor] : llvm::enumerate(body.back().getOperands())) {
    Value buffer = body.addArgument(getBufferType(tensor), tensor.getLoc());
    std::optional<unsigned> updated = getUpdatedArgument(function, number);
    Value old = updated ? body.getArgument(*updated) : Value();
    homes.emplace_back(old ? buffers.get(old) : buffer, old, tensor)
        .lockedUntil = hazard;
  }
  return homes;
}

static LogicalResult assignBuffers(func::FuncOp function,
                                   SymbolTable &symbols) {
  Block &body = function.front();
  auto isOnTensors = [](Operation *op) {
    return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) ||
           llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
  };
  if (llvm::none_of(body.getArgumentTypes(), llvm::IsaPred<TensorType>) &&
      llvm::none_of(listHostOps(body), isOnTensors))
    return success();
  if (failed(verifyTensorProgram(function)) ||
      failed(verifyUpdates(function, function.getFunctionType())))
    return failure();

  TensorBuffers buffers(function, symbols);
  SmallVector<Home, 0> homes = addBufferArguments(function, buffers);
  if (failed(BlockBuffers(body, buffers, homes).run()))
    return failure();

  SmallVector<Size> sizes;
  for (const Home &home : homes)
    for (auto [axis, size] : llvm::enumerate(buffers.getShape(home.yielded)))
      if (getBufferType(home.yielded).isDynamicDim(axis))
        sizes.push_back(size);
  Operation *end = body.getTerminator();
  buffers.b.setInsertionPoint(end);
  end->setOperands(SizeBuilder(buffers.b).materialize(sizes));
  buffers.eraseOld(body);
  ArrayAttr names = function.getResAttrsAttr();
  function.removeResAttrsAttr();
  updateType(function);
  // A result's names go with its buffer.
  for (size_t i = 0; names && i < homes.size(); ++i)
    function.setArgAttrs(body.getNumArguments() - homes.size() + i,
                         cast<DictionaryAttr>(names[i]));
  return success();
}

namespace {
struct AssignBuffersPass final
    : tazza::impl::AssignBuffersPassBase<AssignBuffersPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(assignBuffers(function, symbols)))
        return signalPassFailure();
  }
};
} // namespace
