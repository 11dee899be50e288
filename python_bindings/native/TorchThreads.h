//===- TorchThreads.h - Parallel loops on PyTorch's threads -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_TORCHTHREADS_H
#define TAZZA_PYTHON_TORCHTHREADS_H

#include "ArrayView.h"

namespace tazza::python {

/// If `model` is a PyTorch tensor on the host, makes `context` run its loops on
/// PyTorch's threads, and on no more of them than either library allows.
/// `model` may be null. The context is for the calling thread alone.
void borrowTorchThreads(const ArrayView *model, tazza_context &context);

} // namespace tazza::python

#endif // TAZZA_PYTHON_TORCHTHREADS_H
