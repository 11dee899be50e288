//===- ProfileReport.cpp - A profile as a table or a trace ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/Profile.h"
#include "Support/Error.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace tazza::jit;
using mlir::tazza::SourceLines;

namespace {
/// All dispatches of one kernel in a call.
struct Row {
  StringRef kernel;
  int64_t dispatches = 0;
  double microseconds = 0;
  int64_t bytes = 0, operations = 0;
  SourceLines source;

  void add(const Profile::Event &event) {
    ++dispatches;
    microseconds += event.duration.count();
    bytes += event.bytes;
    operations += event.operations;
    for (const auto &[file, lines] : event.site->source)
      source[file].insert(lines.begin(), lines.end());
  }
};
} // namespace

/// The slowest comes first.
static SmallVector<Row, 0> getRows(ArrayRef<Profile::Event> events) {
  MapVector<StringRef, Row> rows;
  for (const Profile::Event &event : events) {
    Row &row = rows[event.site->kernel];
    row.kernel = event.site->kernel;
    row.add(event);
  }
  auto sorted = to_vector<0>(make_second_range(rows));
  std::ranges::sort(sorted, std::greater(), &Row::microseconds);
  return sorted;
}

/// A file's name is whatever bytes the system allows.
static std::string toUTF8(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

/// As in "model.py:3-5,9 layers.py:12".
static std::string formatSource(const SourceLines &source) {
  std::string text;
  raw_string_ostream os(text);
  ListSeparator space(" ");
  for (const auto &[file, lines] : source) {
    os << space << sys::path::filename(file) << ':';
    ListSeparator comma(",");
    for (unsigned line : lines) {
      if (!lines.contains(line - 1))
        os << comma << line;
      else if (!lines.contains(line + 1))
        os << '-' << line;
    }
  }
  return toUTF8(text);
}

/// Three digits, and a decimal prefix.
static std::string formatAmount(double amount) {
  StringRef prefixes = " kMGTPE";
  if (amount < 1000)
    return formatv("{0:F0}  ", amount);
  while (amount >= 999.5 && prefixes.size() > 1) {
    amount /= 1000;
    prefixes = prefixes.drop_front();
  }
  int decimals = (amount < 9.995) + (amount < 99.95);
  return formatv("{0} {1}", format("%.*f", decimals, amount), prefixes[0]);
}

static void printTable(raw_ostream &os, const Profile &profile) {
  ArrayRef<Profile::Event> events = profile.getMedianCall();
  SmallVector<Row, 0> rows = getRows(events);
  Row total;
  for (const Profile::Event &event : events)
    total.add(event);
  total.kernel = "total";
  total.source.clear();
  rows.push_back(total);

  size_t width = StringRef("kernel").size();
  for (const Row &row : rows)
    width = std::max(width, row.kernel.size());
  os << left_justify("kernel", width)
     << "  runs   time, us  share   bytes    GB/s     ops   Gop/s  source\n";
  for (const Row &row : rows) {
    double nanoseconds = std::max(row.microseconds * 1000, 1.0);
    std::string line = formatv(
        "{0} {1,5} {2,10:F1} {3,6:P0} {4,7} {5,7:F1} {6,7} {7,7:F1}  {8}",
        left_justify(toUTF8(row.kernel), width), row.dispatches,
        row.microseconds, row.microseconds / std::max(total.microseconds, 1e-3),
        formatAmount(row.bytes), row.bytes / nanoseconds,
        formatAmount(row.operations), row.operations / nanoseconds,
        formatSource(row.source));
    os << StringRef(line).rtrim() << '\n';
  }
  os << "The median of " << profile.countCalls() << " calls.\n";
}

static json::Value listKernels(ArrayRef<Profile::Event> events) {
  json::Array kernels;
  for (const Row &row : getRows(events)) {
    json::Array source;
    for (const auto &[file, lines] : row.source)
      for (unsigned line : lines)
        source.push_back(json::Array{toUTF8(file), line});
    kernels.push_back(json::Object{{"name", toUTF8(row.kernel)},
                                   {"dispatches", row.dispatches},
                                   {"seconds", row.microseconds / 1e6},
                                   {"bytes", row.bytes},
                                   {"operations", row.operations},
                                   {"source", std::move(source)}});
  }
  return kernels;
}

/// Each dispatch is a "complete event" of Chrome's trace format.
static json::Value makeTrace(ArrayRef<Profile::Event> events) {
  json::Array trace;
  for (const Profile::Event &event : events)
    trace.push_back(json::Object{
        {"name", toUTF8(event.site->kernel)},
        {"cat", "kernel"},
        {"ph", "X"},
        {"pid", 0},
        {"tid", 0},
        {"ts", event.start.count()},
        {"dur", event.duration.count()},
        {"args", json::Object{{"bytes", event.bytes},
                              {"operations", event.operations},
                              {"source", formatSource(event.site->source)}}}});
  return json::Object{{"traceEvents", std::move(trace)},
                      {"displayTimeUnit", "ns"}};
}

Expected<std::string> tazza::jit::formatReport(const Profile &profile,
                                               StringRef format) {
  std::string text;
  raw_string_ostream os(text);
  if (format == "table")
    printTable(os, profile);
  else if (format == "kernels")
    os << listKernels(profile.getMedianCall());
  else if (format == "trace")
    os << makeTrace(profile.getMedianCall()) << '\n';
  else
    return mlir::tazza::makeError(TAZZA_ERROR_VALUE,
                                  "unknown report '" + format +
                                      "': choose table, kernels or trace");
  return text;
}
