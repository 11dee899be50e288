//===- ConstantStore.cpp - Owns the data of constants ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/ConstantStore.h"

#include "Support/Constants.h"
#include "Support/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/xxhash.h"

#include <map>
#include <mutex>

using namespace mlir;
using namespace mlir::tazza;

std::string tazza::getResourceName(DenseResourceElementsAttr resource) {
  return getPartName(resource).substr(sizeof(kPartStart));
}

void ConstantStore::adopt(ModuleOp module) {
  std::ignore = replaceConstants(module, [&](Operation *, ElementsAttr value) {
    auto resource = dyn_cast<DenseResourceElementsAttr>(value);
    if (!resource)
      return value;
    auto [entry, isNew] = resources.try_emplace(getResourceName(resource));
    if (!isNew)
      return value;
    AsmResourceBlob &blob = *resource.getRawHandle().getBlob();
    Data data = std::make_shared<AsmResourceBlob>(std::move(blob));
    blob = UnmanagedAsmResourceBlob::allocateWithAlign(
        data->getData(), data->getDataAlignment(),
        [data](void *, size_t, size_t) {});
    entry->second = std::move(data);
    return value;
  });
}

void ConstantStore::add(StringRef resource, AsmResourceBlob data) {
  constexpr size_t kMinSharedBytes = 16 << 10;
  static std::mutex mutex;
  // Threads may still compile while the process exits.
  static auto &known =
      *new std::multimap<uint64_t, std::weak_ptr<const AsmResourceBlob>>();
  Data &entry = resources[resource];
  entry = std::make_shared<AsmResourceBlob>(std::move(data));
  ArrayRef<char> bytes = entry->getData();
  if (bytes.size() < kMinSharedBytes)
    return;
  uint64_t key = llvm::xxh3_64bits(StringRef(bytes.data(), kMinSharedBytes));

  std::lock_guard lock(mutex);
  for (auto [first, last] = known.equal_range(key); first != last; ++first) {
    if (Data other = first->second.lock(); other && other->getData() == bytes) {
      entry = other;
      return;
    }
  }
  known.emplace(key, entry);
  if (llvm::isPowerOf2_64(known.size()))
    std::erase_if(known, [](auto &item) { return item.second.expired(); });
}

ConstantStore::Data
ConstantStore::lookUp(DenseResourceElementsAttr resource) const {
  return resources.at(getResourceName(resource));
}

llvm::Expected<ConstantStore::Data>
ConstantStore::findPart(StringRef name) const {
  if (Data data = resources.lookup(name))
    return data;
  if (!name.consume_front(kLiteralPart))
    return makeError(TAZZA_ERROR_INTERNAL, "there is no constant " + name);
  std::string bytes = llvm::fromHex(name);
  llvm::Expected<AsmResourceBlob> blob =
      copyToBlob({bytes.data(), bytes.size()});
  if (!blob)
    return blob.takeError();
  return std::make_shared<AsmResourceBlob>(std::move(*blob));
}

llvm::Expected<ConstantStore::Data>
ConstantStore::joinParts(StringRef names) const {
  SmallVector<Data> parts;
  size_t size = 0;
  for (StringRef name : llvm::split(names, kPartStart)) {
    if (llvm::Error error = findPart(name).moveInto(parts.emplace_back()))
      return error;
    size =
        llvm::alignTo(size, TAZZA_ALIGNMENT) + parts.back()->getData().size();
  }
  if (parts.size() == 1)
    return parts.front();

  llvm::Expected<AsmResourceBlob> joined = allocateBlob(size);
  if (!joined)
    return joined.takeError();
  char *next = joined->getMutableData().data();
  for (const Data &part : parts) {
    next = std::fill_n(
        next, llvm::offsetToAlignedAddr(next, llvm::Align(TAZZA_ALIGNMENT)), 0);
    next = llvm::copy(part->getData(), next);
  }
  return std::make_shared<AsmResourceBlob>(std::move(*joined));
}

llvm::Expected<std::vector<BoundConstant>>
ConstantStore::bind(StringRef object) const {
  auto file = llvm::object::ObjectFile::createELFObjectFile({object, "host"});
  if (!file)
    return file.takeError();
  std::vector<BoundConstant> constants;
  for (const llvm::object::SymbolRef &symbol : (*file)->symbols()) {
    StringRef name;
    uint32_t flags = 0;
    if (llvm::Error error = joinErrors(symbol.getName().moveInto(name),
                                       symbol.getFlags().moveInto(flags)))
      return error;
    // An export puts the name of its library first.
    size_t start = name.find(kConstantsSymbol);
    if (!(flags & llvm::object::SymbolRef::SF_Undefined) ||
        start == StringRef::npos)
      continue;
    llvm::Expected<Data> data = joinParts(
        name.substr(start + kConstantsSymbol.size() + sizeof(kPartStart)));
    if (!data)
      return data.takeError();
    constants.push_back({name.str(), std::move(*data)});
  }
  return constants;
}

static llvm::Error align(AsmResourceBlob &blob) {
  const char *data = blob.getData().data();
  if (data && llvm::isAddrAligned(llvm::Align(TAZZA_ALIGNMENT), data))
    return llvm::Error::success();
  return copyToBlob(blob.getData()).moveInto(blob);
}

static llvm::Expected<ElementsAttr> detach(DenseElementsAttr literal,
                                           const Twine &name) {
  llvm::Expected<AsmResourceBlob> blob =
      allocateBlob(getStoredSize(literal.getType()));
  if (!blob)
    return blob.takeError();
  writeElements(literal, blob->getMutableData());
  return DenseResourceElementsAttr::get(literal.getType(), name.str(),
                                        std::move(*blob));
}

llvm::Error tazza::detachConstants(ModuleOp module) {
  ErrorCollector errors(module.getContext());
  std::optional<llvm::Error> failure;
  auto fails = [&](llvm::Error error) {
    if (error)
      failure = std::move(error);
    return failure.has_value();
  };
  DenseMap<Attribute, ElementsAttr> detached;
  auto replace = [&](Operation *op, ElementsAttr value) -> ElementsAttr {
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
      if (fails(succeeded(verifyResource(op, resource))
                    ? align(*resource.getRawHandle().getBlob())
                    : errors.take(TAZZA_ERROR_VALUE)))
        return nullptr;
      return value;
    }
    auto literal = dyn_cast<DenseIntOrFPElementsAttr>(value);
    if (!literal || literal.isSplat() || literal.empty() ||
        !literal.getElementType().isIntOrFloat())
      return value;
    ElementsAttr &resource = detached[literal];
    if (!resource && fails(detach(literal, "literal" + Twine(detached.size()))
                               .moveInto(resource)))
      return nullptr;
    return resource;
  };
  std::ignore = replaceConstants(module, replace);
  return failure ? std::move(*failure) : llvm::Error::success();
}

void tazza::inlineShortConstants(ModuleOp module) {
  // MLIR prints longer literals in hexadecimal too.
  constexpr int64_t kMaxElements = 100;
  std::ignore = replaceConstants(
      module, [](Operation *, ElementsAttr value) -> ElementsAttr {
        auto resource = dyn_cast<DenseResourceElementsAttr>(value);
        if (!resource || resource.getNumElements() > kMaxElements)
          return value;
        return readElements(resource.getType(), resource.getData());
      });
}
