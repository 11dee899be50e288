//===- Queue.cpp - Work in the order of a stream --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/cuda/Queue.h"

#include "core/Error.h"

#include <atomic>
#include <inttypes.h>
#include <string.h>

using namespace tazza::runtime;
using namespace tazza::runtime::cuda;

tazza_status Queue::open(const tazza_context *context) {
  if (tazza_status status = openDevice(context ? context->device : 0, device))
    return status;
  stream = context ? static_cast<Stream *>(context->stream) : nullptr;
  return enterContext();
}

tazza_status Queue::enterContext() {
  return check(current.enter(device->context), "entering the device's context");
}

tazza_status Queue::refuseInCapture(const char *action) const {
  bool isRefused;
  if (tazza_status status = isCapturing(isRefused))
    return status;
  if (!isRefused)
    return TAZZA_OK;
  return fail(TAZZA_ERROR_UNSUPPORTED,
              "cannot %s while the stream is captured into a CUDA graph",
              action);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

tazza_status Queue::allocate(uint64_t bytes, void *&memory) const {
  memory = nullptr;
  if (bytes == 0)
    return TAZZA_OK;
  if (!device->pool)
    if (tazza_status status =
            refuseInCapture("allocate on a device that has no memory pools"))
      return status;
  OutsideCapture outsideCapture;
  Result result = Result::OutOfMemory;
  if (bytes <= device->totalBytes)
    result = device->pool ? driver.cuMemAllocFromPoolAsync.unchecked(
                                &memory, bytes, device->pool, stream)
                          : driver.cuMemAlloc.unchecked(&memory, bytes);
  if (result == Result::Success)
    return TAZZA_OK;
  memory = nullptr;
  if (result != Result::OutOfMemory)
    return failWith(result, "allocating the device's memory");
  return fail(TAZZA_ERROR_MEMORY,
              "cannot allocate %" PRIu64
              " bytes: CUDA device %d is out of memory (it has %zu in all)",
              bytes, device->ordinal, device->totalBytes);
}

Result Queue::releaseQuietly(void *memory) const {
  if (!memory)
    return Result::Success;
  OutsideCapture outsideCapture;
  bool isBarred = isBarredByCapture(stream);
  if (device->pool && !isBarred)
    return driver.cuMemFreeAsync.unchecked(memory, stream);
  // Freeing never waits for a pool's memory, and need not for any other.
  Result result = isBarred ? waitForAllStreams()
                           : driver.cuStreamSynchronize.unchecked(stream);
  return result == Result::Success ? driver.cuMemFree.unchecked(memory)
                                   : result;
}

/// Whether the driver has mapped this address for the current context.
static tazza_status isMapped(const void *address, bool &answer) {
  void *alias = nullptr;
  Result result = driver.cuPointerGetAttribute.unchecked(
      &alias, PointerAttribute::DevicePointer, address);
  answer = result == Result::Success && alias == address;
  if (result == Result::Success || result == Result::InvalidValue)
    return TAZZA_OK;
  return failWith(result, driver.cuPointerGetAttribute.name);
}

/// Allocators hand out the same addresses again and again, so a device keeps
/// those that it last found mapped. An entry gone stale costs only a diagnosis.
static std::atomic<const void *> &getKnownAddress(const Device &device,
                                                  const void *address) {
  constexpr int kIndexBits = 8;
  static constinit std::atomic<const void *> known[kMaxDevices]
                                                  [1 << kIndexBits] = {};
  // Fibonacci hashing, since an address's low bits are mostly zeros.
  uint64_t hash = reinterpret_cast<uintptr_t>(address) * 0x9E37'79B9'7F4A'7C15;
  return known[device.ordinal][hash >> (64 - kIndexBits)];
}

tazza_status Queue::canAccess(const void *address, bool &isAccessible) const {
  std::atomic<const void *> &known = getKnownAddress(*device, address);
  isAccessible = known.load(std::memory_order_relaxed) == address;
  if (isAccessible)
    return TAZZA_OK;
  if (tazza_status status = isMapped(address, isAccessible))
    return status;
  // What a graph allocates is mapped only when the graph is launched.
  if (!isAccessible)
    return isCapturing(isAccessible);
  known.store(address, std::memory_order_relaxed);
  return TAZZA_OK;
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

tazza_status Queue::upload(void *to, const void *from, uint64_t bytes) const {
  if (bytes == 0)
    return TAZZA_OK;
  // A replay would make the copy again, when the host's memory is gone.
  if (tazza_status status = refuseInCapture("copy from the host"))
    return status;
  // The driver reads pageable memory before it returns, but pinned memory only
  // when the stream gets there.
  bool isPinned;
  if (tazza_status status = isMapped(from, isPinned))
    return status;
  if (!isPinned)
    return driver.cuMemcpyHtoDAsync(to, from, bytes, stream);

  void *pageable = tazza_allocate(bytes);
  if (!pageable)
    return TAZZA_ERROR_MEMORY;
  memcpy(pageable, from, bytes);
  tazza_status status = driver.cuMemcpyHtoDAsync(to, pageable, bytes, stream);
  tazza_release(pageable);
  return status;
}

tazza_status Queue::download(void *to, const void *from, uint64_t bytes) const {
  if (bytes == 0)
    return TAZZA_OK;
  if (tazza_status status = refuseInCapture(
          "read the device's data, as checking an index or a size that depends "
          "on data must,"))
    return status;
  if (tazza_status status = driver.cuMemcpyDtoHAsync(to, from, bytes, stream))
    return status;
  return synchronize();
}
