//===- OptMain.cpp - The whole of tazza-opt -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/OptMain.h"

#include "Driver/Bytecode.h"
#include "Driver/Pipelines.h"
#include "Driver/Source.h"
#include "Files/OutputFile.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/SourceMgr.h"

#include <csignal>

using namespace mlir;
using namespace mlir::tazza;

/// The passes that apply to the dialects on Tazza's way down. All of upstream's
/// would double the library.
static void registerUpstreamPasses() {
  registerTransformsPasses();
  affine::registerAffinePasses();
  registerLinalgPasses();
  registerLowerAffinePass();
  registerSCFToControlFlowPass();
  registerReconcileUnrealizedCastsPass();
}

static std::error_code writeOutput(StringRef name, StringRef bytes) {
  // A failed write must be an error, which cleans up, and not a fatal signal.
  std::signal(SIGXFSZ, SIG_IGN);
  if (name != "-")
    return files::writeFile(name.str(), bytes);
  (llvm::outs() << bytes).flush();
  std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  return error;
}

static LogicalResult run(StringRef inputName, StringRef outputName,
                         DialectRegistry &registry) {
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(inputName, &error);
  if (!file) {
    llvm::errs() << error << "\n";
    return failure();
  }
  MLIRContext scratch(MLIRContext::Threading::DISABLED);
  std::unique_ptr<llvm::MemoryBuffer> source =
      prepareSource(file->getBuffer(), file->getBufferIdentifier(), &scratch);
  if (!source)
    return failure();

  // The output is replaced only once all of it exists.
  std::string output;
  llvm::raw_string_ostream os(output);
  if (failed(MlirOptMain(os, std::move(source), registry,
                         MlirOptMainConfig::createFromCLOptions())))
    return failure();
  if (std::error_code failed = writeOutput(outputName, output)) {
    llvm::errs() << outputName << ": cannot write: " << failed.message()
                 << "\n";
    return failure();
  }
  return success();
}

int tazza::runOptMain(int argc, char **argv) {
  registerUpstreamPasses();
  registerPassesAndPipelines();

  DialectRegistry registry;
  registerDialects(registry);
  func::registerInlinerExtension(registry);
  if (argc == 2 && argv[1] == kConverterArgument)
    return asMainReturnCode(runBytecodeConverter(registry));

  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs Tazza's passes on MLIR files\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  return asMainReturnCode(run(input, output, registry));
}
