//===- TaskRange.h - Task indices that threads claim ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_TASKRANGE_H
#define TAZZA_RUNTIME_CORE_TASKRANGE_H

#include <atomic>
#include <stdint.h>

namespace tazza::runtime {

/// A range of unclaimed tasks. Its owner claims them from the front, and other
/// threads steal from the back. The whole range is one atomic word, so a claim
/// that succeeds is valid however stale the read that preceded it.
class TaskRange {
public:
  bool isEmpty() const { return unpack(word).isEmpty(); }

  /// Requires that the range is empty, or that no other thread uses it.
  void assign(uint32_t begin, uint32_t end) {
    word.store(pack({begin, end}), std::memory_order_release);
  }

  /// Claims the first task, unless there is none.
  bool claim(uint32_t &index) {
    for (uint64_t seen = word; !unpack(seen).isEmpty();) {
      auto [begin, end] = unpack(seen);
      if (word.compare_exchange_weak(seen, pack({begin + 1, end}))) {
        index = begin;
        return true;
      }
    }
    return false;
  }

  /// Moves the later half of `victim`, rounded up, into this empty range.
  bool stealFrom(TaskRange &victim) {
    for (uint64_t seen = victim.word; !unpack(seen).isEmpty();) {
      auto [begin, end] = unpack(seen);
      uint32_t middle = begin + (end - begin) / 2;
      if (victim.word.compare_exchange_weak(seen, pack({begin, middle}))) {
        assign(middle, end);
        return true;
      }
    }
    return false;
  }

private:
  struct Bounds {
    uint32_t begin;
    uint32_t end;

    bool isEmpty() const { return begin == end; }
  };

  static uint64_t pack(Bounds bounds) {
    return uint64_t{bounds.end} << 32 | bounds.begin;
  }
  static Bounds unpack(uint64_t bits) {
    return {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)};
  }

  std::atomic<uint64_t> word = 0;
};

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_TASKRANGE_H
