//===- Queue.h - Work in the order of a stream ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_CUDA_QUEUE_H
#define TAZZA_RUNTIME_CORE_CUDA_QUEUE_H

#include "core/cuda/Device.h"
#include "core/cuda/Streams.h"

namespace tazza::runtime::cuda {

/// The device and stream that a tazza_context names. Once it is open, and while
/// it lives, the device's primary context is the thread's current one. Its
/// members behave as their namesakes in tazza/cuda.h do.
class Queue {
public:
  /// Must succeed before any other use. `context` may be null.
  tazza_status open(const tazza_context *context);

  /// Gives the thread its own CUDA context back, until `enterContext`.
  void leaveContext() { current.leave(); }
  tazza_status enterContext();

  const Device &getDevice() const { return *device; }
  Stream *getStream() const { return stream; }

  tazza_status allocate(uint64_t bytes, void *&memory) const;
  tazza_status release(void *memory) const {
    return check(releaseQuietly(memory), "freeing the device's memory");
  }
  tazza_status upload(void *to, const void *from, uint64_t bytes) const;
  tazza_status download(void *to, const void *from, uint64_t bytes) const;
  tazza_status follow(Stream *other) const { return orderAfter(stream, other); }
  tazza_status synchronize() const { return waitFor(stream); }
  tazza_status isCapturing(bool &answer) const {
    return cuda::isCapturing(stream, answer);
  }

  /// Like `release`, but it records no message.
  Result releaseQuietly(void *memory) const;

  /// Whether kernels may use this address, which is not null. A kernel that
  /// tries another makes the context unusable, for every library in the
  /// process.
  tazza_status canAccess(const void *address, bool &isAccessible) const;

private:
  tazza_status refuseInCapture(const char *action) const;

  const Device *device = nullptr;
  Stream *stream = nullptr;
  CurrentContext current;
};

} // namespace tazza::runtime::cuda

#endif // TAZZA_RUNTIME_CORE_CUDA_QUEUE_H
