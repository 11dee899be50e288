//===- CompilerAPI.cpp - The C interface of the compiler ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/compiler.h"

#include "Driver/Error.h"
#include "Driver/OptMain.h"
#include "Driver/ProgramBuilder.h"
#include "Support/ABI.h"
#include "core/Error.h"
#include "jit/Executable.h"

using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using mlir::tazza::CompileOptions;
using mlir::tazza::Program;

struct tazza_program {
  std::unique_ptr<Program> program;
  std::string text;
};

struct tazza_executable {
  std::unique_ptr<tazza::jit::Executable> executable;
};

struct tazza_builder {
  mlir::tazza::ProgramBuilder builder;
};

static tazza_status report(Error error) {
  tazza_status status = TAZZA_ERROR_INTERNAL;
  llvm::visitErrors(error, [&](const llvm::ErrorInfoBase &info) {
    if (info.isA<mlir::tazza::StatusError>())
      status = static_cast<const mlir::tazza::StatusError &>(info).getStatus();
  });
  return tazza::runtime::fail(status, "%s", toString(std::move(error)).c_str());
}

/// Hands a value to `use`, which may return a status, or reports its error.
template <typename T, typename Use>
static tazza_status with(Expected<T> value, Use use) {
  if (!value)
    return report(value.takeError());
  if constexpr (std::is_void_v<std::invoke_result_t<Use, T>>) {
    use(std::move(*value));
    return TAZZA_OK;
  } else {
    return use(std::move(*value));
  }
}

static tazza_status wrap(Expected<std::unique_ptr<Program>> made,
                         tazza_program **program) {
  return with(std::move(made), [&](std::unique_ptr<Program> owned) {
    *program = new tazza_program{std::move(owned), {}};
  });
}

static Expected<CompileOptions> convert(const tazza_options *options) {
  Expected<mlir::tazza::Target> target =
      mlir::tazza::Target::lookUp(options ? options->target : nullptr);
  if (!target)
    return target.takeError();
  return CompileOptions{std::move(*target), options && options->plain};
}

tazza_status tazza_program_parse(const char *text, size_t length,
                                 const char *name, tazza_program **program) {
  return wrap(Program::parse({text, length}, name), program);
}

void tazza_program_destroy(tazza_program *program) { delete program; }

tazza_status tazza_program_text(tazza_program *program,
                                const tazza_options *options, const char *stage,
                                const char **text) {
  return with(convert(options), [&](const CompileOptions &converted) {
    return with(program->program->print(stage, converted),
                [&](std::string printed) {
                  program->text = std::move(printed);
                  *text = program->text.c_str();
                });
  });
}

tazza_status tazza_program_count_kernels(tazza_program *program,
                                         int64_t *count) {
  return with(program->program->countKernels(),
              [&](int64_t counted) { *count = counted; });
}

tazza_status tazza_program_split_backward(tazza_program *program,
                                          int32_t num_forward_arguments,
                                          int32_t num_forward_results) {
  if (Error error = program->program->splitBackward(num_forward_arguments,
                                                    num_forward_results))
    return report(std::move(error));
  return TAZZA_OK;
}

tazza_status tazza_compile(tazza_program *program, const tazza_options *options,
                           tazza_executable **executable) {
  Expected<CompileOptions> converted = convert(options);
  if (!converted)
    return report(converted.takeError());
  if (!converted->target.runsHere)
    return tazza::runtime::fail(TAZZA_ERROR_UNSUPPORTED,
                                "this CPU cannot run code for %s",
                                converted->target.cpu.c_str());
  auto object = program->program->compile(*converted);
  if (!object)
    return report(object.takeError());
  return with(tazza::jit::Executable::load(std::move(*object)),
              [&](std::unique_ptr<tazza::jit::Executable> loaded) {
                *executable = new tazza_executable{std::move(loaded)};
              });
}

const tazza_module *
tazza_executable_module(const tazza_executable *executable) {
  return executable->executable->getModule();
}

void tazza_executable_destroy(tazza_executable *executable) {
  delete executable;
}

tazza_builder *tazza_builder_create(const char *function_name) {
  return new tazza_builder{mlir::tazza::ProgramBuilder(function_name)};
}

void tazza_builder_destroy(tazza_builder *builder) { delete builder; }

void tazza_builder_locate(tazza_builder *builder, const char *file,
                          int32_t line, int32_t column) {
  builder->builder.locate(file, line, column);
}

tazza_status tazza_builder_add_argument(tazza_builder *builder,
                                        const tazza_type *type,
                                        tazza_value *value) {
  return with(builder->builder.addArgument(*type),
              [&](tazza_value added) { *value = added; });
}

tazza_status tazza_builder_add_constant(tazza_builder *builder,
                                        const tazza_type *type,
                                        const void *data, tazza_value *value) {
  return with(builder->builder.addConstant(*type, data),
              [&](tazza_value added) { *value = added; });
}

tazza_status tazza_builder_add_op(tazza_builder *builder, const char *name,
                                  const tazza_value *operands,
                                  int32_t num_operands, const char *attributes,
                                  tazza_value *first_result,
                                  int32_t *num_results) {
  return with(builder->builder.addOp(name, ArrayRef(operands, num_operands),
                                     attributes),
              [&](std::pair<tazza_value, int32_t> results) {
                std::tie(*first_result, *num_results) = results;
              });
}

tazza_status tazza_builder_get_type(const tazza_builder *builder,
                                    tazza_value value, tazza_tensor *type) {
  return with(
      builder->builder.getTensorType(value), [&](mlir::RankedTensorType found) {
        type->dtype = *mlir::tazza::getABIDType(found.getElementType());
        type->rank = found.getRank();
        for (auto [axis, size] : llvm::enumerate(found.getShape()))
          type->sizes[axis] = found.isDynamicDim(axis) ? TAZZA_DYNAMIC : size;
      });
}

tazza_status tazza_builder_finish(tazza_builder *builder,
                                  const tazza_value *results,
                                  int32_t num_results,
                                  tazza_program **program) {
  return wrap(builder->builder.finish(ArrayRef(results, num_results)), program);
}

int tazza_opt_main(int argc, char **argv) {
  return mlir::tazza::runOptMain(argc, argv);
}
