//===- Streams.cpp - Waiting for streams, beside captures -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/cuda/Streams.h"

#include "core/Error.h"
#include "core/cuda/Device.h"

using namespace tazza::runtime;
using namespace tazza::runtime::cuda;

tazza_status cuda::isCapturing(Stream *stream, bool &answer) {
  CaptureStatus capture = CaptureStatus::None;
  tazza_status status = isLegacy(stream)
                            ? TAZZA_OK
                            : driver.cuStreamIsCapturing(stream, &capture);
  answer = capture != CaptureStatus::None;
  return status;
}

bool cuda::isBarredByCapture(Stream *stream) {
  CaptureStatus capture;
  return isLegacy(stream) && driver.cuStreamIsCapturing.unchecked(
                                 stream, &capture) == Result::CaptureImplicit;
}

tazza_status cuda::waitFor(Stream *stream) {
  if (isBarredByCapture(stream))
    return check(waitForAllStreams(), "waiting for the device");
  OutsideCapture outsideCapture;
  return driver.cuStreamSynchronize(stream);
}

static tazza_status waitOnDevice(Stream *stream, Stream *other) {
  Event *event;
  if (tazza_status status = driver.cuEventCreate(&event, kEventWithoutTiming))
    return status;
  tazza_status status = driver.cuEventRecord(event, other);
  if (!status)
    status = driver.cuStreamWaitEvent(stream, event, /*flags=*/0);
  // The driver keeps the event for as long as the wait needs it.
  if (!status)
    return driver.cuEventDestroy(event);
  driver.cuEventDestroy.unchecked(event);
  return status;
}

tazza_status cuda::orderAfter(Stream *stream, Stream *other) {
  if (other == stream || (isLegacy(other) && isLegacy(stream)))
    return TAZZA_OK;
  bool isCaptured, isOtherCaptured;
  if (tazza_status status = isCapturing(stream, isCaptured))
    return status;
  if (tazza_status status = isCapturing(other, isOtherCaptured))
    return status;
  // A graph cannot depend on work outside it, so that must end before a replay.
  if (isCaptured && !isOtherCaptured)
    return waitFor(other);
  // Any other stream joins the capture by waiting.
  if (isOtherCaptured && isLegacy(stream))
    return fail(TAZZA_ERROR_UNSUPPORTED,
                "the default stream cannot wait for a stream that is being "
                "captured into a CUDA graph");
  return waitOnDevice(stream, other);
}
