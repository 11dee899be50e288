//===- HoistConstants.cpp - Sets apart work on constants alone ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// An outcome is a value that depends only on constants, and that is stored in
// place of the ops which compute it. Resources that meet in such ops form a
// group, whose outcomes are weighed together against the memory that they free.
// Values that are computed alike, in whichever function, share one outcome.

#include "Transforms/HoistConstants.h"

#include "Support/Constants.h"
#include "Support/Costs.h"
#include "Support/FunctionEdits.h"
#include "Transforms/InputRules.h"
#include "Transforms/NarrowPacking.h"
#include "Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"
#include "tazza/Dialect/Regions.h"
#include "llvm/ADT/IntEqClasses.h"

#include <map>

namespace mlir::tazza {
#define GEN_PASS_DEF_HOISTCONSTANTSPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Per element, in additions. Cheaper work is hardly slower than a load.
static constexpr unsigned kCostly = 8;
/// How many times the size of its resources a group's costly outcomes may have.
static constexpr uint64_t kMaxGrowth = 2;

/// Whether the op is harmless whatever its operands hold. One that takes
/// indices is not: it relies on a check, which stays behind.
static bool isTotal(Operation *op) {
  return isa<PointwiseOpInterface, BroadcastOp, ConcatenateOp, ConstantOp,
             ContractOp, FlipOp, IotaOp, JoinBytesOp, PadOp, ReduceOp,
             ReshapeOp, ScanOp, SliceOp, TransposeOp, WindowsOp>(op) &&
         op->getNumResults() == 1 &&
         cast<ShapedType>(op->getResult(0).getType()).hasStaticShape();
}

static uint64_t getSize(Value tensor) {
  return getStoredSize(cast<ShapedType>(tensor.getType()));
}

namespace {
/// What is known of a value that depends only on constants.
struct Node {
  /// The number of some resource that it depends on. A fill has none.
  std::optional<unsigned> resource;
  /// The most bytes that it can take without repeating its resources' data.
  uint64_t room = 0;
  unsigned cost = 0;
  /// The first value that is computed in the same way. It may be this one.
  Value original;
};

struct Group {
  enum class Policy { Everything, Costly, Nothing };

  /// Falls back on a stricter policy if the outcomes take too much memory.
  bool tighten() {
    bool isFirst = policy == Policy::Everything;
    if (outcomeBytes <= (isFirst ? bytes - keptBytes : bytes * kMaxGrowth))
      return false;
    policy = isFirst ? Policy::Costly : Policy::Nothing;
    return true;
  }

  Policy policy = Policy::Everything;
  /// The size of its resources, and of those that are still read afterwards.
  uint64_t bytes = 0;
  uint64_t keptBytes = 0;
  uint64_t outcomeBytes = 0;
};

struct Packings {
  SmallVector<FactorPacking> whole;
  SmallVector<NarrowPacking, 0> narrow;
  /// The size of their factors.
  uint64_t bytes = 0;
};

class OutcomeAnalysis {
public:
  explicit OutcomeAnalysis(ArrayRef<Operation *> ops);

  /// In the order of the program.
  ArrayRef<Value> getOutcomes() const { return outcomes; }
  /// The distinct values among them, which have to be computed.
  ArrayRef<Value> getOriginals() const { return originals.getArrayRef(); }
  Value getOriginal(Value value) const { return nodes.at(value).original; }
  /// The size of the resources of the groups that have outcomes.
  uint64_t countBytesRead() const;
  /// The factors that depend only on constants, where the other does not.
  Packings choosePackings(ArrayRef<Operation *> ops) const;

private:
  void visit(Operation *op);
  Node describe(DenseResourceElementsAttr resource);
  /// The size of the resources that are in a group with this one so far.
  uint64_t countJoined(unsigned resource) const;
  Value findOriginal(Operation *op);
  bool isOutcome(Operation *op, const Node &node) const;
  void findOutcomes(ArrayRef<Operation *> ops);

  DenseMap<Value, Node> nodes;
  DenseMap<AsmDialectResourceHandle, unsigned> numbers;
  SmallVector<uint64_t> resourceSizes;
  /// The group of each resource.
  llvm::IntEqClasses classes;
  SmallVector<Group> groups;
  /// By an op's name, attributes, type and the originals of its operands.
  std::map<SmallVector<const void *>, Value> firstResults;
  SmallVector<Value> outcomes;
  SetVector<Value> originals;
};
} // namespace

OutcomeAnalysis::OutcomeAnalysis(ArrayRef<Operation *> ops) {
  for (Operation *op : ops)
    visit(op);
  classes.compress();
  groups.resize(classes.getNumClasses());
  for (auto [number, size] : llvm::enumerate(resourceSizes))
    groups[classes[number]].bytes += size;
  do
    findOutcomes(ops);
  while (llvm::count_if(groups, std::mem_fn(&Group::tighten)) > 0);
}

Node OutcomeAnalysis::describe(DenseResourceElementsAttr resource) {
  uint64_t size = getStoredSize(resource.getType());
  auto [entry, isNew] =
      numbers.try_emplace(resource.getRawHandle(), numbers.size());
  if (isNew) {
    resourceSizes.push_back(size);
    classes.grow(numbers.size());
  }
  Node node;
  node.resource = entry->second;
  node.room = size;
  return node;
}

uint64_t OutcomeAnalysis::countJoined(unsigned resource) const {
  uint64_t total = 0;
  for (auto [number, size] : llvm::enumerate(resourceSizes))
    if (classes.findLeader(number) == classes.findLeader(resource))
      total += size;
  return total;
}

Value OutcomeAnalysis::findOriginal(Operation *op) {
  Value result = op->getResult(0);
  if (op->getNumRegions() > 0)
    return result;
  SmallVector<const void *> key{op->getName().getAsOpaquePointer(),
                                op->getAttrDictionary().getAsOpaquePointer(),
                                result.getType().getAsOpaquePointer()};
  for (Value operand : op->getOperands())
    key.push_back(getOriginal(operand).getAsOpaquePointer());
  return firstResults.try_emplace(std::move(key), result).first->second;
}

void OutcomeAnalysis::visit(Operation *op) {
  auto isKnown = [&](Value operand) { return nodes.contains(operand); };
  if (!isTotal(op) || !llvm::all_of(op->getOperands(), isKnown))
    return;
  Node node;
  if (auto constant = dyn_cast<ConstantOp>(op))
    if (auto data = dyn_cast<DenseResourceElementsAttr>(constant.getValue()))
      node = describe(data);
  for (Value operand : op->getOperands()) {
    Node input = nodes.lookup(operand);
    if (input.resource)
      node.resource = classes.join(*input.resource,
                                   node.resource.value_or(*input.resource));
    node.room = isa<ConcatenateOp>(op)
                    ? llvm::SaturatingAdd(node.room, input.room)
                    : std::max(node.room, input.room);
    if (!isa<BroadcastOp>(op))
      node.cost = std::max(node.cost, input.cost);
  }
  // The parts may come from the same data, as a byte's fields do.
  if (isa<ConcatenateOp>(op) && node.resource)
    node.room = std::min(node.room, kMaxGrowth * countJoined(*node.resource));
  if (isa<PointwiseOpInterface>(op))
    node.cost += getCost(op).time;
  if (isa<ContractOp, ReduceOp, ScanOp>(op))
    node.cost += kCostly;
  // Words are worth the bytes that fill them up.
  if (isa<JoinBytesOp>(op))
    node.room = std::clamp(getSize(op->getResult(0)), node.room,
                           llvm::SaturatingMultiply(node.room, kMaxGrowth));
  // Panels are worth their padding, and a copy beside a resource that stays.
  if (llvm::any_of(op->getUsers(), llvm::IsaPred<JoinPanelsOp>)) {
    node.room = llvm::SaturatingMultiply(node.room, kMaxGrowth);
    node.cost += kCostly;
  }
  node.original = findOriginal(op);
  nodes[op->getResult(0)] = node;
}

bool OutcomeAnalysis::isOutcome(Operation *op, const Node &node) const {
  uint64_t size = getSize(op->getResult(0));
  if (isa<BroadcastOp, ConstantOp, ReshapeOp>(op) || !node.resource ||
      size == 0 || size > node.room ||
      (originals.size() == kMaxTensorsPerCall &&
       !originals.contains(node.original)))
    return false;
  Group::Policy policy = groups[classes[*node.resource]].policy;
  return policy == Group::Policy::Everything ||
         (policy == Group::Policy::Costly && node.cost >= kCostly);
}

void OutcomeAnalysis::findOutcomes(ArrayRef<Operation *> ops) {
  outcomes.clear();
  originals.clear();
  for (Group &group : groups)
    group.keptBytes = group.outcomeBytes = 0;
  DenseSet<Value> needed;
  DenseSet<unsigned> kept;
  for (Operation *op : llvm::reverse(ops)) {
    Value value = op->getNumResults() == 1 ? op->getResult(0) : Value();
    auto found = nodes.find(value);
    if (found != nodes.end() && !needed.contains(value))
      continue;
    Node node = found == nodes.end() ? Node() : found->second;
    if (node.resource) {
      Group &group = groups[classes[*node.resource]];
      if (isOutcome(op, node)) {
        outcomes.push_back(value);
        if (originals.insert(node.original))
          group.outcomeBytes =
              llvm::SaturatingAdd(group.outcomeBytes, getSize(value));
        continue;
      }
      if (isa<ConstantOp>(op) && kept.insert(*node.resource).second)
        group.keptBytes += resourceSizes[*node.resource];
    }
    if (op->hasTrait<HasSubprograms>())
      needed.insert_range(op->getOperands());
    else
      op->walk(
          [&](Operation *user) { needed.insert_range(user->getOperands()); });
  }
  std::ranges::reverse(outcomes);
  originals.clear();
  for (Value outcome : outcomes)
    originals.insert(getOriginal(outcome));
}

uint64_t OutcomeAnalysis::countBytesRead() const {
  uint64_t total = 0;
  for (const Group &group : groups)
    total += group.outcomeBytes > 0 ? group.bytes : 0;
  return total;
}

Packings OutcomeAnalysis::choosePackings(ArrayRef<Operation *> ops) const {
  auto fits = [&](Value value) {
    Node node = nodes.lookup(value);
    return node.resource && getSize(value) <= node.room;
  };
  Packings packings;
  for (auto product : llvm::make_filter_range(ops, llvm::IsaPred<ContractOp>)) {
    for (unsigned operand : {0, 1}) {
      Value factor = product->getOperand(operand);
      if (!nodes.lookup(factor).resource || getSize(factor) == 0 ||
          nodes.contains(product->getResult(0)))
        continue;
      auto packing = FactorPacking::choose(cast<ContractOp>(product), operand);
      if (!packing)
        continue;
      if (fits(factor))
        packings.whole.push_back(*packing);
      else if (auto narrow = NarrowPacking::choose(*packing, fits))
        packings.narrow.push_back(*narrow);
      else
        continue;
      packings.bytes += getSize(factor);
      break;
    }
  }
  return packings;
}

/// Builds a function that returns `outcomes`, from copies of some of `ops`.
static func::FuncOp buildInitializer(ArrayRef<Operation *> ops,
                                     ArrayRef<Value> outcomes) {
  DenseSet<Operation *> wanted;
  for (Value outcome : outcomes)
    wanted.insert(outcome.getDefiningOp());
  for (Operation *op : llvm::reverse(ops))
    if (wanted.contains(op))
      for (Value operand : op->getOperands())
        wanted.insert(operand.getDefiningOp());

  Location location = outcomes.front().getLoc();
  ImplicitLocOpBuilder builder(location, location.getContext());
  auto function = func::FuncOp::create(
      builder, "initialize", builder.getFunctionType({}, ValueRange(outcomes)));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  IRMapping mapping;
  for (Operation *op : ops)
    if (wanted.contains(op))
      builder.clone(*op, mapping);
  func::ReturnOp::create(builder, llvm::map_to_vector(outcomes, [&](Value v) {
                           return mapping.lookup(v);
                         }));
  return function;
}

func::FuncOp tazza::hoistConstants(ModuleOp module, uint64_t minBytes) {
  auto functions = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(), [](func::FuncOp function) {
        return function.getBody().hasOneBlock() &&
               !function->hasAttr(kInitializesAttr);
      });
  auto listOps = [&] {
    SmallVector<Operation *> all;
    for (func::FuncOp function : functions)
      llvm::append_range(all, listProgramOps(function.front()));
    return all;
  };
  SmallVector<Operation *> ops = listOps();
  OutcomeAnalysis analysis(ops);
  Packings packings = analysis.choosePackings(ops);
  if (std::max(analysis.countBytesRead(), packings.bytes) < minBytes)
    return nullptr;

  IRRewriter rewriter(module.getContext());
  if (packings.bytes > 0) {
    for (const FactorPacking &packing : packings.whole)
      packing.apply();
    for (const NarrowPacking &packing : packings.narrow)
      packing.apply();
    // A weight that many products read alike is packed once.
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, module);
    ops = listOps();
    analysis = OutcomeAnalysis(ops);
  }
  if (analysis.getOutcomes().empty())
    return nullptr;

  func::FuncOp initializer = buildInitializer(ops, analysis.getOriginals());
  SymbolTable(module).insert(initializer);
  auto &manager =
      DenseResourceElementsHandle::getManagerInterface(module.getContext());
  SmallVector<Attribute> resources;
  DenseMap<Value, DenseResourceElementsAttr> byOriginal;
  for (Value original : analysis.getOriginals())
    resources.push_back(
        byOriginal[original] = DenseResourceElementsAttr::get(
            cast<ShapedType>(original.getType()),
            manager.insert("outcome" + std::to_string(resources.size()))));
  for (Value outcome : analysis.getOutcomes()) {
    DenseResourceElementsAttr resource =
        byOriginal.at(analysis.getOriginal(outcome));
    rewriter.setInsertionPointAfterValue(outcome);
    rewriter.replaceOpWithNewOp<ConstantOp>(outcome.getDefiningOp(), resource);
  }
  initializer->setAttr(kInitializesAttr, rewriter.getArrayAttr(resources));
  for (func::FuncOp function : functions)
    eraseDeadOps(function.front());
  return initializer;
}

namespace {
struct HoistConstantsPass final
    : tazza::impl::HoistConstantsPassBase<HoistConstantsPass> {
  using Base::Base;

  void runOnOperation() override { hoistConstants(getOperation(), minBytes); }
};
} // namespace
