//===- Failure.cpp - How the emulator gives up ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/Failure.h"

#include <cstdarg>
#include <cstdio>

using namespace tazza;

std::string simt::format(const char *pattern, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text, sizeof(text), pattern, arguments);
  va_end(arguments);
  return text;
}

void simt::fail(Result result, std::string message) {
  throw Failure{result, std::move(message)};
}

void simt::reject(std::string message) {
  fail(Result::InvalidPtx, std::move(message));
}
