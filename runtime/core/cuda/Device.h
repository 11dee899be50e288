//===- Device.h - A GPU's context and memory pool ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_CUDA_DEVICE_H
#define TAZZA_RUNTIME_CORE_CUDA_DEVICE_H

#include "core/cuda/Driver.h"
#include "tazza/cuda.h"

namespace tazza::runtime::cuda {

inline constexpr int32_t kMaxDevices = 64;

/// What the runtime holds on one GPU, until the process ends.
struct Device {
  int32_t ordinal;
  tazza_cuda_device description;
  size_t totalBytes;
  Context *context;
  /// Null where the device has no pools, as some virtual GPUs do not.
  Pool *pool;
};

/// How many ordinals are valid. Requires the driver.
int32_t countDevices();

/// Creates no context, which would take hundreds of megabytes of the device.
tazza_status describeDevice(int32_t ordinal, tazza_cuda_device &description);

/// Loads the driver and sets the device up, unless that is done.
tazza_status openDevice(int32_t ordinal, const Device *&device);

/// Waits for the work on every stream of the current context, and leaves the
/// capture of a graph intact. It records no message.
Result waitForAllStreams();

/// Makes a context the thread's current one, until the end of a scope.
class CurrentContext {
public:
  CurrentContext() = default;
  ~CurrentContext() { leave(); }
  CurrentContext(const CurrentContext &) = delete;
  CurrentContext &operator=(const CurrentContext &) = delete;

  /// May be called again only after `leave`. It records no message.
  Result enter(Context *context);
  void leave();

private:
  bool isPushed = false;
};

} // namespace tazza::runtime::cuda

#endif // TAZZA_RUNTIME_CORE_CUDA_DEVICE_H
