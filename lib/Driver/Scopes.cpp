//===- Scopes.cpp - The regions and values of a growing function ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Scopes.h"

#include "Support/Error.h"
#include "Transforms/InputRules.h"

using namespace mlir;
using namespace mlir::tazza;

Scopes::ValueId Scopes::add(ValueRange added) {
  ValueId first = values.size();
  for (Value value : added) {
    if (value.getParentBlock() != open.front().block)
      open.back().values.push_back(values.size());
    values.push_back(value);
  }
  return first;
}

llvm::Expected<SmallVector<Value>> Scopes::lookUp(ArrayRef<ValueId> ids) const {
  SmallVector<Value> found;
  for (ValueId id : ids) {
    if (id < 0 || id >= std::ssize(values))
      return makeError(TAZZA_ERROR_VALUE, "there is no value " + Twine(id));
    if (!values[id])
      return makeError(TAZZA_ERROR_VALUE,
                       "value " + Twine(id) + " is used outside its region");
    found.push_back(values[id]);
  }
  return found;
}

Scopes::RegionId Scopes::openRegion() {
  auto region = std::make_unique<Region>();
  Block *block = &region->emplaceBlock();
  open.push_back({block, numRegions, std::move(region)});
  return numRegions++;
}

std::unique_ptr<Region> Scopes::leaveScope() {
  for (ValueId id : open.back().values)
    values[id] = nullptr;
  std::unique_ptr<Region> region = std::move(open.back().region);
  open.pop_back();
  return region;
}

void Scopes::closeRegion() {
  RegionId id = open.back().id;
  std::unique_ptr<Region> region = leaveScope();
  open.back().waiting[id] = std::move(region);
}

static llvm::Error reportMissingRegion(Scopes::RegionId id) {
  return makeError(TAZZA_ERROR_VALUE,
                   "region " + Twine(id) + " does not wait for an op here");
}

llvm::Expected<SmallVector<Region *>>
Scopes::lookUpRegions(ArrayRef<RegionId> ids) const {
  SmallVector<Region *> found;
  for (RegionId id : ids) {
    auto entry = open.back().waiting.find(id);
    if (entry == open.back().waiting.end() ||
        llvm::is_contained(found, entry->second.get()))
      return reportMissingRegion(id);
    found.push_back(entry->second.get());
  }
  return found;
}

llvm::Expected<int64_t> Scopes::dropRegion(RegionId id) {
  for (int64_t depth = getDepth(); depth >= 0; --depth) {
    if (auto closed = open[depth].waiting.extract(id))
      return countOps(*closed.mapped());
    if (depth > 0 && open[depth].id == id) {
      int64_t count = 0;
      while (getDepth() >= depth)
        count += countOps(*leaveScope());
      return count;
    }
  }
  return reportMissingRegion(id);
}

void Scopes::dropAll() {
  while (getDepth() > 0)
    leaveScope();
  open.front().waiting.clear();
}
