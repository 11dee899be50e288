//===- Printing.cpp - Hands messages to the application -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/Frame.h"

#include <algorithm>
#include <atomic>

using namespace tazza::runtime;

static std::atomic<tazza_printer> currentPrinter = nullptr;

tazza_printer tazza_set_printer(tazza_printer printer) {
  return currentPrinter.exchange(printer);
}

/// Points a tensor on a device at a copy in the scratch of `host`.
static bool fetchPrinted(tazza_frame &device, Frame &host,
                         tazza_tensor &tensor) {
  uint64_t bytes = tazza_dtype_size(tensor.dtype);
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    bytes *= tensor.sizes[axis];
  void *copy = host.allocateOnHost(bytes);
  if (!copy || (bytes > 0 && device.read(&device, copy, tensor.data, bytes)))
    return false;
  tensor.data = copy;
  return true;
}

void Frame::print(const tazza_message &message) {
  tazza_printer printer = currentPrinter.load();
  if (!printer)
    return;
  // The copies last for this print alone, which a loop may repeat without end.
  Frame host(/*context=*/nullptr);
  tazza_message shown = message;
  if (read) {
    auto *copies = static_cast<tazza_tensor *>(
        host.allocateOnHost(message.num_values * sizeof(tazza_tensor)));
    if (!copies)
      return;
    shown.values = copies;
    // A device that has failed goes on to fail the call.
    if (!std::all_of(copies,
                     std::copy_n(message.values, message.num_values, copies),
                     [&](tazza_tensor &tensor) {
                       return fetchPrinted(*this, host, tensor);
                     }))
      return;
  }
  floatEnvironment.leave();
  printer(&shown);
  floatEnvironment.enter();
}
