#include "kernels/runtime/limits.h"

#include <gtest/gtest.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "kernels/runtime/file_memory.h"
#include "tests/support/scratch_folder.h"

namespace nvc::test {
namespace {

class Limits : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) const {
    const std::filesystem::path path = root() + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  }
  [[nodiscard]] std::string root() const { return folder_.path("root"); }

  ScratchFolder folder_;
  // With no cgroup at all.
  int processors_ = usable_processors(root());
  std::size_t memory_ = usable_memory(root());
};

TEST_F(Limits, Version2TakesTheLeastOfACgroupAndItsAncestors) {
  put("/proc/self/cgroup", "0::/pod/job");
  put("/sys/fs/cgroup/pod/job/cpu.max", "max 100000");
  put("/sys/fs/cgroup/pod/job/memory.max", "max");
  EXPECT_EQ(usable_processors(root()), processors_);
  EXPECT_EQ(usable_memory(root()), memory_);
  put("/sys/fs/cgroup/pod/cpu.max", "150000 100000");
  put("/sys/fs/cgroup/pod/memory.max", "3000000");
  EXPECT_EQ(usable_processors(root()), std::min(processors_, 2));
  EXPECT_EQ(usable_memory(root()), 3000000);
  put("/sys/fs/cgroup/pod/job/cpu.max", "20000 100000");
  put("/sys/fs/cgroup/pod/job/memory.high", "2000000");
  EXPECT_EQ(usable_processors(root()), 1);
  EXPECT_EQ(usable_memory(root()), 2000000);
}

TEST_F(Limits, Version1IsFoundWhereAContainerMountsIt) {
  put("/proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc");
  put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  put("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  put("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(usable_processors(root()), processors_);
  EXPECT_EQ(usable_memory(root()), memory_);
  put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000");
  put("/sys/fs/cgroup/memory/memory.limit_in_bytes", "5000000");
  EXPECT_EQ(usable_processors(root()), 1);
  EXPECT_EQ(usable_memory(root()), 5000000);
}

TEST(FileMemory, HoldsWhatIsWritten) {
  const Buffer buffer = allocate_in_file(10000).value_or(Buffer());
  ASSERT_EQ(buffer.size(), 10000);
  std::memset(buffer.data(), 7, buffer.size());
  EXPECT_EQ(buffer.data<char>()[9999], 7);
}

}  // namespace
}  // namespace nvc::test
