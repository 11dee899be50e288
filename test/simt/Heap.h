//===- Heap.h - The devices' global memory ----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TEST_SIMT_HEAP_H
#define TAZZA_TEST_SIMT_HEAP_H

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

namespace tazza::simt {

void fillWithPoison(std::byte *bytes, uint64_t size);

struct Allocation {
  bool holds(uint64_t at, uint64_t count) const {
    return at - address <= size && count <= size - (at - address);
  }
  std::byte *getBytes(uint64_t at) const { return &bytes[at - address]; }

  uint64_t address = 0;
  uint64_t size = 0;
  int device = 0;
  /// Null until the allocation's stream gets to it.
  std::unique_ptr<std::byte[]> bytes;
  /// Whether the host has asked to free it. Its stream may not have got there.
  bool isReleased = false;
};

/// Its addresses are ones that the host cannot map. They lie far apart and are
/// not reused, so a stray access finds no other allocation.
class Heap {
public:
  static constexpr uint64_t kMaxBytes = uint64_t{1} << 35;

  /// Takes addresses, but no memory yet.
  Allocation &reserve(int device, uint64_t size);
  /// Gives it memory, full of poison.
  static void commit(Allocation &allocation);
  void erase(uint64_t address);

  /// The allocation that this address is in or near, if any.
  Allocation *find(uint64_t address);

  /// Fails unless these bytes may be used now, by this device.
  const Allocation &check(int device, uint64_t address, uint64_t count);

private:
  static constexpr int kSpacingBits = 37;
  static constexpr uint64_t kFirstNumber = uint64_t{1} << (57 - kSpacingBits);

  std::unordered_map<uint64_t, Allocation> allocations;
  uint64_t nextNumber = kFirstNumber;
};

} // namespace tazza::simt

#endif // TAZZA_TEST_SIMT_HEAP_H
