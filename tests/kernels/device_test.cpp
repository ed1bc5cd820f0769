#include <atomic>
#include <cstdlib>
#include <thread>

#include "kernels/runtime/error.h"
#include "kernels/runtime/memory_pool.h"
#include "kernels/runtime/thread_pool.h"
#include "tests/support/harness.h"

namespace nvc::test {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment here
TEST(Device, EnvironmentCapsTheCpuLevel) {
  setenv("NVC_CPU", "scalar", 1);
  EXPECT_EQ(open_device({.choice = DeviceChoice::kCpu})->name(), "scalar");
  for (const auto& device : all_devices()) {
    if (device->is_gpu()) continue;
    setenv("NVC_CPU", device->name().c_str(), 1);
    EXPECT_EQ(open_device({.choice = DeviceChoice::kCpu})->name(), device->name());
  }
  setenv("NVC_CPU", "sse9", 1);
  EXPECT_THROW(static_cast<void>(open_device()), Error);
  unsetenv("NVC_CPU");
}

TEST(Device, EnvironmentCapsTheGpuMemory) {
  for (const char* bad : {"0", "-1", "4G", "99999999999"}) {
    setenv("NVC_GPU_MEMORY", bad, 1);
    EXPECT_THROW(static_cast<void>(open_device()), Error) << bad;
  }
  setenv("NVC_GPU_MEMORY", "64", 1);
  const auto device = open_device();
  unsetenv("NVC_GPU_MEMORY");
  EXPECT_EQ(device->memory_bytes() == 64 << 20, device->is_gpu());
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(Device, AutoSaysWhyItFellBack) {
  std::string reason;
  const auto device = open_device({.on_fallback = [&](const std::string& why) { reason = why; }});
  EXPECT_EQ(reason.empty(), device->is_gpu());
}

TEST(Device, RunningOutOfMemoryIsAnError) {
  for (const auto& device : all_devices()) {
    EXPECT_THROW(static_cast<void>(device->allocate(std::size_t{1} << 58)), Error);
    EXPECT_NE(device->allocate(100).data(), nullptr);
  }
}

TEST(MemoryPool, FreesIdleMemoryToStayWithinItsLimit) {
  const auto pool = std::make_shared<MemoryPool>("memory", std::malloc, std::free, 4096);
  Buffer first = pool->allocate(2048);
  const Buffer second = pool->allocate(1024);
  EXPECT_FALSE(pool->try_allocate(3072));
  EXPECT_THROW(static_cast<void>(pool->allocate(3072)), Error);
  EXPECT_EQ(pool->peak_bytes(), 3072);
  first = {};
  EXPECT_TRUE(pool->try_allocate(3072));
  EXPECT_EQ(pool->peak_bytes(), 4096);
}

TEST(Device, ConcurrentLoopsVisitEveryIndexOnce) {
  Device& device = *all_devices().front();
  std::vector<std::atomic<int>> visits(257);
  const auto run_loops = [&] {
    const auto queue = device.make_queue();
    for (int round = 0; round < 50; ++round) parallel_for(*queue, 257, [&](int index) { ++visits[index]; });
  };
  std::thread other(run_loops);
  run_loops();
  other.join();
  for (const auto& count : visits) EXPECT_EQ(count, 100);
}

TEST(ThreadPool, VisitsEveryIndexOnceHoweverTheSharesFall) {
  ThreadPool pool(5);
  for (int count = 0; count < 24; ++count) {
    std::vector<int> visits(count);
    pool.for_each(count, [&](int index) { ++visits.at(index); });
    EXPECT_EQ(visits, std::vector(count, 1));
  }
}

TEST(ThreadPool, PassesOnAFailureAndStaysUsable) {
  ThreadPool pool(3);
  const auto fail_once = [](int index) {
    if (index == 7) throw Error(ErrorKind::kFailed, "seven");
  };
  EXPECT_THROW(pool.for_each(100, fail_once), Error);
  std::atomic<int> sum = 0;
  pool.for_each(100, [&](int index) { sum += index; });
  EXPECT_EQ(sum, 4950);
}

}  // namespace
}  // namespace nvc::test
