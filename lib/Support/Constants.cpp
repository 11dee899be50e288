//===- Constants.cpp - Constants whose data is not IR ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/Constants.h"

#include "Support/Error.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringExtras.h"

#include <sys/mman.h>

using namespace mlir;
using namespace mlir::tazza;

uint64_t tazza::getStoredSize(ShapedType type) {
  return llvm::SaturatingMultiply<uint64_t>(
      type.getNumElements(),
      llvm::divideCeil(type.getElementTypeBitWidth(), 8));
}

llvm::Expected<AsmResourceBlob> tazza::allocateBlob(size_t size) {
  // Filling small pages takes three times as long.
  constexpr size_t kHugePage = size_t{2} << 20;
  bool isHuge = size >= kHugePage;
  void *memory;
  if (posix_memalign(&memory, isHuge ? kHugePage : TAZZA_ALIGNMENT,
                     std::max<size_t>(size, 1)) != 0)
    return makeError(TAZZA_ERROR_MEMORY,
                     "cannot allocate " + Twine(size) + " bytes for constants");
  if (isHuge)
    madvise(memory, size, MADV_HUGEPAGE);
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      {static_cast<char *>(memory), size}, TAZZA_ALIGNMENT,
      [](void *data, size_t, size_t) { free(data); }, /*dataIsMutable=*/true);
}

llvm::Expected<AsmResourceBlob> tazza::copyToBlob(ArrayRef<char> bytes) {
  llvm::Expected<AsmResourceBlob> blob = allocateBlob(bytes.size());
  if (blob)
    llvm::copy(bytes, blob->getMutableData().begin());
  return blob;
}

DenseElementsAttr tazza::readElements(ShapedType type, ArrayRef<char> bytes) {
  if (!type.getElementType().isInteger(1))
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  auto isTrue = [](char byte) { return byte != 0; };
  return DenseElementsAttr::get(type,
                                ArrayRef(llvm::map_to_vector(bytes, isTrue)));
}

void tazza::writeElements(DenseElementsAttr elements,
                          MutableArrayRef<char> bytes) {
  if (elements.getElementType().isInteger(1)) {
    llvm::copy(elements.getValues<bool>(), bytes.begin());
    return;
  }
  ArrayRef<char> stored = elements.getRawData();
  for (size_t at = 0; at < bytes.size(); at += stored.size())
    llvm::copy(stored, &bytes[at]);
}

LogicalResult tazza::verifyResource(Operation *op,
                                    DenseResourceElementsAttr resource) {
  DenseResourceElementsHandle handle = resource.getRawHandle();
  ShapedType type = resource.getType();
  if (!type.hasStaticShape() || !type.getElementType().isIntOrFloat())
    return op->emitOpError("needs static sizes and numbers, not ") << type;
  if (!handle.getBlob())
    return op->emitOpError("has no data: the resource '")
           << handle.getKey() << "' is missing from 'dialect_resources'";
  size_t size = handle.getBlob()->getData().size();
  if (size != getStoredSize(type))
    return op->emitOpError("needs ")
           << getStoredSize(type) << " bytes for " << type
           << ", but the resource '" << handle.getKey() << "' has " << size;
  return success();
}

LogicalResult tazza::replaceConstants(
    Operation *root,
    function_ref<ElementsAttr(Operation *, ElementsAttr)> replace) {
  WalkResult outcome = root->walk([&](Operation *op) {
    // A global of the LLVM dialect is laid out around its resources.
    if (Attribute parts = op->getAttr("value");
        parts && isa<SymbolOpInterface>(op))
      return parts.walk([&](DenseResourceElementsAttr resource) {
        return replace(op, resource) ? WalkResult::advance()
                                     : WalkResult::interrupt();
      });
    StringRef name =
        op->hasTrait<OpTrait::ConstantLike>() ? "value" : "initial_value";
    auto value = dyn_cast_if_present<ElementsAttr>(op->getAttr(name));
    if (!value || !isa<TensorType>(value.getType()))
      return WalkResult::advance();
    ElementsAttr replacement = replace(op, value);
    if (!replacement)
      return WalkResult::interrupt();
    if (replacement != value)
      op->setAttr(name, replacement);
    return WalkResult::advance();
  });
  return failure(outcome.wasInterrupted());
}

std::string tazza::getPartName(Attribute part) {
  std::string name(1, kPartStart);
  if (auto bytes = dyn_cast<StringAttr>(part))
    return name + kLiteralPart.str() + llvm::toHex(bytes.getValue());
  auto resource = cast<DenseResourceElementsAttr>(part);
  for (char c : resource.getRawHandle().getKey()) {
    if (llvm::isAlnum(c) || c == '_')
      name += c;
    else
      name += '$' + llvm::toHex(StringRef(&c, 1));
  }
  return name;
}
