//===- ProgressLine.h - Shows a compile's progress --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TOOLS_SUPPORT_PROGRESSLINE_H
#define TAZZA_TOOLS_SUPPORT_PROGRESSLINE_H

#include "tazza/compiler.h"

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace tazza::tools {

/// A line on standard error, if that is a terminal. It appears after a delay,
/// and only while the process shows no other.
class ProgressLine {
public:
  /// Starts the delay. A line that is not `wanted` never appears.
  explicit ProgressLine(bool wanted = true);
  ProgressLine(const ProgressLine &) = delete;
  ProgressLine &operator=(const ProgressLine &) = delete;
  ~ProgressLine() { close(); }

  /// Calls `compile`, and follows the compiles that it begins.
  template <typename Compile>
  tazza_status follow(Compile compile) {
    tazza_progress progress = {report, this};
    const tazza_progress *outer = tazza_set_progress(&progress);
    tazza_status status = compile();
    tazza_set_progress(outer);
    return status;
  }

  /// Erases the line for good, though a compile may still be under way.
  void close();

private:
  static void report(void *self, int64_t done, int64_t total);
  void draw();

  std::mutex mutex;
  std::condition_variable closed;
  /// It draws the line first, since a compile may be silent for long.
  std::thread timer;
  bool isDue = false, isClosed = false;
  int64_t done = 0, total = 0;
  /// Empty unless this line is the one on the terminal.
  std::string shown;
};

} // namespace tazza::tools

#endif // TAZZA_TOOLS_SUPPORT_PROGRESSLINE_H
