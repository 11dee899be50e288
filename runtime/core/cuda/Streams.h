//===- Streams.h - Waiting for streams, beside captures ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// These need the streams' context to be current.

#ifndef TAZZA_RUNTIME_CORE_CUDA_STREAMS_H
#define TAZZA_RUNTIME_CORE_CUDA_STREAMS_H

#include "core/cuda/Driver.h"

namespace tazza::runtime::cuda {

inline bool isLegacy(Stream *stream) {
  return !stream || reinterpret_cast<uintptr_t>(stream) == kLegacyStream;
}

/// Whether the stream's work goes into a graph, and does not run.
tazza_status isCapturing(Stream *stream, bool &answer);

/// Whether any use of the stream would end a capture. That holds for the legacy
/// stream, while one that it waits for is captured.
bool isBarredByCapture(Stream *stream);

/// Has the host wait for the work that a stream holds.
tazza_status waitFor(Stream *stream);

/// Makes later work on `stream` wait for what `other` holds now.
tazza_status orderAfter(Stream *stream, Stream *other);

} // namespace tazza::runtime::cuda

#endif // TAZZA_RUNTIME_CORE_CUDA_STREAMS_H
