//===- Heap.cpp - The devices' global memory ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/Heap.h"

#include "simt/Failure.h"
#include "simt/Kernel.h"

#include <cstring>

using namespace tazza::simt;

void tazza::simt::fillWithPoison(std::byte *bytes, uint64_t size) {
  for (; size >= sizeof(kPoison); size -= sizeof(kPoison)) {
    std::memcpy(bytes, &kPoison, sizeof(kPoison));
    bytes += sizeof(kPoison);
  }
  if (size > 0)
    std::memcpy(bytes, &kPoison, size);
}

Allocation &Heap::reserve(int device, uint64_t size) {
  Allocation &allocation = allocations[nextNumber];
  // It soon crosses a multiple of 2^32, which shows up 32-bit arithmetic.
  constexpr uint64_t kAlignment = 256;
  allocation.address = (nextNumber++ << kSpacingBits) + kMaxBytes - kAlignment;
  allocation.size = size;
  allocation.device = device;
  return allocation;
}

void Heap::commit(Allocation &allocation) {
  allocation.bytes =
      std::make_unique_for_overwrite<std::byte[]>(allocation.size);
  fillWithPoison(allocation.bytes.get(), allocation.size);
}

void Heap::erase(uint64_t address) {
  allocations.erase(address >> kSpacingBits);
}

Allocation *Heap::find(uint64_t address) {
  auto entry = allocations.find(address >> kSpacingBits);
  return entry == allocations.end() ? nullptr : &entry->second;
}

const Allocation &Heap::check(int device, uint64_t address, uint64_t count) {
  auto refuse = [&](const std::string &reason) {
    fail(Result::IllegalAddress,
         format("an access of %lu bytes at %#lx ", count, address) + reason);
  };
  const Allocation *allocation = find(address);
  uint64_t number = address >> kSpacingBits;
  if (!allocation)
    refuse(number >= kFirstNumber && number < nextNumber
               ? "is to memory that was freed"
               : "is not to the device's memory");
  if (!allocation->holds(address, count))
    refuse(format("is out of bounds: offset %ld of an allocation of %lu",
                  static_cast<int64_t>(address - allocation->address),
                  allocation->size));
  if (allocation->device != device)
    refuse("is to another device's memory");
  if (!allocation->bytes)
    refuse("is not ordered after the allocation, which another stream holds");
  return *allocation;
}
