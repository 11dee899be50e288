//===- Streams.h - Ordering a call among CUDA streams -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_STREAMS_H
#define TAZZA_PYTHON_STREAMS_H

#include "ArrayView.h"

#include <vector>

namespace tazza::python {

/// Makes later work at `place` wait for the work that `other` holds now.
void follow(Place place, Place other);

/// Raises if the work at `place` goes into a CUDA graph, whose every replay
/// would use a seed that is drawn now.
void refuseSeedInCapture(Place place);

/// Raises if `place` is a default stream and the caller is capturing a graph,
/// whose replays would miss the work there.
void refuseBesideCapture(Place place);

/// Makes a call's work behave as if it ran on the stream of each of its arrays,
/// so that each library may go on to write or free them. The host waits only to
/// capture the call, for the streams that are outside the capture.
class StreamJoin {
public:
  explicit StreamJoin(Place place) : place(place) {}

  /// Orders the call after the work on an array that it uses.
  void add(const ArrayView &view) {
    if (!place.isHost() && view.place.device == place.device)
      addOnDevice(view);
  }

  /// Keeps `object` until the call's work is done, at the cost of a thread.
  void hold(nb::object object) { held.push_back(std::move(object)); }

  /// Orders the arrays' streams after the work that has been queued.
  void leave();

private:
  void addOnDevice(const ArrayView &view);

  Place place;
  std::vector<void *> others;
  std::vector<nb::object> held;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_STREAMS_H
