//===- Error.h - Recording why a call failed --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_ERROR_H
#define TAZZA_RUNTIME_CORE_ERROR_H

#include "tazza/abi.h"

#include <stdarg.h>
#include <stddef.h>

namespace tazza::runtime {

/// Sets this thread's tazza_last_error(), as printf would, and returns
/// `status`. The previous message may be among the arguments.
[[gnu::cold, gnu::format(printf, 2, 3)]] tazza_status
fail(tazza_status status, const char *format, ...);

/// An error message under construction. It never allocates, so it can report a
/// lack of memory. One that grows too long ends in "...".
class Message {
public:
  static constexpr size_t kCapacity = 8192;

  Message() { text[0] = '\0'; }

  [[gnu::format(printf, 2, 3)]] Message &append(const char *format, ...);
  [[gnu::format(printf, 2, 0)]] Message &appendList(const char *format,
                                                    va_list arguments);

  /// Makes this the thread's tazza_last_error(), and returns `status`.
  tazza_status record(tazza_status status) const;

private:
  void endWithEllipsis();

  char text[kCapacity];
  size_t length = 0;
  bool isTruncated = false;
};

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_ERROR_H
