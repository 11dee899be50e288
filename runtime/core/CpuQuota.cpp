//===- CpuQuota.cpp - The CPU time that cgroups allow ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/CpuQuota.h"

#include <algorithm>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

using namespace tazza::runtime;

namespace {
enum class Version { V1, V2 };

/// Reads a file line by line. One that cannot be opened has no lines.
class LineReader {
public:
  LineReader(const char *directory, const char *name) {
    char path[PATH_MAX];
    if (snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX)
      file = fopen(path, "re");
  }
  ~LineReader() {
    free(line);
    if (file)
      fclose(file);
  }
  LineReader(const LineReader &) = delete;
  LineReader &operator=(const LineReader &) = delete;

  /// Returns the next line without its newline, or null at the end.
  char *next() {
    if (!file || getline(&line, &capacity, file) < 0)
      return nullptr;
    line[strcspn(line, "\n")] = '\0';
    return line;
  }

private:
  FILE *file = nullptr;
  char *line = nullptr;
  size_t capacity = 0;
};
} // namespace

/// Splits the next field off `rest`. Past the last one, fields are empty.
static const char *takeField(char *&rest, const char *separator) {
  return rest ? strsep(&rest, separator) : "";
}

/// Splits off a path of mountinfo, where a space, tab, newline or backslash is
/// a backslash and three octal digits.
static const char *takeEscapedPath(char *&rest) {
  char *path = strsep(&rest, " "), *to = path;
  if (!path)
    return "";
  for (const char *from = path; *from; ++from, ++to) {
    *to = *from;
    if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
      *to = (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0');
      from += 3;
    }
  }
  *to = '\0';
  return path;
}

static bool listsCpuController(char *commaSeparated) {
  while (commaSeparated)
    if (strcmp(takeField(commaSeparated, ","), "cpu") == 0)
      return true;
  return false;
}

/// Returns 0 where the file has no such number, as for a quota of "max".
static int64_t readNumber(const char *directory, const char *name,
                          int fieldsToSkip = 0) {
  LineReader reader(directory, name);
  char *rest = reader.next();
  for (int i = 0; i < fieldsToSkip; ++i)
    takeField(rest, " ");
  return strtoll(takeField(rest, " "), nullptr, 10);
}

static int64_t readOwnQuota(Version version, const char *directory) {
  bool isV1 = version == Version::V1;
  int64_t time = readNumber(directory, isV1 ? "cpu.cfs_quota_us" : "cpu.max");
  if (time <= 0)
    return kNoCpuQuota;
  int64_t period = isV1 ? readNumber(directory, "cpu.cfs_period_us")
                        : readNumber(directory, "cpu.max", /*fieldsToSkip=*/1);
  // Rounding up would have the kernel throttle threads that others wait for.
  return period > 0 ? std::max<int64_t>(time / period, 1) : kNoCpuQuota;
}

/// Reads the tightest quota from `group` up to `mountRoot`, the cgroup that
/// appears at `mountPoint`. A container's mount starts at the container's own.
static int64_t readMountQuota(Version version, const char *group,
                              const char *mountRoot, const char *mountPoint) {
  size_t rootLength = strcmp(mountRoot, "/") == 0 ? 0 : strlen(mountRoot);
  if (strncmp(group, mountRoot, rootLength) != 0 ||
      (group[rootLength] != '/' && group[rootLength] != '\0'))
    return kNoCpuQuota;

  char directory[PATH_MAX];
  if (snprintf(directory, PATH_MAX, "%s%s", mountPoint, group + rootLength) >=
      PATH_MAX)
    return kNoCpuQuota;
  int64_t quota = readOwnQuota(version, directory);
  while (char *slash = strrchr(directory + strlen(mountPoint), '/')) {
    *slash = '\0';
    quota = std::min(quota, readOwnQuota(version, directory));
  }
  return quota;
}

static int64_t readGroupQuota(const char *procDirectory, Version version,
                              const char *group) {
  int64_t quota = kNoCpuQuota;
  LineReader mounts(procDirectory, "mountinfo");
  // Each line is: id parent device root point options... - type source options
  while (char *rest = mounts.next()) {
    for (int i = 0; i < 3; ++i)
      takeField(rest, " ");
    const char *mountRoot = takeEscapedPath(rest);
    const char *mountPoint = takeEscapedPath(rest);
    while (rest && strcmp(takeField(rest, " "), "-") != 0)
      continue;
    const char *type = takeField(rest, " ");
    takeField(rest, " ");

    if (version == Version::V1
            ? strcmp(type, "cgroup") == 0 && listsCpuController(rest)
            : strcmp(type, "cgroup2") == 0)
      quota = std::min(quota,
                       readMountQuota(version, group, mountRoot, mountPoint));
  }
  return quota;
}

int64_t tazza::runtime::readCpuQuota(const char *procDirectory) {
  int64_t quota = kNoCpuQuota;
  LineReader groups(procDirectory, "cgroup");
  // Each line is id:controllers:path, with no controllers in version 2.
  while (char *rest = groups.next()) {
    takeField(rest, ":");
    char *controllers = strsep(&rest, ":");
    if (!rest)
      continue;
    Version version = *controllers ? Version::V1 : Version::V2;
    if (version == Version::V2 || listsCpuController(controllers))
      quota = std::min(quota, readGroupQuota(procDirectory, version, rest));
  }
  return quota;
}
