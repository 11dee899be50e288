//===- Graphs.cpp - The driver's captures, and what a graph owns ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/driver/EntryPoints.h"
#include "simt/driver/State.h"

#include <utility>

using namespace tazza::simt;

namespace tazza::runtime::cuda {

void Graph::destroy() {
  for (UserObject object : std::exchange(objects, {}))
    object.destroy(object.pointer);
  ++id;
}

static CaptureStatus getStatus(State &state, Stream *handle) {
  // Asking is the one use that does not end the capture.
  if (state.isBarred(handle))
    fail(Result::CaptureImplicit);
  return state.isCapturing(state.getStream(handle)) ? CaptureStatus::Active
                                                    : CaptureStatus::None;
}

Result cuStreamIsCapturing(Stream *stream, CaptureStatus *status) {
  return serve([&](State &state) { *status = getStatus(state, stream); });
}

Result cuStreamGetCaptureInfo_v2(Stream *stream, CaptureStatus *status,
                                 uint64_t *id, Graph **graph,
                                 const void **dependencies,
                                 size_t *numDependencies) {
  return serve([&](State &state) {
    *status = getStatus(state, stream);
    *id = state.graph.id;
    *graph = *status == CaptureStatus::Active ? &state.graph : nullptr;
  });
}

Result cuThreadExchangeStreamCaptureMode(CaptureMode *mode) {
  return serve(
      [&](State &) { std::swap(*mode, ThreadState::get().captureMode); });
}

Result cuUserObjectCreate(UserObject **object, void *pointer,
                          void (*destroy)(void *), unsigned references,
                          unsigned flags) {
  return serve([&](State &state) {
    if (references != 1 || flags != kDestructorIsNotAwaited)
      fail(Result::InvalidValue, "only objects with one owner are emulated");
    *object = state.userObjects.add(
        std::make_shared<UserObject>(UserObject{destroy, pointer}));
  });
}

Result cuUserObjectRelease(UserObject *object, unsigned references) {
  return serve([&](State &state) {
    state.userObjects.get(object)->destroy(object->pointer);
    state.userObjects.erase(object);
  });
}

Result cuGraphRetainUserObject(Graph *graph, UserObject *object,
                               unsigned references, unsigned flags) {
  return serve([&](State &state) {
    if (graph != &state.graph || flags != kMoveReferences)
      fail(Result::InvalidValue, "only a move into a capture is emulated");
    graph->objects.push_back(*state.userObjects.get(object));
    state.userObjects.erase(object);
  });
}

} // namespace tazza::runtime::cuda
