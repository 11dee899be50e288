//===- ProgressLine.cpp - Shows a compile's progress ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ProgressLine.h"

#include <atomic>
#include <cstdlib>
#include <sys/ioctl.h>
#include <unistd.h>

using namespace tazza::tools;
using Seconds = std::chrono::duration<double>;

/// The process that shows a line, so that a forked child finds the place free.
static std::atomic<pid_t> lineOwner = 0;

static Seconds readDelay() {
  constexpr Seconds kDefault(1.5), kLongest = std::chrono::years(1);
  const char *text = std::getenv("TAZZA_PROGRESS_DELAY");
  if (!text)
    return kDefault;
  char *end;
  double delay = std::strtod(text, &end);
  return end != text && !*end && delay >= 0 ? std::min(Seconds(delay), kLongest)
                                            : kDefault;
}

/// A job in the background would write over the shell's prompt, or be stopped.
static bool isInBackground() {
  pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

/// A line that wraps cannot be erased.
static size_t getMaxWidth() {
  winsize size = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 1 ? size.ws_col - 1 : std::string::npos;
}

static void writeToTerminal(const std::string &text) {
  if (!isInBackground())
    std::ignore = write(STDERR_FILENO, text.data(), text.size());
}

ProgressLine::ProgressLine(bool wanted) {
  if (!wanted || !isatty(STDERR_FILENO))
    return;
  Seconds delay = readDelay();
  isDue = delay == Seconds::zero();
  if (isDue)
    return;
  try {
    timer = std::thread([this, delay] {
      std::unique_lock lock(mutex);
      isDue = !closed.wait_for(lock, delay, [&] { return isClosed; });
      draw();
    });
  } catch (const std::system_error &) {
    isClosed = true;
  }
}

void ProgressLine::report(void *self, int64_t done, int64_t total) {
  auto &line = *static_cast<ProgressLine *>(self);
  std::lock_guard lock(line.mutex);
  line.done = done;
  line.total = total;
  line.draw();
}

void ProgressLine::draw() {
  if (!isDue || isClosed ||
      (shown.empty() && lineOwner.exchange(getpid()) == getpid()))
    return;
  std::string text = "tazza: compiling";
  if (total > 0)
    text += ", " + std::to_string(done) + " of " + std::to_string(total) +
            (total == 1 ? " kernel done" : " kernels done");
  text.resize(std::min(std::max(text.size(), shown.size()), getMaxWidth()),
              ' ');
  if (text != shown)
    writeToTerminal('\r' + text);
  shown = std::move(text);
}

void ProgressLine::close() {
  {
    std::lock_guard lock(mutex);
    isClosed = true;
    if (!shown.empty()) {
      writeToTerminal('\r' + std::string(shown.size(), ' ') + '\r');
      shown.clear();
      lineOwner = 0;
    }
  }
  closed.notify_all();
  if (timer.joinable())
    timer.join();
}
