//===- AllocateRegisters.cpp - Sharing storage among registers ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/ptx/KernelBuilder.h"

#include <span>

using namespace tazza::simt;

namespace {
struct Lifetime {
  /// Both null if no instruction names the register.
  const Instruction *first = nullptr, *last = nullptr;
  /// False if it is first written, then read, within one basic block.
  bool isLasting = false;
  std::optional<Slot> storage;
};
} // namespace

static std::span<Slot> getResults(Instruction &instruction) {
  return {instruction.results.data(), instruction.numResults};
}

static std::span<Slot> getSources(Instruction &instruction) {
  return {instruction.sources.data(), instruction.numSources};
}

static std::vector<Lifetime> findLifetimes(Kernel &kernel) {
  // A branch only leaves a block, so what follows it needs no new one.
  std::vector<bool> isTarget(kernel.code.size());
  for (const Instruction &instruction : kernel.code)
    if (instruction.opcode == Opcode::Branch)
      isTarget[instruction.target] = true;

  std::vector<Lifetime> lifetimes(kernel.numRegisters);
  const Instruction *blockStart = kernel.code.data();
  for (Instruction &instruction : kernel.code) {
    if (isTarget[&instruction - kernel.code.data()])
      blockStart = &instruction;
    auto mention = [&](Slot slot, bool isRead) {
      Lifetime &lifetime = lifetimes[slot];
      lifetime.isLasting |=
          lifetime.first ? lifetime.first < blockStart : isRead;
      if (!lifetime.first)
        lifetime.first = &instruction;
      lifetime.last = &instruction;
    };
    for (Slot slot : getSources(instruction))
      if (slot < kConstantSlot)
        mention(slot, /*isRead=*/true);
    for (Slot slot : getResults(instruction))
      mention(slot, /*isRead=*/false);
  }
  for (const SpecialRegister &special : kernel.specialRegisters)
    lifetimes[special.slot].isLasting = true;
  return lifetimes;
}

void tazza::simt::allocateRegisters(Kernel &kernel) {
  std::vector<Lifetime> lifetimes = findLifetimes(kernel);
  for (Lifetime &lifetime : lifetimes)
    if (lifetime.isLasting)
      lifetime.storage = kernel.numLastingRegisters++;
  for (SpecialRegister &special : kernel.specialRegisters)
    special.slot = *lifetimes[special.slot].storage;

  kernel.numRegisters = kernel.numLastingRegisters;
  std::vector<Slot> unused, ending;
  for (Instruction &instruction : kernel.code) {
    auto rename = [&](Slot &slot) {
      if (slot >= kConstantSlot)
        return;
      Lifetime &lifetime = lifetimes[slot];
      if (!lifetime.storage) {
        if (unused.empty())
          unused.push_back(kernel.numRegisters++);
        lifetime.storage = unused.back();
        unused.pop_back();
      }
      slot = *lifetime.storage;
      if (!lifetime.isLasting && lifetime.last == &instruction) {
        ending.push_back(slot);
        lifetime.last = nullptr;
      }
    };
    for (Slot &result : getResults(instruction))
      rename(result);
    for (Slot &source : getSources(instruction)) {
      rename(source);
      instruction.overwritesSource |= source == instruction.results[0];
    }
    unused.insert(unused.end(), ending.begin(), ending.end());
    ending.clear();
  }
}
