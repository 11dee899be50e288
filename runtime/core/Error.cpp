//===- Error.cpp - Recording why a call failed ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/Error.h"

#include "tazza/runtime.h"

#include <stdio.h>
#include <string.h>

using namespace tazza::runtime;

static constinit thread_local char lastError[Message::kCapacity] = {};

const char *tazza_last_error() { return lastError; }

tazza_status tazza::runtime::fail(tazza_status status, const char *format,
                                  ...) {
  Message message;
  va_list arguments;
  va_start(arguments, format);
  message.appendList(format, arguments);
  va_end(arguments);
  return message.record(status);
}

Message &Message::append(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  appendList(format, arguments);
  va_end(arguments);
  return *this;
}

Message &Message::appendList(const char *format, va_list arguments) {
  if (isTruncated)
    return *this;
  size_t room = kCapacity - length;
  int needed = vsnprintf(text + length, room, format, arguments);
  if (needed < 0)
    text[length] = '\0';
  else if (static_cast<size_t>(needed) < room)
    length += needed;
  else
    endWithEllipsis();
  return *this;
}

void Message::endWithEllipsis() {
  constexpr char kEllipsis[] = "...";
  length = kCapacity - sizeof(kEllipsis);
  // Half of a UTF-8 character would make the whole message undecodable.
  while (length > 0 && (text[length] & 0xC0) == 0x80)
    --length;
  memcpy(text + length, kEllipsis, sizeof(kEllipsis));
  length += strlen(kEllipsis);
  isTruncated = true;
}

tazza_status Message::record(tazza_status status) const {
  memcpy(lastError, text, length + 1);
  return status;
}
