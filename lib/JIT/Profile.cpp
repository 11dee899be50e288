//===- Profile.cpp - Times the dispatches of an executable ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/Profile.h"

#include "Codegen/Host/DeviceCode.h"
#include "Support/Error.h"
#include "core/cuda/DeviceFrame.h"

using namespace llvm;
using namespace mlir::tazza;
using namespace tazza::jit;

static constexpr size_t kMaxCalls = 1000;

Error Profile::instrument(mlir::ModuleOp module) {
  ErrorCollector errors(module.getContext());
  auto found = instrumentDispatches(module, reinterpret_cast<intptr_t>(this));
  if (failed(found))
    return errors.take(TAZZA_ERROR_VALUE);
  sites = std::move(*found);
  return Error::success();
}

SmallVector<std::pair<std::string, const void *>> Profile::getHooks() {
  return {{getCodeSymbol(kEnterHook), reinterpret_cast<const void *>(enter)},
          {getCodeSymbol(kBeginHook), reinterpret_cast<const void *>(begin)},
          {getCodeSymbol(kEndHook), reinterpret_cast<const void *>(end)}};
}

/// A GPU's launches return before their work is done.
static tazza_status waitForWork(tazza_frame *frame) {
  using tazza::runtime::cuda::DeviceFrame;
  return frame->launch ? static_cast<DeviceFrame *>(frame)->synchronize()
                       : TAZZA_OK;
}

tazza_status Profile::enter(tazza_frame *frame, int64_t, Profile *self) {
  if (self->calls.size() == kMaxCalls)
    self->calls.pop_front();
  self->calls.emplace_back().reserve(self->sites.size());
  tazza_status status = waitForWork(frame);
  self->callStart = Clock::now();
  return status;
}

tazza_status Profile::begin(tazza_frame *, int64_t, Profile *self) {
  self->dispatchStart = Clock::now();
  return TAZZA_OK;
}

tazza_status Profile::end(tazza_frame *frame, int64_t, Profile *self,
                          int64_t site, int64_t bytes, int64_t operations) {
  tazza_status status = waitForWork(frame);
  Microseconds duration = Clock::now() - self->dispatchStart;
  if (!self->calls.empty())
    self->calls.back().push_back({&self->sites[site],
                                  self->dispatchStart - self->callStart,
                                  duration, bytes, operations});
  return status;
}

Profile::Microseconds
tazza::jit::sumDurations(ArrayRef<Profile::Event> events) {
  Profile::Microseconds total(0);
  for (const Profile::Event &event : events)
    total += event.duration;
  return total;
}

ArrayRef<Profile::Event> Profile::getMedianCall() const {
  if (calls.empty())
    return {};
  auto order = to_vector_of<ArrayRef<Event>>(calls);
  // Of two calls, the first has met cold caches.
  auto *median = order.begin() + (order.size() - 1) / 2;
  std::ranges::nth_element(order, median, {}, sumDurations);
  return *median;
}
