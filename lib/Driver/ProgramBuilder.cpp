//===- ProgramBuilder.cpp - Builds a program op by op ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/ProgramBuilder.h"

#include "Support/ABI.h"
#include "Support/Constants.h"
#include "Support/Error.h"
#include "Transforms/InputRules.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Verifier.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

ProgramBuilder::ProgramBuilder(StringRef functionName)
    : context(createContext()), location(UnknownLoc::get(context.get())) {
  module = ModuleOp::create(location);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  function = func::FuncOp::create(builder, location,
                                  functionName.empty() ? "main" : functionName,
                                  builder.getFunctionType({}, {}));
  function.addEntryBlock();
}

void ProgramBuilder::locate(StringRef file, unsigned line, unsigned column) {
  if (context)
    location = FileLineColLoc::get(context.get(), file, line, column);
}

llvm::Error ProgramBuilder::checkOpen() const {
  if (!context)
    return makeError(TAZZA_ERROR_VALUE, "the builder has already finished");
  return llvm::Error::success();
}

/// A runaway loop in a front end ends here, long before it would finish.
llvm::Error ProgramBuilder::checkRoomForOp() const {
  if (numOps < kMaxOpsPerFunction)
    return llvm::Error::success();
  return makeError(TAZZA_ERROR_VALUE,
                   formatLocation(location) + "a function can have at most " +
                       Twine(kMaxOpsPerFunction) +
                       " ops. Loops unroll: compile the body of a long one, "
                       "and call that repeatedly");
}

llvm::Expected<RankedTensorType>
ProgramBuilder::convertType(const tazza_type &type) const {
  if (llvm::Error error = checkOpen())
    return error;
  Type dtype = getElementType(context.get(), type.dtype);
  if (!dtype)
    return makeError(TAZZA_ERROR_TYPE, "unknown dtype " + Twine(type.dtype));
  if (type.rank < 0 || type.rank > kMaxRank)
    return makeError(TAZZA_ERROR_VALUE,
                     formatLocation(location) + "a tensor has rank " +
                         Twine(type.rank) + ", but the limit is " +
                         Twine(kMaxRank));

  Shape shape;
  for (int64_t size : ArrayRef(type.sizes, type.rank))
    shape.push_back(size == TAZZA_DYNAMIC ? Size() : Size(size));
  ErrorCollector errors(context.get());
  ShapeRule rule(location, function.getOperationName());
  rule.requireValid(shape);
  if (rule.hasFailed())
    return errors.take(TAZZA_ERROR_VALUE);
  return RankedTensorType::get(getStaticSizes(shape), dtype);
}

llvm::Expected<SmallVector<Value>>
ProgramBuilder::lookUp(ArrayRef<ValueId> ids) const {
  if (llvm::Error error = checkOpen())
    return error;
  SmallVector<Value> found;
  for (ValueId id : ids) {
    if (id < 0 || static_cast<size_t>(id) >= values.size())
      return makeError(TAZZA_ERROR_VALUE, "there is no value " + Twine(id));
    found.push_back(values[id]);
  }
  return found;
}

llvm::Expected<ProgramBuilder::ValueId>
ProgramBuilder::addArgument(const tazza_type &type) {
  llvm::Expected<RankedTensorType> tensor = convertType(type);
  if (!tensor)
    return tensor.takeError();
  if (function.front().getNumArguments() == kMaxTensorsPerCall)
    return makeError(TAZZA_ERROR_VALUE,
                     formatLocation(location) + "a function can have at most " +
                         Twine(kMaxTensorsPerCall) +
                         " arguments. Stack many small arrays into one");
  values.push_back(function.front().addArgument(*tensor, location));
  return values.size() - 1;
}

llvm::Expected<RankedTensorType>
ProgramBuilder::checkConstant(const tazza_type &type, const void *data) const {
  llvm::Expected<RankedTensorType> tensor = convertType(type);
  if (!tensor)
    return tensor.takeError();
  if (!tensor->hasStaticShape())
    return makeError(TAZZA_ERROR_VALUE, "a constant needs static sizes");
  if (!data && tensor->getNumElements() != 0)
    return makeError(TAZZA_ERROR_VALUE, "a constant needs data");
  if (llvm::Error error = checkRoomForOp())
    return error;
  return tensor;
}

ProgramBuilder::ValueId ProgramBuilder::appendConstant(ElementsAttr value) {
  auto builder = OpBuilder::atBlockEnd(&function.front());
  values.push_back(ConstantOp::create(builder, location, value));
  ++numOps;
  return values.size() - 1;
}

ElementsAttr ProgramBuilder::addResource(RankedTensorType type,
                                         AsmResourceBlob blob) {
  auto [entry, isNew] =
      resources.try_emplace({blob.getData().data(), blob.getData().size()});
  if (isNew)
    entry->second = DenseResourceElementsAttr::get(
        type, "constant" + std::to_string(resources.size() - 1),
        std::move(blob));
  return DenseResourceElementsAttr::get(type, entry->second.getRawHandle());
}

llvm::Expected<ProgramBuilder::ValueId>
ProgramBuilder::addConstant(const tazza_type &type, const void *data) {
  llvm::Expected<RankedTensorType> tensor = checkConstant(type, data);
  if (!tensor)
    return tensor.takeError();
  ArrayRef bytes(static_cast<const char *>(data), getStoredSize(*tensor));
  size_t width = llvm::divideCeil(tensor->getElementTypeBitWidth(), 8);
  if (bytes.empty() || bytes.drop_front(width) == bytes.drop_back(width))
    return appendConstant(readElements(*tensor, bytes.take_front(width)));
  llvm::Expected<AsmResourceBlob> copy = copyToBlob(bytes);
  if (!copy)
    return copy.takeError();
  return appendConstant(addResource(*tensor, std::move(*copy)));
}

llvm::Expected<ProgramBuilder::ValueId>
ProgramBuilder::lendConstant(const tazza_type &type,
                             std::shared_ptr<const void> data) {
  llvm::Expected<RankedTensorType> tensor = checkConstant(type, data.get());
  if (!tensor)
    return tensor.takeError();
  ArrayRef bytes(static_cast<const char *>(data.get()), getStoredSize(*tensor));
  if (bytes.empty())
    return appendConstant(readElements(*tensor, bytes));
  size_t width = llvm::divideCeil(tensor->getElementTypeBitWidth(), 8);
  if (!llvm::isAddrAligned(llvm::Align(width), bytes.data()))
    return makeError(TAZZA_ERROR_VALUE,
                     "a lent constant must be aligned to its elements");
  auto keep = [data = std::move(data)](void *, size_t, size_t) {};
  return appendConstant(
      addResource(*tensor, UnmanagedAsmResourceBlob::allocateWithAlign(
                               bytes, width, std::move(keep))));
}

static bool isBuildable(RegisteredOperationName name) {
  return isa<TazzaDialect, arith::ArithDialect>(name.getDialect()) ||
         name.getTypeID() == TypeID::get<tensor::DimOp>();
}

llvm::Expected<std::pair<ProgramBuilder::ValueId, int32_t>>
ProgramBuilder::addOp(StringRef name, ArrayRef<ValueId> operands,
                      StringRef attributes) {
  llvm::Expected<SmallVector<Value>> found = lookUp(operands);
  if (!found)
    return found.takeError();
  std::optional<RegisteredOperationName> opName =
      RegisteredOperationName::lookup(name, context.get());
  if (!opName || !isBuildable(*opName))
    return makeError(TAZZA_ERROR_VALUE, "there is no op '" + name + "'");
  if (llvm::Error error = checkRoomForOp())
    return error;

  OperationState state(location, *opName);
  state.addOperands(*found);
  DictionaryAttr &dictionary = parsedAttributes[attributes];
  if (!dictionary && !attributes.empty()) {
    ErrorCollector errors(context.get());
    if (failed(verifyNesting(attributes, name, context.get())))
      return errors.take(TAZZA_ERROR_VALUE);
    dictionary = dyn_cast_if_present<DictionaryAttr>(
        parseAttribute(attributes, context.get()));
    if (!dictionary)
      return makeError(TAZZA_ERROR_VALUE, formatLocation(location) + "'" +
                                              name + "' op cannot take " +
                                              attributes);
  }
  if (dictionary)
    state.addAttributes(dictionary.getValue());
  return append(state);
}

/// Makes the op with results of no type. Creating it from `state` in one step
/// would drop an attribute of the wrong kind without a word.
static OwningOpRef<Operation *> createPrototype(OperationState &state) {
  size_t numResults = state.name.hasTrait<OpTrait::NResults<3>::Impl>()   ? 3
                      : state.name.hasTrait<OpTrait::NResults<2>::Impl>() ? 2
                                                                          : 1;
  state.types.assign(numResults, NoneType::get(state.getContext()));
  OwningOpRef<Operation *> op = Operation::create(state);
  state.types.clear();
  auto emitError = [&] { return op->emitOpError(); };
  if (failed(state.name.verifyInherentAttrs(state.attributes, emitError)))
    return nullptr;
  return op;
}

/// A shape rule trusts the number and the kinds of its operands. The generated
/// verifier checks those first, so they are right if it goes on to object to a
/// prototype's results.
static llvm::Error checkOperands(Operation *prototype) {
  MLIRContext *context = prototype->getContext();
  ErrorCollector errors(context);
  Type culprit;
  ScopedDiagnosticHandler findCulprit(context, [&](Diagnostic &diagnostic) {
    for (const DiagnosticArgument &argument : diagnostic.getArguments())
      if (argument.getKind() ==
          DiagnosticArgument::DiagnosticArgumentKind::Type)
        culprit = argument.getAsType();
    return success(isa_and_present<NoneType>(culprit));
  });
  if (succeeded(prototype->getName().verifyInvariants(prototype)) ||
      isa_and_present<NoneType>(culprit))
    return llvm::Error::success();
  return errors.take(culprit ? TAZZA_ERROR_TYPE : TAZZA_ERROR_VALUE);
}

static bool hasRefusedDType(OperationState &state) {
  NamedAttrList types(
      llvm::filter_to_vector(state.attributes, [](NamedAttribute attribute) {
        return isa<TypeAttr>(attribute.getValue());
      }));
  auto emitError = [&] { return mlir::emitError(state.location); };
  return failed(state.name.verifyInherentAttrs(types, emitError));
}

llvm::Expected<std::pair<ProgramBuilder::ValueId, int32_t>>
ProgramBuilder::append(OperationState &state) {
  ErrorCollector errors(context.get());
  OwningOpRef<Operation *> prototype = createPrototype(state);
  if (!prototype)
    return errors.take(hasRefusedDType(state) ? TAZZA_ERROR_TYPE
                                              : TAZZA_ERROR_VALUE);
  if (isa<ShapeRuleOpInterface>(*prototype))
    if (llvm::Error error = checkOperands(*prototype))
      return error;
  auto inferable = dyn_cast<InferTypeOpInterface>(*prototype);
  if (inferable && failed(inferable.inferReturnTypes(
                       context.get(), location, state.operands,
                       prototype->getRawDictionaryAttrs(),
                       prototype->getPropertiesStorage(), {}, state.types))) {
    // Upstream's ops give no reason. Only the first error is kept.
    prototype->emitOpError("lacks an operand or an attribute");
    return errors.take(TAZZA_ERROR_VALUE);
  }

  // The shapes are right by now, so what remains to fail is an element type.
  OwningOpRef<Operation *> op = Operation::create(state);
  if (failed(verify(*op)) || failed(verifyInputOp(*op)))
    return errors.take(TAZZA_ERROR_TYPE);
  std::pair<ValueId, int32_t> results(values.size(), op->getNumResults());
  llvm::append_range(values, op->getResults());
  function.front().push_back(op.release());
  ++numOps;
  return results;
}

llvm::Expected<RankedTensorType>
ProgramBuilder::getTensorType(ValueId id) const {
  llvm::Expected<SmallVector<Value>> found = lookUp(id);
  if (!found)
    return found.takeError();
  if (auto type = dyn_cast<RankedTensorType>(found->front().getType()))
    return type;
  return makeError(TAZZA_ERROR_TYPE, "value " + Twine(id) + " is no tensor");
}

llvm::Expected<std::unique_ptr<Program>>
ProgramBuilder::finish(ArrayRef<ValueId> results) {
  llvm::Expected<SmallVector<Value>> found = lookUp(results);
  if (!found)
    return found.takeError();
  auto builder = OpBuilder::atBlockEnd(&function.front());
  auto returnOp = func::ReturnOp::create(builder, location, *found);
  function->setLoc(location);
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           returnOp.getOperandTypes()));
  ErrorCollector errors(context.get());
  if (failed(verifyInput(*module))) {
    returnOp.erase();
    return errors.take(TAZZA_ERROR_VALUE);
  }
  return std::make_unique<Program>(std::move(context), std::move(module));
}
