//===- Seeds.cpp - Seeds for fills that were given none -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// The sequence is SplitMix64, which repeats no value within its period.

#include "Seeds.h"

using namespace tazza;

static uint64_t state = 0;

static uint64_t mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

void python::resetSeeds(uint64_t seed) { state = mix(seed); }

uint64_t python::drawSeed() {
  state += 0x9e3779b97f4a7c15;
  return mix(state);
}
