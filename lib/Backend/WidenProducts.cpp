//===- WidenProducts.cpp - Works around a fault in ptxas ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backend/WidenProducts.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;

std::string tazza::widenHighProducts(StringRef ptx) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::ListSeparator newline("\n");
  for (StringRef line : llvm::split(ptx, '\n')) {
    os << newline;
    auto [opcode, operands] = llvm::getToken(line);
    if (!opcode.consume_front("mul.hi") || !opcode.ends_with("32")) {
      os << line;
      continue;
    }
    auto [result, factors] = operands.trim().split(',');
    os << "\t{ .reg .b64 %product; mul.wide" << opcode << " %product,"
       << factors << " mov.b64 {_, " << result << "}, %product; }";
  }
  return text;
}
