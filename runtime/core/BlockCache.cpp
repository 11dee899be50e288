//===- BlockCache.cpp - Large blocks kept for reuse -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/BlockCache.h"

#include <algorithm>
#include <stdlib.h>

using namespace tazza::runtime;

void *BlockCache::take(uint64_t capacity) {
  for (int32_t index = numBlocks - 1; index >= 0; --index)
    if (blocks[index].capacity == capacity)
      return remove(index);
  return nullptr;
}

void BlockCache::put(Block block) {
  if (block.capacity > maxBytes) {
    free(block.base);
    return;
  }
  while (numBlocks == kMaxBlocks || bytes + block.capacity > maxBytes)
    free(remove(0));
  blocks[numBlocks++] = block;
  bytes += block.capacity;
}

void BlockCache::clear() {
  while (numBlocks > 0)
    free(remove(numBlocks - 1));
}

void *BlockCache::remove(int32_t index) {
  Block block = blocks[index];
  std::copy(blocks + index + 1, blocks + numBlocks, blocks + index);
  --numBlocks;
  bytes -= block.capacity;
  return block.base;
}
