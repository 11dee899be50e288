//===- Device.cpp - Where a function runs ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza-run/Device.h"

#include "support/Error.h"
#include "tazza/cuda.h"

#include <algorithm>
#include <vector>

using namespace tazza::tools;

static void check(tazza_status status) {
  if (status != TAZZA_OK)
    throw Error(tazza_last_error());
}

static uint64_t countBytes(const tazza_tensor &tensor) {
  uint64_t bytes = tazza_dtype_size(tensor.dtype);
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    bytes *= tensor.sizes[axis];
  return bytes;
}

namespace {
class Cpu : public Device {
public:
  std::string describe() const override {
    return "up to " + formatCount(tazza_get_num_threads(), "thread");
  }

  void allocate(tazza_tensor &tensor) override {
    tensor.data =
        memory.emplace_back(tazza_allocate(countBytes(tensor)), tazza_release)
            .get();
    check(tensor.data ? TAZZA_OK : TAZZA_ERROR_MEMORY);
  }

  void store(const tazza_tensor &to, const tazza_tensor &from) override {
    std::copy_n(static_cast<const char *>(from.data), countBytes(from),
                static_cast<char *>(to.data));
  }

private:
  std::vector<std::unique_ptr<void, void (*)(void *)>> memory;
};

class Gpu : public Device {
public:
  explicit Gpu(int32_t ordinal) {
    context.device = ordinal;
    check(tazza_cuda_describe(ordinal, &description));
    check(tazza_cuda_choose_target(ordinal, &target));
  }

  ~Gpu() override {
    for (void *block : memory)
      tazza_cuda_release(&context, block);
  }

  const char *getTarget() const override { return target; }
  const tazza_context *getContext() const override { return &context; }
  std::string describe() const override {
    return std::string("on ") + description.name;
  }

  void allocate(tazza_tensor &tensor) override {
    check(tazza_cuda_allocate(&context, countBytes(tensor), &tensor.data));
    memory.push_back(tensor.data);
  }

  void store(const tazza_tensor &to, const tazza_tensor &from) override {
    check(tazza_cuda_upload(&context, to.data, from.data, countBytes(from)));
  }

  tazza_tensor copyFromHost(const tazza_tensor &tensor) override {
    tazza_tensor copy = tensor;
    allocate(copy);
    store(copy, tensor);
    return copy;
  }

  tazza_tensor copyToHost(const tazza_tensor &tensor) override {
    tazza_tensor copy = tensor;
    host.allocate(copy);
    check(tazza_cuda_download(&context, copy.data, tensor.data,
                              countBytes(copy)));
    return copy;
  }

  void synchronize() override { check(tazza_cuda_synchronize(&context)); }

private:
  tazza_context context = {};
  tazza_cuda_device description = {};
  const char *target = nullptr;
  std::vector<void *> memory;
  Cpu host;
};
} // namespace

std::unique_ptr<Device> Device::open(std::optional<int32_t> cudaOrdinal) {
  if (cudaOrdinal == kAnyGpu)
    check(tazza_cuda_choose_device(&*cudaOrdinal));
  if (cudaOrdinal)
    return std::make_unique<Gpu>(*cudaOrdinal);
  return std::make_unique<Cpu>();
}
