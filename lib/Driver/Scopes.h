//===- Scopes.h - The regions and values of a growing function --*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_SCOPES_H
#define TAZZA_DRIVER_SCOPES_H

#include "mlir/IR/Region.h"
#include "mlir/IR/ValueRange.h"
#include "llvm/Support/Error.h"

#include <map>

namespace mlir::tazza {

/// Numbers the values of a function that is built in program order, and keeps
/// each from being used outside its region. A region is built ahead of its op:
/// it is opened, closed, and then taken by an op of the block around it.
class Scopes {
public:
  using ValueId = int32_t;
  using RegionId = int32_t;

  explicit Scopes(Block &body) { open.push_back({&body}); }
  Scopes(const Scopes &) = delete;
  ~Scopes() { dropAll(); }

  /// Where the next op goes.
  Block &getBlock() const { return *open.back().block; }
  /// How many regions are open.
  int64_t getDepth() const { return std::ssize(open) - 1; }

  /// Numbers values of the function's block, or of the innermost open one.
  /// Returns the first number.
  ValueId add(ValueRange added);
  llvm::Expected<SmallVector<Value>> lookUp(ArrayRef<ValueId> ids) const;

  RegionId openRegion();
  void closeRegion();
  /// Regions that are closed, and wait for an op of the innermost open block.
  llvm::Expected<SmallVector<Region *>>
  lookUpRegions(ArrayRef<RegionId> ids) const;
  /// Destroys a region that waits, or one that is open and all that it holds.
  /// Returns how many ops it had.
  llvm::Expected<int64_t> dropRegion(RegionId id);
  /// Destroys every region that no op has taken.
  void dropAll();

private:
  struct Scope {
    Block *block;
    RegionId id = -1;
    /// Null for the function's own block.
    std::unique_ptr<Region> region = nullptr;
    SmallVector<ValueId> values = {};
    /// It comes last, since these use the values of `region`.
    std::map<RegionId, std::unique_ptr<Region>> waiting = {};
  };

  std::unique_ptr<Region> leaveScope();

  std::vector<Scope> open;
  /// Null once their region has ended.
  SmallVector<Value> values;
  RegionId numRegions = 0;
};

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_SCOPES_H
