#pragma once
#include <cstdlib>
#include <string>
inline int64_t knob(const char *name, int64_t fallback) {
  const char *text = std::getenv((std::string("TZK_") + name).c_str());
  return text ? std::atoll(text) : fallback;
}
