//===- BuilderAPI.cpp - The C interface of the program builder ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/compiler.h"

#include "CAPI/Calls.h"
#include "Driver/ProgramBuilder.h"
#include "Support/ABI.h"

using namespace tazza::capi;
using llvm::ArrayRef;

struct tazza_builder {
  mlir::tazza::ProgramBuilder builder;
};

tazza_builder *tazza_builder_create(const char *function_name) {
  tazza::jit::ForkDelay delay;
  return new tazza_builder{mlir::tazza::ProgramBuilder(function_name)};
}

void tazza_builder_destroy(tazza_builder *builder) { delete builder; }

void tazza_builder_locate(tazza_builder *builder, const char *file,
                          int32_t line, int32_t column) {
  tazza::jit::ForkDelay delay;
  builder->builder.locate(file, line, column);
}

tazza_status tazza_builder_add_argument(tazza_builder *builder,
                                        const tazza_type *type,
                                        tazza_value *value) {
  return run(
      [&] { return builder->builder.addArgument(*type).moveInto(*value); });
}

tazza_status tazza_builder_add_constant(tazza_builder *builder,
                                        const tazza_type *type,
                                        const void *data, tazza_value *value) {
  return run([&] {
    return builder->builder.addConstant(*type, data).moveInto(*value);
  });
}

tazza_status tazza_builder_lend_constant(tazza_builder *builder,
                                         const tazza_type *type,
                                         const void *data,
                                         void (*release)(void *owner),
                                         void *owner, tazza_value *value) {
  std::shared_ptr<const void> lent(data, [release, owner](const void *) {
    if (release)
      release(owner);
  });
  return run([&] {
    return builder->builder.lendConstant(*type, lent).moveInto(*value);
  });
}

tazza_status tazza_builder_add_op(tazza_builder *builder, const char *name,
                                  const tazza_value *operands,
                                  int32_t num_operands, const char *attributes,
                                  tazza_value *first_result,
                                  int32_t *num_results) {
  return tazza_builder_add_region_op(
      builder, name, operands, num_operands, attributes, /*regions=*/nullptr,
      /*num_regions=*/0, first_result, num_results);
}

tazza_status tazza_builder_add_region_op(
    tazza_builder *builder, const char *name, const tazza_value *operands,
    int32_t num_operands, const char *attributes, const tazza_region *regions,
    int32_t num_regions, tazza_value *first_result, int32_t *num_results) {
  if (tazza_status status = checkList(regions, num_regions))
    return status;
  return runOnList(operands, num_operands, [&](ArrayRef<int32_t> list) {
    auto results = std::tie(*first_result, *num_results);
    return builder->builder
        .addOp(name, list, attributes, ArrayRef(regions, num_regions))
        .moveInto(results);
  });
}

tazza_status
tazza_builder_add_call(tazza_builder *builder, const char *text, size_t length,
                       const char *name, const char *function,
                       const tazza_value *operands, int32_t num_operands,
                       tazza_value *first_result, int32_t *num_results) {
  return runOnList(operands, num_operands, [&](ArrayRef<int32_t> list) {
    auto results = std::tie(*first_result, *num_results);
    return builder->builder.addCall({{text, length}, name, function}, list)
        .moveInto(results);
  });
}

tazza_status tazza_builder_open_region(tazza_builder *builder,
                                       const tazza_type *const *types,
                                       int32_t num_types, tazza_region *region,
                                       tazza_value *first_argument) {
  if (tazza_status status = checkList(types, num_types))
    return status;
  return run([&] {
    auto opened = std::tie(*region, *first_argument);
    return builder->builder.openRegion(ArrayRef(types, num_types))
        .moveInto(opened);
  });
}

tazza_status tazza_builder_close_region(tazza_builder *builder,
                                        const tazza_value *yielded,
                                        int32_t num_yielded) {
  return runOnList(yielded, num_yielded, [&](ArrayRef<int32_t> list) {
    return builder->builder.closeRegion(list);
  });
}

tazza_status tazza_builder_drop_region(tazza_builder *builder,
                                       tazza_region region) {
  return run([&] { return builder->builder.dropRegion(region); });
}

tazza_status tazza_builder_get_type(const tazza_builder *builder,
                                    tazza_value value, tazza_tensor *type) {
  return report(with(
      builder->builder.getTensorType(value), [&](mlir::RankedTensorType found) {
        type->dtype = *mlir::tazza::getABIDType(found.getElementType());
        type->rank = found.getRank();
        for (auto [axis, size] : llvm::enumerate(found.getShape()))
          type->sizes[axis] = found.isDynamicDim(axis) ? TAZZA_DYNAMIC : size;
      }));
}

tazza_status tazza_builder_finish(tazza_builder *builder,
                                  const tazza_value *results,
                                  int32_t num_results,
                                  tazza_program **program) {
  return runOnList(results, num_results, [&](ArrayRef<int32_t> list) {
    return wrap(builder->builder.finish(list), program);
  });
}
