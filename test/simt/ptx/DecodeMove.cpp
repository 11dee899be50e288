//===- DecodeMove.cpp - Loads, stores, moves and selects ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/Failure.h"
#include "simt/ptx/Decode.h"
#include "simt/ptx/Lanewise.h"

using namespace tazza::simt;

static std::vector<Slot> getSlots(const Operand &operand) {
  if (operand.values.empty())
    reject("'" + std::string(operand.label) + "' is not declared");
  std::vector<Slot> slots;
  slots.reserve(operand.values.size());
  for (Value value : operand.values)
    slots.push_back(value.slot);
  return slots;
}

static Space takeSpace(Statement &statement) {
  if (statement.takeOneOf({"global", "const"}))
    return Space::Global;
  if (statement.takeOneOf({"shared", "shared::cta"}))
    return Space::Shared;
  if (statement.take("local"))
    return Space::Local;
  return statement.take("param") ? Space::Parameter : Space::Generic;
}

/// There are no caches here, and each access takes effect at once.
static void takeCacheHints(Statement &statement) {
  statement.take("nc");
  statement.takeOneOf({"weak", "volatile"});
  statement.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  statement.takeOneOf({"L1::evict_normal", "L1::evict_unchanged",
                       "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  statement.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

static void decodeAccess(Statement &statement, KernelBuilder &builder,
                         Opcode opcode) {
  bool isLoad = opcode == Opcode::Load;
  takeCacheHints(statement);
  Type type = statement.takeType();
  size_t count = statement.take("v4") ? 4 : statement.take("v2") ? 2 : 1;
  std::vector<Slot> data = getSlots(statement.getOperand(isLoad ? 0 : 1));
  if (data.size() != count || count * type.bits > 128 || type.isPair)
    rejectAsUnknown();

  size_t addressIndex = isLoad ? 1 : 0;
  Value base = statement.getValue(addressIndex);
  Slot address = builder.extend(base.slot, {Type::Unsigned, base.bits});
  if (!isLoad)
    data.insert(data.begin(), address);
  Instruction &access = isLoad ? builder.add(opcode, data, {address})
                               : builder.add(opcode, {}, data);
  access.space = takeSpace(statement);
  access.elementBytes = type.bits / 8;
  access.isSigned = type.kind == Type::Signed;
  access.offset = statement.getOperand(addressIndex).offset;
}

/// Threads take turns, so every order and scope holds already.
static void decodeAtomic(Statement &statement, KernelBuilder &builder) {
  statement.take("relaxed");
  statement.take("gpu");
  if (!statement.take("max") || !statement.take("s64"))
    rejectAsUnknown();
  std::vector<Slot> sources = statement.getSources(2);
  Instruction &access =
      builder.add(Opcode::AtomicMax, {statement.getValue(0).slot}, sources);
  access.space = takeSpace(statement);
  access.offset = statement.getOperand(1).offset;
}

static void decodeMov(Statement &statement, KernelBuilder &builder) {
  int bits = statement.takeType().bits;
  std::vector<Slot> from = getSlots(statement.getOperand(1));
  size_t numParts = getSlots(statement.getOperand(0)).size();
  if (numParts == 1)
    return builder.assign(statement.getValue(0),
                          builder.pack(from, bits / from.size()));
  for (size_t i = 0; i < numParts; ++i)
    builder.assign(statement.getOperand(0).values[i],
                   builder.unpack(from.front(), i, bits / numParts));
}

static void decodeAddressConversion(Statement &statement,
                                    KernelBuilder &builder) {
  uint64_t window = getWindow(takeSpace(statement));
  if (!statement.take("u64"))
    rejectAsUnknown();
  Slot offset = builder.getConstant(statement.take("to") ? -window : window);
  builder.assign(
      statement.getValue(0),
      builder.compute(lanewise<uint64_t, uint64_t, uint64_t>(
                          [](uint64_t a, uint64_t b) { return a + b; }),
                      {statement.getSources(1)[0], offset}));
}

static void decodeSelect(Statement &statement, KernelBuilder &builder) {
  Operation choose =
      select(kWords, getWord(statement.takeType()), []<typename T>() {
        return lanewise<T, T, T, uint32_t>(
            [](T a, T b, uint32_t predicate) { return predicate & 1 ? a : b; });
      });
  builder.assign(statement.getValue(0),
                 builder.compute(choose, statement.getSources(3)));
}

bool tazza::simt::decodeMove(Statement &statement, KernelBuilder &builder) {
  if (statement.opcode == "ld" || statement.opcode == "ldu")
    decodeAccess(statement, builder, Opcode::Load);
  else if (statement.opcode == "st")
    decodeAccess(statement, builder, Opcode::Store);
  else if (statement.opcode == "atom")
    decodeAtomic(statement, builder);
  else if (statement.opcode == "mov")
    decodeMov(statement, builder);
  else if (statement.opcode == "cvta")
    decodeAddressConversion(statement, builder);
  else if (statement.opcode == "selp")
    decodeSelect(statement, builder);
  else
    return false;
  return true;
}
