//===- BodyLowering.h - Lowers the ops that need the frame ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_BODYLOWERING_H
#define TAZZA_CODEGEN_HOST_BODYLOWERING_H

#include "Codegen/Host/CodeBuilder.h"
#include "Codegen/Host/ConstantPool.h"
#include "Codegen/Host/DeviceCode.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tazza/Dialect/Ops.h"
#include "tazza/abi.h"

namespace mlir::tazza {

/// The code of a function that a host program calls: a kernel, or the size of
/// its scratch. It takes the frame, one word, and the function's arguments.
///
/// On a CPU the word is the tazza_poll to make ahead of the first write, and a
/// kernel returns nothing. On a GPU it is the number of the kernel's first
/// launch in the module's table, and a kernel returns a status.
struct Callee {
  LLVM::LLVMFuncOp code;
  int64_t firstLaunch = 0;
};

/// What the functions of a module share.
struct ModuleLowering {
  SymbolTable &symbols;
  const LLVMTypeConverter &types;
  /// Null for a CPU.
  DeviceCode *device;
  ConstantPool constants{symbols, /*isOnDevice=*/device != nullptr};
  DenseMap<StringAttr, Callee> callees{0};
};

/// Moves a function's body into its code. The caller binds the arguments and
/// deals with what is returned.
class BodyLowering : public CodeBuilder {
public:
  BodyLowering(func::FuncOp function, LLVM::LLVMFuncOp code,
               ModuleLowering &module);

  /// Builds a poll, given a tazza_poll.
  void poll(Value kind);
  /// Has the code return `status`, once that is known, unless it is TAZZA_OK.
  void requireOK(Value status);

  LogicalResult run();

  Block &body;
  /// Whether the body is part of a host program, and not a kernel.
  bool isHost = false;
  /// The op that first writes a result, if it is a call.
  Operation *firstWriter = nullptr;
  Value firstLaunch;
  /// The ops that only read what stays the same throughout the call.
  DenseSet<Operation *> invariants;

private:
  LogicalResult lower(Operation *op);
  /// Memory on the stack, which holds the constant `start` when the code
  /// begins.
  Value createVariable(Value start);
  void lowerAlloc(memref::AllocOp alloc);
  LogicalResult lowerCall(func::CallOp call);
  LogicalResult lowerTasks(scf::ForallOp forall);
  void lowerLaunch(gpu::LaunchFuncOp launch);
  void lowerRead(gpu::MemcpyOp copy);
  LogicalResult lowerConstant(memref::GetGlobalOp constant);
  void addLoopPolls();
  LogicalResult addExits();
  /// Splits the block, and leaves the builder where `ok` is false.
  void branchUnless(Value ok);

  ModuleLowering &module;
  DenseSet<Operation *> statuses;
  int64_t numLaunches = 0;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_BODYLOWERING_H
