//===- CpuQuotaTest.cpp - Tests of reading cgroup quotas ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/CpuQuota.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

using namespace tazza::runtime;

namespace {
/// Stands in for /proc/self and the cgroup mounts, in a temporary folder.
class CpuQuota : public testing::Test {
protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root); }

  void addLine(const std::string &name, const std::string &line) {
    std::filesystem::path path = root + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path, std::ios::app) << line << '\n';
  }

  void mount(const std::string &group, const std::string &folder,
             const std::string &typeSourceAndOptions) {
    addLine("mountinfo", "36 27 0:32 " + group + " " + root + "/" + folder +
                             " rw shared:9 - " + typeSourceAndOptions);
  }

  void setV1Quota(const std::string &folder, const std::string &time) {
    addLine(folder + "/cpu.cfs_quota_us", time);
    addLine(folder + "/cpu.cfs_period_us", "100000");
  }

  int64_t read() const { return readCpuQuota(root.c_str()); }

private:
  std::string root = testing::TempDir() + "tazza-cgroup-XXXXXX";
};
} // namespace

TEST_F(CpuQuota, IsAbsentWithoutCgroups) { EXPECT_EQ(read(), kNoCpuQuota); }

TEST_F(CpuQuota, IsAbsentWhenUnlimited) {
  addLine("cgroup", "1:cpu:/\n0::/");
  mount("/", "v1", "cgroup cgroup rw,cpu");
  mount("/", "v2", "cgroup2 cgroup2 rw");
  setV1Quota("v1", "-1");
  addLine("v2/cpu.max", "max 100000");
  EXPECT_EQ(read(), kNoCpuQuota);
}

TEST_F(CpuQuota, IsTheTightestAmongAncestorsRoundedDown) {
  addLine("cgroup", "0::/a/b/c");
  mount("/", "v2", "cgroup2 cgroup2 rw");
  addLine("v2/a/cpu.max", "125000 50000");
  addLine("v2/a/b/cpu.max", "800000 100000");
  addLine("v2/a/b/c/cpu.max", "max 100000");
  EXPECT_EQ(read(), 2);
}

TEST_F(CpuQuota, IsAtLeastOne) {
  addLine("cgroup", "0::/");
  mount("/", "v2", "cgroup2 cgroup2 rw");
  addLine("v2/cpu.max", "10000 100000");
  EXPECT_EQ(read(), 1);
}

TEST_F(CpuQuota, FindsTheControllerInsideAVersion1Container) {
  addLine("cgroup", "3:cpuset:/docker/1\n2:cpu,cpuacct:/docker/1/job");
  mount("/docker/1", "cpuset", "cgroup cgroup rw,cpuset");
  mount("/docker/1", "cpu", "cgroup cgroup rw,cpu,cpuacct");
  setV1Quota("cpuset", "100000");
  setV1Quota("cpu", "400000");
  setV1Quota("cpu/job", "300000");
  EXPECT_EQ(read(), 3);
}

TEST_F(CpuQuota, ReadsTheEscapesInMountedPaths) {
  // systemd writes a dash as \x2d, and only mountinfo escapes that backslash.
  addLine("cgroup", R"(0::/my\x2djob.slice/step 1)");
  mount(R"(/my\134x2djob.slice)", R"(cpu\040groups\0117\134040)",
        "cgroup2 cgroup2 rw");
  addLine("cpu groups\t7\\040/step 1/cpu.max", "300000 100000");
  EXPECT_EQ(read(), 3);
}

TEST_F(CpuQuota, IgnoresTheMountOfAnotherGroup) {
  addLine("cgroup", "0::/job10");
  mount("/job1", "v2", "cgroup2 cgroup2 rw");
  addLine("v2/cpu.max", "100000 100000");
  EXPECT_EQ(read(), kNoCpuQuota);
}

TEST_F(CpuQuota, IgnoresMalformedLines) {
  addLine("cgroup", "\nnonsense\n1:cpu\n0::/");
  addLine("mountinfo", "\n36 27\n36 27 0:32 / /nowhere rw");
  mount("/", "v2", "cgroup2 cgroup2 rw");
  addLine("v2/cpu.max", "100000");
  EXPECT_EQ(read(), kNoCpuQuota);
}
