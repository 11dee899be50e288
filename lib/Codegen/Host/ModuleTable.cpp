//===- ModuleTable.cpp - The table of a module's functions ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/ModuleTable.h"

#include "Support/ABI.h"
#include "Support/FunctionEdits.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::tazza;

static Value getAddress(ImplicitLocOpBuilder &b, StringAttr symbol) {
  auto pointer = LLVM::LLVMPointerType::get(b.getContext());
  if (!symbol)
    return LLVM::ZeroOp::create(b, pointer);
  return LLVM::AddressOfOp::create(b, pointer, symbol);
}

Value tazza::createString(ImplicitLocOpBuilder &b, SymbolTable &symbols,
                          StringRef text) {
  StringAttr bytes = b.getStringAttr(text.str() + '\0');
  OpBuilder detached(b.getContext());
  auto global = LLVM::GlobalOp::create(
      detached, b.getLoc(),
      LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::Private, "text", bytes);
  return getAddress(b, symbols.insert(global));
}

namespace {
/// Builds constants that are laid out as the C structs of abi.h.
class TableBuilder {
public:
  explicit TableBuilder(SymbolTable &symbols)
      : symbols(symbols),
        b(symbols.getOp()->getLoc(), symbols.getOp()->getContext()) {}

  void defineModule(ArrayRef<FunctionEntry> entries, const DeviceCode *device);

private:
  Value makeInteger(int64_t value, unsigned width) {
    return LLVM::ConstantOp::create(b, b.getIntegerType(width), value);
  }
  Value makeStruct(ArrayRef<Value> fields);
  Value makeRow(ArrayRef<Value> items);
  Value makeType(Type type);
  Value makeFunction(const FunctionEntry &entry, StringAttr deviceCode);
  Value makeDeviceCode(const DeviceCode &device);
  Value makeState();

  /// Defines a global, whose value `build` makes.
  StringAttr define(StringRef name, LLVM::Linkage linkage,
                    function_ref<Value()> build);

  /// Defines an array of what `build` makes of each item.
  template <typename Range, typename Build>
  StringAttr defineArray(Range &&items, Build build) {
    return define("table", LLVM::Linkage::Private,
                  [&] { return makeRow(llvm::map_to_vector(items, build)); });
  }

  template <typename Range, typename Build>
  Value makeArray(Range &&items, Build build) {
    return getAddress(b, defineArray(items, build));
  }

  SymbolTable &symbols;
  ImplicitLocOpBuilder b;
  DenseMap<ArrayRef<int64_t>, StringAttr> sizeArrays;
};
} // namespace

Value TableBuilder::makeStruct(ArrayRef<Value> fields) {
  Value result = LLVM::ZeroOp::create(
      b, LLVM::LLVMStructType::getLiteral(
             b.getContext(), llvm::to_vector(ValueRange(fields).getTypes())));
  for (auto [position, field] : llvm::enumerate(fields))
    result = LLVM::InsertValueOp::create(b, result, field, position);
  return result;
}

/// A struct of equal fields has an array's layout, and so has a struct of such
/// structs. LLVM copies all of a struct for each field that is inserted.
Value TableBuilder::makeRow(ArrayRef<Value> items) {
  constexpr size_t kMaxFields = 32;
  if (items.size() <= kMaxFields)
    return makeStruct(items);
  size_t half = items.size() / 2;
  return makeStruct(
      {makeRow(items.take_front(half)), makeRow(items.drop_front(half))});
}

StringAttr TableBuilder::define(StringRef name, LLVM::Linkage linkage,
                                function_ref<Value()> build) {
  OpBuilder::InsertionGuard guard(b);
  auto *initializer = new Block;
  b.setInsertionPointToEnd(initializer);
  Value value = build();
  LLVM::ReturnOp::create(b, value);
  b.clearInsertionPoint();
  auto global = LLVM::GlobalOp::create(b, value.getType(), /*isConstant=*/true,
                                       linkage, name, Attribute());
  global.getInitializerRegion().push_back(initializer);
  return symbols.insert(global);
}

Value TableBuilder::makeType(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  StringAttr sizes = sizeArrays.lookup(tensor.getShape());
  if (!sizes)
    sizes = sizeArrays[tensor.getShape()] =
        defineArray(tensor.getShape(), [&](int64_t size) {
          return makeInteger(ShapedType::isDynamic(size) ? TAZZA_DYNAMIC : size,
                             64);
        });
  return makeStruct({makeInteger(*getABIDType(tensor.getElementType()), 32),
                     makeInteger(tensor.getRank(), 32), getAddress(b, sizes)});
}

Value TableBuilder::makeState() {
  OpBuilder detached(b.getContext());
  Type word = b.getI64Type();
  return getAddress(
      b, symbols.insert(LLVM::GlobalOp::create(
             detached, b.getLoc(), word, /*isConstant=*/false,
             LLVM::Linkage::Internal, "state", b.getZeroAttr(word))));
}

Value TableBuilder::makeDeviceCode(const DeviceCode &device) {
  auto makeKernel = [&](StringRef launch) {
    return makeStruct({getAddress(b, b.getStringAttr(getEntrySymbol(launch))),
                       getAddress(b, b.getStringAttr(getPTXSymbol(launch)))});
  };
  return makeStruct({makeInteger(device.chip.computeCapability, 32),
                     makeInteger(device.chip.driverVersion, 32),
                     makeInteger(device.launches.size(), 64),
                     makeArray(device.launches, makeKernel),
                     makeInteger(device.constantsSize, 64),
                     getAddress(b, device.constants), makeState()});
}

Value TableBuilder::makeFunction(const FunctionEntry &entry,
                                 StringAttr deviceCode) {
  FunctionType signature = entry.outer.type;
  std::string flags(signature.getNumInputs(), '\0');
  for (int32_t position : entry.hostArguments)
    if (deviceCode && position >= 0 && position < std::ssize(flags))
      flags[position] = TAZZA_ON_HOST;
  for (unsigned position : entry.outer.written.set_bits())
    flags[position] = TAZZA_WRITTEN;
  bool hasFlags = deviceCode || entry.outer.written.any();
  SmallVector<Type> types(signature.getInputs());
  llvm::append_range(types, signature.getResults());
  return makeStruct(
      {createString(b, symbols, entry.name),
       makeInteger(signature.getNumInputs(), 32),
       makeInteger(signature.getNumResults(), 32),
       makeArray(types, [&](Type type) { return makeType(type); }),
       makeInteger(entry.planSize, 64), getAddress(b, entry.shapes),
       getAddress(b, entry.run), getAddress(b, deviceCode),
       hasFlags ? createString(b, symbols, flags) : getAddress(b, {})});
}

void TableBuilder::defineModule(ArrayRef<FunctionEntry> entries,
                                const DeviceCode *device) {
  StringAttr deviceCode;
  if (device)
    deviceCode = define("device_code", LLVM::Linkage::Private,
                        [&] { return makeDeviceCode(*device); });
  bool hasWrites = llvm::any_of(entries, [](const FunctionEntry &entry) {
    return entry.outer.written.any();
  });
  int version = hasWrites ? TAZZA_ABI_VERSION_WITH_WRITES : TAZZA_ABI_VERSION;
  define(TAZZA_MODULE_SYMBOL, LLVM::Linkage::External, [&] {
    return makeStruct({makeInteger(version, 32),
                       makeInteger(entries.size(), 32),
                       makeArray(entries, [&](const FunctionEntry &entry) {
                         return makeFunction(entry, deviceCode);
                       })});
  });
}

DictionaryAttr tazza::describeFunction(func::FuncOp function) {
  FunctionType signature = getSignature(function);
  Builder b(function);
  NamedAttrList fields;
  fields.set("name", function.getNameAttr());
  fields.set("type", TypeAttr::get(signature));
  if (ArrayAttr all = function.getResAttrsAttr())
    fields.set("results", all);
  if (ArrayAttr all = function.getArgAttrsAttr()) {
    ArrayRef<Attribute> arguments =
        all.getValue().take_front(signature.getNumInputs());
    fields.set("arguments", b.getArrayAttr(arguments));
    ArrayRef<Attribute> buffers = all.getValue().drop_front(arguments.size());
    if (!buffers.empty())
      fields.set("results",
                 b.getArrayAttr(buffers.take_front(signature.getNumResults())));
  }
  if (Attribute positions = function->getAttr(kHostArgumentsAttr))
    fields.set("on_host", positions);
  if (Attribute positions = function->getAttr(kUpdatesAttr))
    fields.set("updates", positions);
  return fields.getDictionary(b.getContext());
}

void tazza::defineModuleTable(SymbolTable &symbols,
                              ArrayRef<FunctionEntry> entries,
                              const DeviceCode *device) {
  TableBuilder(symbols).defineModule(entries, device);
}
