//===- Regions.cpp - The regions of control flow --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

FailureOr<ValueRange>
tazza::requireSubprogram(ShapeRule &rule, RegionRange regions, unsigned number,
                         TypeRange parameters, StringRef name) {
  Region *region = number < regions.size() ? regions[number] : nullptr;
  if (!region || !region->hasOneBlock() || region->front().empty() ||
      !isa<YieldOp>(region->front().back()))
    return rule.fail(
        {"needs a {} of one block, which ends in 'tazza.yield'", name});
  if (region->getNumArguments() != parameters.size())
    return rule.fail({"needs a {} that takes {} arguments, not {}", name,
                      std::ssize(parameters),
                      std::ssize(region->getArguments())});
  for (auto [taken, given] :
       llvm::zip_equal(region->getArgumentTypes(), parameters))
    if (taken != given &&
        !(isa<RankedTensorType>(taken) && isa<RankedTensorType>(given) &&
          areCompatibleTensorTypes(taken, given)))
      return rule.fail(
          {"has a {} that takes {}, but is given {}", name, taken, given});
  ValueRange yielded = getYielded(*region);
  for (Type type : yielded.getTypes())
    if (!isa<RankedTensorType>(type))
      return rule.fail(
          {"needs a {} that yields ranked tensors, not {}", name, type});
  return yielded;
}

LogicalResult tazza::requireAlike(ShapeRule &rule, ValueRange lhs,
                                  ValueRange rhs, StringRef message) {
  for (auto [number, left, right] : llvm::enumerate(lhs, rhs)) {
    auto position = static_cast<int64_t>(number);
    rule.require(getDType(left) == getDType(right),
                 Message(message, position, getDType(left), getDType(right))
                     .as(ErrorKind::Type));
    Shape first = rule.getShape(left), second = rule.getShape(right);
    rule.requireEqual(first, second, {message, position, first, second});
  }
  return failure(rule.hasFailed());
}

void tazza::walkPrograms(Block &body, function_ref<void(Block &)> visit) {
  for (Operation &op : body)
    if (op.hasTrait<HasSubprograms>())
      for (Region &region : op.getRegions())
        walkPrograms(region.front(), visit);
  visit(body);
}

SmallVector<Operation *> tazza::listProgramOps(Block &body) {
  SmallVector<Operation *> ops;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return op->hasTrait<HasSubprograms>() ? WalkResult::advance()
                                          : WalkResult::skip();
  });
  return ops;
}
