//===- Warp.cpp - Thirty-two threads, run together ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/Warp.h"

#include <cstring>

using namespace tazza::simt;

Warp::Warp(const Kernel &kernel, BlockMemory &memory, int index, int numLanes)
    : kernel(kernel), memory(memory), index(index),
      allLanes(~LaneMask{0} >> (kWarpSize - numLanes)),
      registers(std::make_unique<Column[]>(kernel.numRegisters)) {}

void Warp::restart() {
  for (Slot slot = 0; slot < kernel.numLastingRegisters; ++slot)
    registers[slot].fill(kPoison);
  paths = {{0, allLanes}};
}

void Warp::failAt(const Path &path, const Failure &failure) const {
  fail(failure.result, format("thread %d, PTX line %d: ",
                              getThread(std::countr_zero(path.lanes)),
                              kernel.code[path.position].line) +
                           failure.message);
}

//===----------------------------------------------------------------------===//
// Control
//===----------------------------------------------------------------------===//

static LaneMask getTrueLanes(const Column &predicate) {
  LaneMask lanes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    lanes |= (predicate.low[lane] & 1) << lane;
  return lanes;
}

void Warp::addPath(Path path) {
  if (path.lanes == 0)
    return;
  auto next = paths.begin();
  while (next != paths.end() && next->position < path.position)
    ++next;
  if (next == paths.end() || next->position != path.position)
    paths.insert(next, path);
  else
    *next = {path.position, path.lanes | next->lanes};
}

void Warp::passBarrier() { paths = {{paths.front().position + 1, allLanes}}; }

void Warp::run() {
  for (auto next = paths.begin(); next != paths.end();) {
    if (next->isWaiting) {
      ++next;
      continue;
    }
    Path path = *next;
    next = paths.erase(next);
    try {
      follow(path, next == paths.end() ? UINT32_MAX : next->position);
    } catch (Failure &failure) {
      failAt(path, failure);
    }
    addPath(path);
    next = paths.begin();
  }
}

/// Advances a path to `meeting`, or to where another might be the earliest.
void Warp::follow(Path &path, uint32_t meeting) {
  for (; path.position != meeting; ++path.position) {
    const Instruction &instruction = kernel.code[path.position];
    switch (instruction.opcode) {
    case Opcode::Compute:
      compute(instruction, path.lanes);
      break;
    case Opcode::Load:
    case Opcode::Store:
      access(instruction, path);
      break;
    case Opcode::AtomicMax:
      raise(instruction, path);
      break;
    case Opcode::Branch:
      if (LaneMask taken =
              path.lanes & getTrueLanes(get(instruction.sources[0]))) {
        addPath({path.position + 1, path.lanes & ~taken});
        path = {instruction.target, taken};
        return;
      }
      break;
    case Opcode::Exit:
      path.lanes = 0;
      return;
    case Opcode::Trap:
      fail(Result::LaunchFailed, "the kernel trapped");
    case Opcode::Barrier:
      path.isWaiting = true;
      return;
    default:
      LaneMask ready = findReady(instruction, path);
      exchange(instruction, ready);
      if (ready != path.lanes) {
        addPath({path.position + 1, ready});
        path = {path.position, path.lanes & ~ready, /*isWaiting=*/true};
        return;
      }
    }
  }
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

static void blend(std::array<uint32_t, kWarpSize> &__restrict to,
                  const std::array<uint32_t, kWarpSize> &from, LaneMask lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    uint32_t mask = 0 - (lanes >> lane & 1);
    to[lane] = (from[lane] & mask) | (to[lane] & ~mask);
  }
}

void Warp::compute(const Instruction &instruction, LaneMask lanes) {
  const Column *sources[kMaxSources];
  for (int i = 0; i < instruction.numSources; ++i)
    sources[i] = &get(instruction.sources[i]);
  Column &target = registers[instruction.results[0]];
  // With no other path, the idle lanes have exited and keep nothing.
  bool isDirect = paths.empty() && !instruction.overwritesSource;
  Column scratch;

  if (instruction.rounding != FE_TONEAREST)
    std::fesetround(instruction.rounding);
  instruction.operation.apply(isDirect ? target : scratch, sources);
  if (instruction.rounding != FE_TONEAREST)
    std::fesetround(FE_TONEAREST);

  if (isDirect)
    return;
  blend(target.low, scratch.low, lanes);
  if (instruction.operation.isWide)
    blend(target.high, scratch.high, lanes);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// The path sheds each lane as it is done, so a failure names the right one.
template <typename T, int Count>
void Warp::access(const Instruction &instruction, Path &path) {
  const Column &addresses = get(instruction.sources[0]);
  LaneMask lanes = path.lanes;
  for (; path.lanes != 0; path.lanes &= path.lanes - 1) {
    int lane = std::countr_zero(path.lanes);
    uint64_t address = addresses.get(lane) + instruction.offset;
    T values[Count];
    if (instruction.opcode == Opcode::Store) {
      for (int i = 0; i < Count; ++i)
        values[i] = get(instruction.sources[i + 1]).get(lane);
      memory.write<sizeof(values)>(instruction.space, address, values,
                                   getThread(lane));
      continue;
    }
    std::memcpy(values,
                memory.read(instruction.space, address, sizeof(values),
                            getThread(lane)),
                sizeof(values));
    // Every lane reads the same parameter.
    bool isUniform = instruction.space == Space::Parameter && paths.empty() &&
                     instruction.sources[0] >= kConstantSlot;
    for (int i = 0; i < Count; ++i) {
      uint64_t value = values[i];
      if (instruction.isSigned)
        value = +static_cast<std::make_signed_t<T>>(values[i]);
      Column &result = registers[instruction.results[i]];
      isUniform ? result.fill(value) : result.set(lane, value);
    }
    if (isUniform)
      break;
  }
  path.lanes = lanes;
}

void Warp::raise(const Instruction &instruction, Path &path) {
  LaneMask lanes = path.lanes;
  for (; path.lanes != 0; path.lanes &= path.lanes - 1) {
    int lane = std::countr_zero(path.lanes), thread = getThread(lane);
    uint64_t address =
        get(instruction.sources[0]).get(lane) + instruction.offset;
    int64_t old;
    std::memcpy(&old,
                memory.read(instruction.space, address, sizeof(old), thread),
                sizeof(old));
    int64_t raised =
        std::max<int64_t>(old, get(instruction.sources[1]).get(lane));
    memory.write<sizeof(raised)>(instruction.space, address, &raised, thread);
    registers[instruction.results[0]].set(lane, old);
  }
  path.lanes = lanes;
}

void Warp::access(const Instruction &instruction, Path &path) {
  auto accessAs = [&]<typename T>(T) {
    switch (instruction.numResults + instruction.numSources - 1) {
    case 1:
      return access<T, 1>(instruction, path);
    case 2:
      return access<T, 2>(instruction, path);
    default:
      return access<T, 4>(instruction, path);
    }
  };
  switch (instruction.elementBytes) {
  case 1:
    return accessAs(uint8_t());
  case 2:
    return accessAs(uint16_t());
  case 4:
    return accessAs(uint32_t());
  default:
    return accessAs(uint64_t());
  }
}

//===----------------------------------------------------------------------===//
// Exchanges between lanes
//===----------------------------------------------------------------------===//

/// The lanes of the path whose fellows have all arrived.
LaneMask Warp::findReady(const Instruction &instruction, Path &path) const {
  const Column &members = get(instruction.sources[0]);
  LaneMask ready = 0;
  forEachLane(path.lanes, [&](int lane) {
    LaneMask fellows = members.low[lane], self = LaneMask{1} << lane;
    if (!(fellows & self)) {
      path.lanes = self;
      fail(Result::LaunchFailed,
           format("the thread is not in its own member mask, %#x", fellows));
    }
    if (!(fellows & allLanes & ~path.lanes))
      ready |= self;
  });
  return ready;
}

void Warp::exchange(const Instruction &instruction, LaneMask lanes) {
  if (lanes == 0)
    return;
  if (instruction.opcode == Opcode::WarpBarrier)
    return memory.getRaceDetector().passWarpBarrier(index);
  if (instruction.opcode != Opcode::Ballot)
    return shuffle(instruction, lanes);
  LaneMask votes = getTrueLanes(get(instruction.sources[1])) & lanes;
  const Column &members = get(instruction.sources[0]);
  forEachLane(lanes, [&](int lane) {
    registers[instruction.results[0]].low[lane] = votes & members.low[lane];
  });
}

void Warp::shuffle(const Instruction &instruction, LaneMask lanes) {
  Column values, areInRange;
  forEachLane(lanes, [&](int lane) {
    auto getSource = [&](int i) {
      return get(instruction.sources[i]).low[lane];
    };
    int distance = getSource(2) % kWarpSize;
    // Lanes that agree in these bits are one segment.
    int segmentBits = (getSource(3) >> 8) % kWarpSize;
    int first = lane & segmentBits;
    int limit = first | (getSource(3) % kWarpSize & ~segmentBits);

    int from = first | (distance & ~segmentBits);
    if (instruction.opcode == Opcode::ShuffleUp)
      from = lane - distance;
    else if (instruction.opcode == Opcode::ShuffleDown)
      from = lane + distance;
    else if (instruction.opcode == Opcode::ShuffleButterfly)
      from = lane ^ distance;
    bool isInRange =
        instruction.opcode == Opcode::ShuffleUp ? from >= limit : from <= limit;
    if (!isInRange)
      from = lane;

    bool takesPart = (getSource(0) & lanes) >> from & 1;
    values.low[lane] = takesPart ? get(instruction.sources[1]).low[from]
                                 : static_cast<uint32_t>(kPoison);
    areInRange.low[lane] = isInRange;
  });
  forEachLane(lanes, [&](int lane) {
    registers[instruction.results[0]].low[lane] = values.low[lane];
    registers[instruction.results[1]].low[lane] = areInRange.low[lane];
  });
}
