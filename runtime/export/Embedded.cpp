//===- Embedded.cpp - The files that exported libraries take in -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "export/Embedded.h"

/// Defines a function that returns the bytes of the file at `path`.
#define TAZZA_EMBED(function, path)                                            \
  __asm__(".pushsection .rodata\n.balign 16\n" #function "Begin:\n"            \
          ".incbin \"" path "\"\n" #function "End:\n.popsection");             \
  extern "C" [[gnu::visibility("hidden")]] const char function##Begin[],       \
      function##End[];                                                         \
  std::string_view tazza::embedded::function() {                               \
    return {function##Begin, function##End};                                   \
  }

TAZZA_EMBED(getTypesHeader, TAZZA_TYPES_HEADER)
TAZZA_EMBED(getX86Runtime, TAZZA_OBJECTS "/x86.o")
TAZZA_EMBED(getCudaRuntime, TAZZA_OBJECTS "/cuda.o")
TAZZA_EMBED(getArmRuntime, TAZZA_OBJECTS "/arm.o")
