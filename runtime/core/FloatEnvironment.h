//===- FloatEnvironment.h - IEEE 754 defaults for a scope -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_FLOATENVIRONMENT_H
#define TAZZA_RUNTIME_CORE_FLOATENVIRONMENT_H

#include <stdint.h>

namespace tazza::runtime {

/// While alive, makes this thread round to nearest, keep denormals and trap on
/// nothing. These modes belong to each thread and libraries do change them, so
/// otherwise a result would depend on which thread computed it.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() { enter(); }
  ~DefaultFloatEnvironment() { leave(); }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  DefaultFloatEnvironment &operator=(const DefaultFloatEnvironment &) = delete;

  /// Gives the thread its own modes back. `enter` must follow.
  void leave() const {
    if (!isDefault(saved))
      write(saved);
  }
  void enter() {
    saved = read();
    // Reading the register is cheap; writing it stalls the pipeline.
    if (!isDefault(saved))
      write(kDefault);
  }

private:
  // <fenv.h> would need libm, and does not cover flush-to-zero.
#if defined(__x86_64__)
  using Register = uint32_t;
  static constexpr Register kDefault = 0x1F80;
  static constexpr Register kStatusFlags = 0x3F;

  static Register read() { return __builtin_ia32_stmxcsr(); }
  static void write(Register value) { __builtin_ia32_ldmxcsr(value); }
#elif defined(__aarch64__)
  using Register = uint64_t;
  static constexpr Register kDefault = 0;
  static constexpr Register kStatusFlags = 0;

  static Register read() {
    Register value;
    __asm__ volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write(Register value) {
    __asm__ volatile("msr fpcr, %0" : : "r"(value) : "memory");
  }
#else
#error "Tazza's runtime supports x86-64 and AArch64"
#endif

  static bool isDefault(Register value) {
    return (value & ~kStatusFlags) == kDefault;
  }

  Register saved;
};

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_FLOATENVIRONMENT_H
