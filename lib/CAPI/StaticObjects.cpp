//===- StaticObjects.cpp - Keeps LLVM's statics through exit --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "CAPI/StaticObjects.h"

#include <atomic>

static std::atomic<bool> destroysStatics = false;

void tazza::jit::destroyLaterStaticsAtExit() { destroysStatics = true; }

// The linker's --wrap sends this library's calls of __cxa_atexit here.
using Destructor = void (*)(void *);
int registerDestructor(Destructor, void *, void *) asm("__real___cxa_atexit");
int filterDestructor(Destructor, void *, void *) asm("__wrap___cxa_atexit");

int filterDestructor(Destructor destructor, void *object, void *library) {
  return destroysStatics ? registerDestructor(destructor, object, library) : 0;
}
