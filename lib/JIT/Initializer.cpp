//===- Initializer.cpp - Runs the work on constants alone -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/Initializer.h"

#include "JIT/Executable.h"
#include "Support/Constants.h"
#include "Support/Error.h"
#include "tazza/runtime.h"

using namespace mlir::tazza;
using ::tazza::jit::Executable;
using ::tazza::jit::Initializer;

static llvm::Expected<Target> getBaseline() {
  llvm::Expected<Target> target = Target::lookUp(kLevels[0]);
  if (target && !target->runsHere)
    return Target::lookUp("native");
  return target;
}

llvm::Expected<Initializer> Initializer::compile(const HoistedProgram &program,
                                                 const Target *target,
                                                 KernelCache *cache) {
  if (!program.initializer)
    return Initializer();
  CompileOptions options;
  if (target && !target->isGPU())
    options.target = *target;
  else if (llvm::Error error = getBaseline().moveInto(options.target))
    return error;
  llvm::Expected<ObjectList> objects =
      program.initializer->compile(options, cache);
  if (!objects)
    return objects.takeError();
  return Initializer{std::move(*objects), program.outcomes};
}

/// The runtime's pool would keep scratch that no later call wants. Its lock may
/// also be held by a fork that waits for this compile.
static void *allocateScratch(void *, uint64_t bytes) {
  void *memory;
  return posix_memalign(&memory, TAZZA_ALIGNMENT, std::max<uint64_t>(bytes, 1))
             ? nullptr
             : memory;
}

static llvm::Error check(tazza_status status) {
  return status == TAZZA_OK ? llvm::Error::success()
                            : makeError(status, tazza_last_error());
}

llvm::Expected<ConstantStore> Initializer::run(ConstantStore constants) const {
  if (objects.empty())
    return constants;
  llvm::Expected<std::unique_ptr<Executable>> executable =
      Executable::load(objects, constants);
  if (!executable)
    return executable.takeError();
  const tazza_function *function = (*executable)->getModule()->functions;
  tazza_context context = {};
  context.allocate = allocateScratch;
  context.release = [](void *, void *memory) { free(memory); };

  std::vector<tazza_tensor> results(outcomes.size());
  if (llvm::Error error =
          check(tazza_prepare(function, &context, /*arguments=*/nullptr,
                              results.data(), /*plan=*/nullptr)))
    return error;
  std::vector<mlir::AsmResourceBlob> blobs;
  for (tazza_tensor &result : results) {
    llvm::Expected<mlir::AsmResourceBlob> blob = allocateBlob(
        llvm::product_of(llvm::ArrayRef(result.sizes, result.rank)) *
        tazza_dtype_size(result.dtype));
    if (!blob)
      return blob.takeError();
    result.data = blob->getMutableData().data();
    blobs.push_back(std::move(*blob));
  }
  if (llvm::Error error = check(tazza_call(
          function, &context, /*arguments=*/nullptr, results.data())))
    return error;
  for (auto [name, blob] : llvm::zip_equal(outcomes, blobs))
    constants.add(name, std::move(blob));
  return constants;
}
