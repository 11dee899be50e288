//===- CallTest.cpp - Tests of calling compiled functions -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// The functions here follow the ABI by hand, so these tests need no compiler.

#include "tazza/runtime.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstdlib>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

static tazza_tensor makeTensor(float *data, std::vector<int64_t> sizes) {
  tazza_tensor tensor = {};
  tensor.data = data;
  tensor.dtype = TAZZA_FLOAT32;
  tensor.rank = sizes.size();
  uint64_t stride = 1;
  for (int32_t axis = tensor.rank - 1; axis >= 0; --axis) {
    tensor.sizes[axis] = sizes[axis];
    tensor.strides[axis] = stride;
    stride *= sizes[axis];
  }
  return tensor;
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

static tazza_status planRows(tazza_frame *, const tazza_tensor *arguments,
                             const tazza_tensor *, int64_t *plan) {
  plan[0] = plan[1] = arguments[0].sizes[0];
  return TAZZA_OK;
}

static tazza_status runNegateAndSum(tazza_frame *,
                                    const tazza_tensor *arguments,
                                    const tazza_tensor *results,
                                    int64_t *plan) {
  const auto *x = static_cast<const float *>(arguments[0].data);
  auto *negated = static_cast<float *>(results[0].data);
  auto *sums = static_cast<float *>(results[1].data);
  for (int64_t i = 0; i < plan[0] * 3; ++i)
    negated[i] = -x[i];
  for (int64_t row = 0; row < plan[0]; ++row)
    sums[row] = x[3 * row] + x[3 * row + 1] + x[3 * row + 2];
  return TAZZA_OK;
}

namespace {
/// A valid call of f: (?x3) -> (?x3, ?), for a test to spoil.
class Call : public testing::Test {
protected:
  static constexpr int64_t kSizes[] = {TAZZA_DYNAMIC, 3};
  static constexpr tazza_type kTypes[] = {{TAZZA_FLOAT32, 2, kSizes},
                                          {TAZZA_FLOAT32, 2, kSizes},
                                          {TAZZA_FLOAT32, 1, kSizes}};

  tazza_status call() { return tazza_call(&function, nullptr, &x, results); }
  tazza_status prepare() {
    return tazza_prepare(&function, nullptr, &x, results, plan);
  }
  tazza_status execute() {
    return tazza_execute(&function, nullptr, &x, results, plan);
  }

  template <typename Provide>
  tazza_status callWith(Provide provide) {
    return tazza_call_with_provider(
        &function, nullptr, &x, results,
        [](void *user, tazza_tensor *results) -> tazza_status {
          return (*static_cast<Provide *>(user))(results);
        },
        &provide);
  }

  void expectRefusal(const std::string &message,
                     tazza_status status = TAZZA_ERROR_VALUE) {
    std::array before = memory;
    EXPECT_EQ(call(), status);
    EXPECT_THAT(tazza_last_error(), HasSubstr(message));
    EXPECT_EQ(memory, before);
  }

  tazza_function function = {"f", 1, 2, kTypes, 2, planRows, runNegateAndSum,
                             {},  {}};
  /// The three tensors lie end to end, which is not an overlap.
  std::array<float, 14> memory = {1, 2, 3, 4, 5, 6};
  tazza_tensor x = makeTensor(&memory[0], {2, 3});
  tazza_tensor results[2] = {makeTensor(&memory[6], {2, 3}),
                             makeTensor(&memory[12], {2})};
  int64_t plan[2] = {};
};
} // namespace

TEST_F(Call, ComputesInOneStep) {
  ASSERT_EQ(call(), TAZZA_OK);
  EXPECT_THAT(memory,
              ElementsAre(1, 2, 3, 4, 5, 6, -1, -2, -3, -4, -5, -6, 6, 15));
}

TEST_F(Call, PreparesThenExecutes) {
  results[0] = results[1] = {};
  ASSERT_EQ(prepare(), TAZZA_OK);
  EXPECT_EQ(results[0].dtype, TAZZA_FLOAT32);
  EXPECT_EQ(results[0].rank, 2);
  EXPECT_THAT(std::vector(results[0].sizes, results[0].sizes + 2),
              ElementsAre(2, 3));
  EXPECT_THAT(std::vector(results[0].strides, results[0].strides + 2),
              ElementsAre(3, 1));

  results[0].data = &memory[6];
  EXPECT_EQ(execute(), TAZZA_ERROR_VALUE);
  EXPECT_STREQ(tazza_last_error(),
               "function 'f': result 1 has shape [2], but its data is null");
  results[1].data = &memory[12];
  ASSERT_EQ(execute(), TAZZA_OK);
  EXPECT_EQ(memory[13], 15);
}

TEST_F(Call, HoldsALargePlan) {
  function.plan_size = 10'000;
  function.shapes = [](tazza_frame *, const tazza_tensor *,
                       const tazza_tensor *, int64_t *plan) -> tazza_status {
    std::fill_n(plan, 10'000, 2);
    return TAZZA_OK;
  };
  EXPECT_EQ(call(), TAZZA_OK);
  EXPECT_EQ(callWith([](tazza_tensor *) { return TAZZA_OK; }), TAZZA_OK);
  results[1] = {};
  EXPECT_EQ(tazza_prepare(&function, nullptr, &x, results, nullptr), TAZZA_OK);
  EXPECT_EQ(results[1].sizes[0], 2);
}

TEST_F(Call, HasItsResultsProvided) {
  results[0] = results[1] = {};
  auto provide = [&](tazza_tensor *results) {
    EXPECT_THAT(std::vector(results[0].sizes, results[0].sizes + 2),
                ElementsAre(2, 3));
    results[0].data = &memory[6];
    results[1].data = &memory[12];
    return TAZZA_OK;
  };
  ASSERT_EQ(callWith(provide), TAZZA_OK);
  EXPECT_THAT(memory,
              ElementsAre(1, 2, 3, 4, 5, 6, -1, -2, -3, -4, -5, -6, 6, 15));
}

TEST_F(Call, EndsWhereItsProviderFails) {
  std::array before = memory;
  EXPECT_EQ(callWith([](tazza_tensor *) { return 77; }), 77);
  results[1].data = nullptr;
  EXPECT_EQ(callWith([](tazza_tensor *) { return TAZZA_OK; }),
            TAZZA_ERROR_VALUE);
  EXPECT_THAT(tazza_last_error(), HasSubstr("its data is null"));
  EXPECT_EQ(memory, before);
}

TEST_F(Call, AsksForNoResultsAfterAFailedCheck) {
  auto provide = [](tazza_tensor *) {
    ADD_FAILURE();
    return TAZZA_OK;
  };
  function.shapes = [](tazza_frame *, const tazza_tensor *,
                       const tazza_tensor *,
                       int64_t *) -> tazza_status { return TAZZA_ERROR_INDEX; };
  EXPECT_EQ(callWith(provide), TAZZA_ERROR_INDEX);
  x.dtype = TAZZA_INT32;
  EXPECT_EQ(callWith(provide), TAZZA_ERROR_TYPE);
}

TEST_F(Call, AcceptsEmptyTensorsWithAnyDataAndStrides) {
  x = makeTensor(nullptr, {0, 3});
  x.strides[1] = -7;
  results[0] = makeTensor(&memory[0], {0, 3});
  results[1] = makeTensor(&memory[0], {0});
  EXPECT_EQ(call(), TAZZA_OK);
}

TEST_F(Call, AcceptsAnyStrideOnAnAxisOfSizeOne) {
  x.sizes[0] = results[0].sizes[0] = results[1].sizes[0] = 1;
  x.strides[0] = results[0].strides[0] = results[1].strides[0] = 0;
  EXPECT_EQ(call(), TAZZA_OK);
}

TEST_F(Call, RefusesAWrongDType) {
  x.dtype = TAZZA_INT32;
  expectRefusal("function 'f': argument 0 has dtype int32, expected float32",
                TAZZA_ERROR_TYPE);
  x.dtype = 99;
  expectRefusal("has the unknown dtype 99", TAZZA_ERROR_TYPE);
}

TEST_F(Call, RefusesAWrongRank) {
  x = makeTensor(&memory[0], {6});
  expectRefusal("argument 0 has rank 1 and shape [6], expected rank 2 and "
                "shape [?, 3]");
  x.rank = 1000;
  expectRefusal("argument 0 has rank 1000, expected rank 2");
}

TEST_F(Call, RefusesWrongSizes) {
  x = makeTensor(&memory[0], {3, 2});
  expectRefusal("argument 0 has shape [3, 2], expected [?, 3]");
  x = makeTensor(&memory[0], {-1, 3});
  expectRefusal("argument 0 has shape [-1, 3], but a size cannot be negative");
  x = makeTensor(&memory[0], {int64_t{1} << 60, 3});
  expectRefusal("[1152921504606846976, 3] of float32, whose size in bytes "
                "overflows");
}

TEST_F(Call, RefusesOtherStrides) {
  x.strides[0] = 1;
  x.strides[1] = 2;
  expectRefusal("argument 0 has shape [2, 3] and strides [1, 2], expected the "
                "dense, row-major strides [3, 1]");
}

TEST_F(Call, RefusesNullOrMisalignedData) {
  x.data = nullptr;
  expectRefusal("argument 0 has shape [2, 3], but its data is null");
  x.data = reinterpret_cast<char *>(&memory[0]) + 2;
  expectRefusal("float32 must be aligned to 4 bytes");
}

TEST_F(Call, RefusesAWrongResult) {
  results[1].sizes[0] = 1;
  expectRefusal("result 1 has shape [1], expected [2]");
}

TEST_F(Call, RefusesOverlap) {
  results[1].data = &memory[11];
  expectRefusal("result 1 overlaps result 0");
  results[0].data = &memory[5];
  expectRefusal("result 0 overlaps argument 0");
  std::swap(x.data, results[0].data);
  expectRefusal("result 0 overlaps argument 0");
}

TEST_F(Call, RefusesImpossibleResultSizes) {
  function.shapes = nullptr;
  plan[0] = -1;
  EXPECT_EQ(prepare(), TAZZA_ERROR_VALUE);
  EXPECT_THAT(tazza_last_error(), HasSubstr("result 0 has shape [-1, 3]"));
  plan[0] = INT64_MAX / 8;
  EXPECT_EQ(prepare(), TAZZA_ERROR_MEMORY);
  EXPECT_THAT(tazza_last_error(), HasSubstr("overflows"));
}

TEST_F(Call, ReportsAFailedCheckWithItsValues) {
  function.shapes = [](tazza_frame *frame, const tazza_tensor *,
                       const tazza_tensor *, int64_t *) -> tazza_status {
    const int64_t values[] = {7, INT64_MIN};
    frame->fail(frame, "100%s: {} is not {} or {}", values, 2);
    return TAZZA_ERROR_INDEX;
  };
  expectRefusal("100%s: 7 is not -9223372036854775808 or {}",
                TAZZA_ERROR_INDEX);
}

TEST(DType, HasANameAndASize) {
  EXPECT_STREQ(tazza_dtype_name(TAZZA_BFLOAT16), "bfloat16");
  EXPECT_EQ(tazza_dtype_size(TAZZA_UINT64), 8);
  for (tazza_dtype unknown : {-1, TAZZA_FLOAT64 + 1}) {
    EXPECT_EQ(tazza_dtype_name(unknown), nullptr);
    EXPECT_EQ(tazza_dtype_size(unknown), 0);
  }
}

//===----------------------------------------------------------------------===//
// The frame
//===----------------------------------------------------------------------===//

/// Runs `body` as the compiled code of a function that has no tensors.
template <typename Body>
static void withFrame(const tazza_context *context, Body body) {
  tazza_function function = {};
  function.run = [](tazza_frame *frame, const tazza_tensor *,
                    const tazza_tensor *, int64_t *plan) -> tazza_status {
    (*reinterpret_cast<Body *>(*plan))(frame);
    return TAZZA_OK;
  };
  auto plan = reinterpret_cast<int64_t>(&body);
  EXPECT_EQ(tazza_execute(&function, context, nullptr, nullptr, &plan),
            TAZZA_OK);
}

namespace {
/// A context whose allocator knows what is still allocated.
struct TrackingContext : tazza_context {
  TrackingContext() : tazza_context{} {
    user = this;
    allocate = [](void *user, uint64_t bytes) {
      auto &self = *static_cast<TrackingContext *>(user);
      void *memory = tazza_allocate(bytes + self.misalignment);
      if (!memory)
        return memory;
      return *self.live.insert(static_cast<char *>(memory) + self.misalignment)
                  .first;
    };
    release = [](void *user, void *memory) {
      auto &self = *static_cast<TrackingContext *>(user);
      EXPECT_EQ(self.live.erase(memory), 1u);
      tazza_release(static_cast<char *>(memory) - self.misalignment);
    };
  }

  std::set<void *> live;
  uint64_t misalignment = 0;
};
} // namespace

static void fillScratch(tazza_frame *frame) {
  for (uint64_t bytes : {0, 1, 100, 1 << 20}) {
    void *memory = frame->allocate(frame, bytes);
    ASSERT_NE(memory, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % TAZZA_ALIGNMENT, 0u);
    std::memset(memory, 0xFF, bytes);
  }
}

TEST(Frame, ReleasesScratchWhenTheCallEnds) {
  withFrame(nullptr, fillScratch);
  TrackingContext context;
  withFrame(&context, [&](tazza_frame *frame) {
    fillScratch(frame);
    EXPECT_EQ(context.live.size(), 4u);
  });
  EXPECT_THAT(context.live, testing::IsEmpty());
}

TEST(Frame, ReportsALackOfMemory) {
  auto askTooMuch = [](tazza_frame *frame) {
    EXPECT_EQ(frame->allocate(frame, uint64_t{1} << 50), nullptr);
    EXPECT_THAT(tazza_last_error(), HasSubstr("11258999068426"));
    EXPECT_EQ(frame->allocate(frame, UINT64_MAX), nullptr);
    EXPECT_THAT(tazza_last_error(), HasSubstr("2^63 bytes or more"));
  };
  withFrame(nullptr, askTooMuch);
  TrackingContext context;
  withFrame(&context, askTooMuch);
}

TEST(Frame, RefusesAMisalignedAllocator) {
  TrackingContext context;
  context.misalignment = 16;
  withFrame(&context, [](tazza_frame *frame) {
    EXPECT_EQ(frame->allocate(frame, 8), nullptr);
    EXPECT_THAT(tazza_last_error(), HasSubstr("not aligned to 64 bytes"));
  });
  EXPECT_THAT(context.live, testing::IsEmpty());
}

static int numFound;

/// A function without tensors whose `shapes` stores a value for `run`, where it
/// may. `run` counts the times that it finds one.
static tazza_function makeHandover() {
  numFound = 0;
  tazza_function function = {};
  function.plan_size = 1;
  function.shapes = [](tazza_frame *frame, const tazza_tensor *,
                       const tazza_tensor *results,
                       int64_t *plan) -> tazza_status {
    auto *value = static_cast<int *>(frame->allocate(frame, sizeof(int)));
    *value = 42;
    *plan = results ? 0 : reinterpret_cast<int64_t>(value);
    return TAZZA_OK;
  };
  function.run = [](tazza_frame *, const tazza_tensor *, const tazza_tensor *,
                    int64_t *plan) -> tazza_status {
    numFound += *plan && *reinterpret_cast<int *>(*plan) == 42;
    return TAZZA_OK;
  };
  return function;
}

TEST(Frame, KeepsWhatShapesStoredForRun) {
  tazza_function function = makeHandover();
  TrackingContext context;
  tazza_tensor unused;
  ASSERT_EQ(tazza_call(&function, &context, nullptr, &unused), TAZZA_OK);
  EXPECT_EQ(numFound, 1);

  auto provide = [](void *user, tazza_tensor *) -> tazza_status {
    EXPECT_EQ(static_cast<TrackingContext *>(user)->live.size(), 1u);
    return TAZZA_OK;
  };
  ASSERT_EQ(tazza_call_with_provider(&function, &context, nullptr, &unused,
                                     provide, &context),
            TAZZA_OK);
  EXPECT_EQ(numFound, 2);

  auto refuse = [](void *, tazza_tensor *) { return 77; };
  ASSERT_EQ(tazza_call_with_provider(&function, &context, nullptr, &unused,
                                     refuse, nullptr),
            77);
  EXPECT_EQ(numFound, 2);
  EXPECT_THAT(context.live, testing::IsEmpty());
}

TEST(Frame, TellsShapesThatRunGetsAnotherEvenWithoutResults) {
  tazza_function function = makeHandover();
  int64_t plan = -1;
  ASSERT_EQ(tazza_prepare(&function, nullptr, nullptr, nullptr, &plan),
            TAZZA_OK);
  EXPECT_EQ(plan, 0);
}

static bool roundsToNearest() {
  volatile float tiny = 1e-30f;
  return 1.0f + tiny == 1.0f;
}

static bool keepsDenormals() {
  volatile float denormal = 1e-40f;
  return denormal * 0.5f != 0.0f;
}

static void flushToZeroAndRoundUp() {
  std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
  uint64_t modes;
  __asm__ volatile("mrs %0, fpcr" : "=r"(modes));
  __asm__ volatile("msr fpcr, %0" : : "r"(modes | 1 << 24));
#endif
}

static void expectDefaultModesInTasks(tazza_frame *frame) {
  std::vector<int> isDefault(1000);
  frame->parallel_for(
      frame,
      [](void *data, int64_t i) {
        static_cast<int *>(data)[i] = roundsToNearest() && keepsDenormals();
      },
      isDefault.data(), isDefault.size());
  EXPECT_THAT(isDefault, Each(1));
}

TEST(Frame, SetsAsideTheCallersFloatingPointModes) {
  std::thread([] {
    flushToZeroAndRoundUp();
    withFrame(nullptr, expectDefaultModesInTasks);
    EXPECT_FALSE(roundsToNearest());
    EXPECT_FALSE(keepsDenormals());
  }).join();
}

TEST(Frame, GivesAProviderTheCallersFloatingPointModes) {
  tazza_function function = {};
  function.run = [](tazza_frame *frame, const tazza_tensor *,
                    const tazza_tensor *, int64_t *) -> tazza_status {
    expectDefaultModesInTasks(frame);
    return TAZZA_OK;
  };
  auto change = [](void *, tazza_tensor *) -> tazza_status {
    flushToZeroAndRoundUp();
    return TAZZA_OK;
  };
  auto observe = [](void *, tazza_tensor *) -> tazza_status {
    EXPECT_FALSE(roundsToNearest());
    return TAZZA_OK;
  };
  std::thread([&] {
    for (tazza_provider provide : {+change, +observe}) {
      EXPECT_EQ(tazza_call_with_provider(&function, nullptr, nullptr, nullptr,
                                         provide, nullptr),
                TAZZA_OK);
      EXPECT_FALSE(roundsToNearest());
    }
  }).join();
}

TEST(Frame, UsesTheContextsLoopButNotItsFloatingPointModes) {
  int numLoops = 0;
  tazza_context context = {};
  context.user = &numLoops;
  context.parallel_for = [](void *user, tazza_task task, void *closure,
                            int64_t count) {
    ++*static_cast<int *>(user);
    std::thread([=] {
      flushToZeroAndRoundUp();
      for (int64_t i = 0; i < count; ++i)
        task(closure, i);
    }).join();
  };
  withFrame(&context, expectDefaultModesInTasks);
  EXPECT_EQ(numLoops, 1);
}

TEST(Frame, KeepsToTheCallersThreadIfTheContextAsks) {
  tazza_context context = {};
  context.num_threads = 1;
  withFrame(&context, [](tazza_frame *frame) {
    EXPECT_EQ(frame->count_threads(frame), 1);
    std::vector<std::thread::id> threads(100000);
    frame->parallel_for(
        frame,
        [](void *data, int64_t i) {
          static_cast<std::thread::id *>(data)[i] = std::this_thread::get_id();
        },
        threads.data(), threads.size());
    EXPECT_THAT(threads, Each(std::this_thread::get_id()));
  });
}
