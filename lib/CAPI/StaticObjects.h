//===- StaticObjects.h - Keeps LLVM's statics through exit ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CAPI_STATICOBJECTS_H
#define TAZZA_CAPI_STATICOBJECTS_H

namespace tazza::jit {

/// A process may exit while one of its threads compiles, so this library's
/// static objects are never destroyed. This exempts those that are made from
/// now on: a tool needs LLVM's standard output to flush itself.
void destroyLaterStaticsAtExit();

} // namespace tazza::jit

#endif // TAZZA_CAPI_STATICOBJECTS_H
