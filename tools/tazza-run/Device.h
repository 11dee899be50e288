//===- Device.h - Where a function runs -------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TOOLS_TAZZA_RUN_DEVICE_H
#define TAZZA_TOOLS_TAZZA_RUN_DEVICE_H

#include "tazza/runtime.h"

#include <memory>
#include <optional>
#include <string>

namespace tazza::tools {

/// The CPU or a GPU. Everything here throws an Error on failure.
class Device {
public:
  /// Stands for the ordinal of the first CUDA device that is new enough.
  static constexpr int32_t kAnyGpu = -1;

  /// Takes the ordinal of a CUDA device, or nothing for the CPU.
  static std::unique_ptr<Device> open(std::optional<int32_t> cudaOrdinal);

  virtual ~Device() = default;

  /// What to compile for, or null for the default.
  virtual const char *getTarget() const { return nullptr; }
  virtual const tazza_context *getContext() const { return nullptr; }
  /// For a report of times, as in "up to 4 threads".
  virtual std::string describe() const = 0;

  /// Points a tensor at new memory, which lives as long as the device.
  virtual void allocate(tazza_tensor &tensor) = 0;

  /// Gives a tensor here the contents of one on the host.
  virtual void store(const tazza_tensor &to, const tazza_tensor &from) = 0;

  // These return the tensor itself if no copy is needed.
  virtual tazza_tensor copyFromHost(const tazza_tensor &tensor) {
    return tensor;
  }
  virtual tazza_tensor copyToHost(const tazza_tensor &tensor) { return tensor; }

  /// Waits for the calls made so far.
  virtual void synchronize() {}
};

} // namespace tazza::tools

#endif // TAZZA_TOOLS_TAZZA_RUN_DEVICE_H
