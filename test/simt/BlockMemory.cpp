//===- BlockMemory.cpp - The memory that a block's threads see ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/BlockMemory.h"

#include "simt/Failure.h"

#include <cstring>

using namespace tazza::simt;

static uint64_t findNarrowestSharedElement(const Kernel &kernel) {
  uint64_t bytes = 8;
  for (const Instruction &access : kernel.code)
    if (access.elementBytes != 0 &&
        (access.space == Space::Shared || access.space == Space::Generic))
      bytes = std::min<uint64_t>(bytes, access.elementBytes);
  return bytes;
}

BlockMemory::BlockMemory(const Kernel &kernel, Heap &heap, int device,
                         int numThreads,
                         const std::vector<std::byte> &parameters)
    : kernel(kernel), heap(heap), device(device), parameters(parameters),
      shared(kernel.shared.totalBytes),
      local(kernel.local.totalBytes * numThreads),
      races(shared.size(), findNarrowestSharedElement(kernel)) {}

void BlockMemory::startBlock() {
  fillWithPoison(local.data(), local.size());
  races.startBlock();
}

static uint64_t getOffset(const Variables &variables, const char *space,
                          uint64_t address, uint64_t count) {
  uint64_t index = address >> Variables::kSpacingBits;
  if (index >= variables.list.size())
    fail(Result::IllegalAddress,
         format("an access at %#lx is to no %s variable", address, space));
  const Variables::Variable &variable = variables.list[index];
  if (address < variable.address ||
      address + count > variable.address + variable.size)
    fail(Result::IllegalAddress,
         format("an access of %lu bytes is out of bounds: offset %ld of the %s "
                "variable '%s', of %lu",
                count, static_cast<int64_t>(address - variable.address), space,
                variable.name.c_str(), variable.size));
  return variable.offset + (address - variable.address);
}

std::byte *BlockMemory::locate(Space &space, uint64_t address, uint64_t count,
                               int thread) {
  if ((address & (count - 1)) != 0)
    fail(
        Result::MisalignedAddress,
        format("an access of %lu bytes at %#lx is misaligned", count, address));
  if (space == Space::Generic) {
    space = address < getWindow(Space::Generic)
                ? static_cast<Space>(address >> 32)
                : Space::Global;
    address -= getWindow(space);
  }
  switch (space) {
  case Space::Shared:
    return &shared[getOffset(kernel.shared, "shared", address, count)];
  case Space::Local:
    return &local[thread * kernel.local.totalBytes +
                  getOffset(kernel.local, "local", address, count)];
  case Space::Parameter:
    if (address >= parameters.size() || count > parameters.size() - address)
      fail(Result::IllegalAddress,
           "an access is out of the parameters' bounds");
    return &parameters[address];
  default:
    recent = &heap.check(device, address, count);
    return recent->getBytes(address);
  }
}

const std::byte *BlockMemory::readChecked(Space space, uint64_t address,
                                          uint64_t count, int thread) {
  const std::byte *bytes = locate(space, address, count, thread);
  if (space == Space::Shared)
    races.read(thread, bytes - shared.data(), count);
  return bytes;
}

void BlockMemory::writeChecked(Space space, uint64_t address, uint64_t count,
                               const void *from, int thread) {
  std::byte *bytes = locate(space, address, count, thread);
  if (space == Space::Parameter)
    fail(Result::IllegalAddress, "a kernel cannot write to its parameters");
  if (space == Space::Shared)
    races.write(thread, bytes - shared.data(), count,
                /*isSameValue=*/std::memcmp(bytes, from, count) == 0);
  std::memcpy(bytes, from, count);
}
