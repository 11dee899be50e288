//===- Streams.cpp - Ordering a call among CUDA streams -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Streams.h"

#include "DeviceArray.h"
#include "Errors.h"
#include "GilPolicy.h"
#include "Hooks.h"
#include "Library.h"
#include "tazza/cuda.h"

#include <nanobind/stl/vector.h>

#include <algorithm>

using namespace tazza;
using namespace tazza::python;

void python::follow(Place place, Place other) {
  if (place.stream == other.stream)
    return;
  tazza_context context = place.getContext();
  check(
      runWithoutGil([&] { return tazza_cuda_follow(&context, other.stream); }));
}

static bool isCapturing(Place place) {
  if (place.isHost() || !place.stream)
    return false;
  tazza_context context = place.getContext();
  int32_t answer;
  check(runWithoutGil(
      [&] { return tazza_cuda_is_capturing(&context, &answer); }));
  return answer;
}

void python::refuseSeedInCapture(Place place) {
  if (isCapturing(place))
    raiseError(TAZZA_ERROR_UNSUPPORTED,
               "a random fill without a seed cannot be captured into a CUDA "
               "graph, since every replay would repeat its values. Pass seed= "
               "an array on the device, and change that between replays");
}

void python::refuseBesideCapture(Place place) {
  if (place.isHost() || place.stream)
    return;
  nb::object streams = getHook("list_current_streams")(place.device);
  for (nb::handle stream : streams)
    if (isCapturing({place.device, toStream(nb::cast<intptr_t>(stream))}))
      raiseError(TAZZA_ERROR_UNSUPPORTED,
                 "a CUDA graph is being captured, and would miss this call, "
                 "which has no array of PyTorch's or CuPy's. Pass one as an "
                 "argument or as out=, or make the call before the capture");
}

void StreamJoin::addOnDevice(const ArrayView &view) {
  if (view.library && !view.library->hasStreams())
    hold(view.owner);
  void *stream = view.place.stream;
  if (stream == place.stream || std::ranges::count(others, stream))
    return;
  others.push_back(stream);
  follow(place, view.place);
}

void StreamJoin::leave() {
  for (void *stream : others) {
    Place other{place.device, stream};
    // Outside the capture, there is no work to wait for.
    if (!isCapturing(place) || isCapturing(other))
      follow(other, place);
  }
  // What is held belongs to the default stream, which has now caught up.
  if (!held.empty())
    getHook("hold_until_done")(place.device, held);
}
