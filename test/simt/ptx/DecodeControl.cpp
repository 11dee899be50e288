//===- DecodeControl.cpp - Branches, barriers and shuffles ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/Failure.h"
#include "simt/ptx/Decode.h"
#include "simt/ptx/Lanewise.h"

using namespace tazza::simt;

static Slot isEqual(KernelBuilder &builder, Slot lhs, Slot rhs) {
  return builder.compute(lanewise<uint32_t, uint32_t, uint32_t>(
                             [](uint32_t a, uint32_t b) { return a == b; }),
                         {lhs, rhs});
}

static void decodeIndexedBranch(Statement &statement, KernelBuilder &builder) {
  Slot index = statement.getValue(0).slot;
  uint32_t next = 0;
  for (KernelBuilder::Label label :
       builder.getJumpTable(statement.getOperand(1).label))
    builder.branch(isEqual(builder, index, builder.getConstant(next++)), label);
  builder.add(Opcode::Trap);
}

static void decodeBarrier(Statement &statement, KernelBuilder &builder) {
  // A second operand would be a count of threads.
  if (!statement.take("sync") || statement.operands.size() != 1)
    rejectAsUnknown();
  if (statement.take("warp")) {
    builder.add(Opcode::WarpBarrier, {}, {statement.getValue(0).slot});
    return;
  }
  statement.take("cta");
  statement.take("aligned");
  builder.add(Opcode::Barrier);
}

static void decodeShuffle(Statement &statement, KernelBuilder &builder) {
  constexpr Opcode kModes[] = {Opcode::ShuffleUp, Opcode::ShuffleDown,
                               Opcode::ShuffleButterfly, Opcode::ShuffleIndex};
  std::optional<int> mode = statement.takeOneOf({"up", "down", "bfly", "idx"});
  const std::vector<Value> &results = statement.getOperand(0).values;
  if (!mode || !statement.take("sync") || !statement.take("b32") ||
      results.empty())
    rejectAsUnknown();
  std::vector<Slot> sources = statement.getSources(4);
  Slot isInRange =
      results.size() > 1 ? results[1].slot : builder.addRegisters();
  builder.add(kModes[*mode], {results[0].slot, isInRange},
              {sources[3], sources[0], sources[1], sources[2]});
}

static void decodeVote(Statement &statement, KernelBuilder &builder) {
  enum { Ballot, All, Any };
  std::optional<int> mode = statement.takeOneOf({"ballot", "all", "any"});
  if (!mode || !statement.take("sync"))
    rejectAsUnknown();
  statement.takeType();
  std::vector<Slot> sources = statement.getSources(2);
  // All are true if none is false.
  Slot predicate = *mode == All ? builder.negate(sources[0]) : sources[0];
  Slot result = builder.addRegisters();
  builder.add(Opcode::Ballot, {result}, {sources[1], predicate});
  if (*mode != Ballot)
    result = isEqual(builder, result, builder.getConstant(0));
  builder.assign(statement.getValue(0),
                 *mode == Any ? builder.negate(result) : result);
}

bool tazza::simt::decodeControl(Statement &statement, KernelBuilder &builder) {
  std::string_view name = statement.opcode;
  if (name == "bra" || name == "brx" || name == "ret")
    statement.take("uni");

  if (name == "bra")
    builder.branch(builder.getConstant(1),
                   builder.getLabel(statement.getOperand(0).label));
  else if (name == "brx" && statement.take("idx"))
    decodeIndexedBranch(statement, builder);
  else if (name == "ret" || name == "exit")
    builder.add(Opcode::Exit);
  else if (name == "trap")
    builder.add(Opcode::Trap);
  else if (name == "bar" || name == "barrier")
    decodeBarrier(statement, builder);
  else if (name == "shfl")
    decodeShuffle(statement, builder);
  else if (name == "vote")
    decodeVote(statement, builder);
  else
    return false;
  return true;
}
