//===- Device.cpp - A GPU's context and memory pool -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/cuda/Device.h"

#include "core/Error.h"

#include <algorithm>
#include <atomic>
#include <utility>

using namespace tazza::runtime;
using namespace tazza::runtime::cuda;

/// Mapping memory costs more than most kernels, so the pool keeps what is
/// freed. Beyond this part of the device, it gives it back at each
/// synchronization.
static constexpr uint64_t kPoolShareDivisor = 16;

static constinit Device devices[kMaxDevices] = {};
static constinit std::atomic<bool> isOpen[kMaxDevices] = {};

Result CurrentContext::enter(Context *context) {
  Context *current = nullptr;
  Result result = driver.cuCtxGetCurrent.unchecked(&current);
  if (result != Result::Success || current == context)
    return result;
  result = driver.cuCtxPushCurrent.unchecked(context);
  isPushed = result == Result::Success;
  return result;
}

void CurrentContext::leave() {
  // This fails only once the driver has shut down.
  Context *popped;
  if (std::exchange(isPushed, false))
    driver.cuCtxPopCurrent.unchecked(&popped);
}

/// Synchronizing the context would end any thread's capture, and the driver
/// cannot be asked whether there is one. Freeing memory that is not a pool's
/// waits just as long, and is permitted beside a capture.
Result cuda::waitForAllStreams() {
  OutsideCapture outsideCapture;
  void *byte;
  if (driver.cuMemAlloc.unchecked(&byte, 1) != Result::Success)
    return driver.cuCtxSynchronize.unchecked();
  return driver.cuMemFree.unchecked(byte);
}

int32_t cuda::countDevices() {
  return std::min(driver.numDevices, kMaxDevices);
}

static tazza_status checkOrdinal(int32_t ordinal) {
  if (tazza_status status = loadDriver())
    return status;
  int32_t count = countDevices();
  if (ordinal >= 0 && ordinal < count)
    return TAZZA_OK;
  return fail(TAZZA_ERROR_UNSUPPORTED,
              "there is no CUDA device %d: the driver shows %d device%s",
              ordinal, count, count == 1 ? "" : "s");
}

static tazza_status describe(int32_t ordinal, int &handle,
                             tazza_cuda_device &description) {
  int major = 0, minor = 0;
  tazza_status status = driver.cuDeviceGet(&handle, ordinal);
  if (!status)
    status = driver.cuDeviceGetName(description.name, sizeof(description.name),
                                    handle);
  if (!status)
    status = driver.cuDeviceGetAttribute(
        &major, DeviceAttribute::CapabilityMajor, handle);
  if (!status)
    status = driver.cuDeviceGetAttribute(
        &minor, DeviceAttribute::CapabilityMinor, handle);
  description.compute_capability = major * 10 + minor;
  return status;
}

tazza_status cuda::describeDevice(int32_t ordinal,
                                  tazza_cuda_device &description) {
  if (tazza_status status = checkOrdinal(ordinal))
    return status;
  int handle;
  return describe(ordinal, handle, description);
}

/// The pool is a private one, so its threshold affects no other library.
static tazza_status createPool(Device &device) {
  CurrentContext current;
  if (Result result = current.enter(device.context); result != Result::Success)
    return failWith(result, "entering the device's context");
  PoolProperties properties = {.device = device.ordinal};
  if (tazza_status status = driver.cuMemPoolCreate(&device.pool, &properties))
    return status;
  uint64_t threshold = device.totalBytes / kPoolShareDivisor;
  tazza_status status = driver.cuMemPoolSetAttribute(
      device.pool, PoolAttribute::ReleaseThreshold, &threshold);
  if (status)
    driver.cuMemPoolDestroy.unchecked(device.pool);
  return status;
}

static tazza_status setUp(int32_t ordinal) {
  SetupLock lock;
  if (isOpen[ordinal])
    return TAZZA_OK;
  OutsideCapture outsideCapture;
  Device &device = devices[ordinal];
  device.ordinal = ordinal;
  int handle;
  tazza_status status = describe(ordinal, handle, device.description);
  if (!status)
    status = driver.cuDeviceTotalMem(&device.totalBytes, handle);
  // An attempt that failed later on has already retained the context.
  if (!status && !device.context)
    status = driver.cuDevicePrimaryCtxRetain(&device.context, handle);
  int hasPools = 0;
  if (!status)
    status = driver.cuDeviceGetAttribute(&hasPools, DeviceAttribute::HasPools,
                                         handle);
  if (!status && hasPools)
    status = createPool(device);
  isOpen[ordinal] = status == TAZZA_OK;
  return status;
}

tazza_status cuda::openDevice(int32_t ordinal, const Device *&device) {
  if (tazza_status status = checkOrdinal(ordinal))
    return status;
  device = &devices[ordinal];
  return isOpen[ordinal] ? TAZZA_OK : setUp(ordinal);
}
