// Compiles a function while the application runs, and calls it.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include <tazza/compiler.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char kSource[] =
    "func.func @softmax(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
    "  %y = tazza.softmax %x {axes = array<i64: 0>}\n"
    "      : (tensor<?xf32>) -> tensor<?xf32>\n"
    "  return %y : tensor<?xf32>\n"
    "}\n";

static void check(tazza_status status) {
  if (status == TAZZA_OK)
    return;
  fprintf(stderr, "%s\n", tazza_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  tazza_program *program;
  tazza_executable *executable;
  check(tazza_program_parse(kSource, strlen(kSource), "softmax", &program));
  check(tazza_compile(program, NULL, &executable));
  tazza_program_destroy(program);

  float scores[] = {1, 2, 3, 4}, shares[4];
  tazza_tensor argument = {scores, TAZZA_FLOAT32, 1, {4}, {1}};
  tazza_tensor result = {shares, TAZZA_FLOAT32, 1, {4}, {1}};
  const tazza_module *module = tazza_executable_module(executable);
  check(tazza_call(&module->functions[0], NULL, &argument, &result));
  tazza_executable_destroy(executable);

  for (int i = 0; i < 4; ++i)
    printf("%f\n", shares[i]);
  return EXIT_SUCCESS;
}
