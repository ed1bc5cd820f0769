#include "kernels/cpu/cpu_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>

#include "kernels/reference/backend.h"
#include "kernels/runtime/limits.h"
#include "kernels/runtime/memory_pool.h"
#include "kernels/runtime/thread_pool.h"

namespace nvc {
namespace {

class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(ThreadPool& pool) : pool_(pool) {}

  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes != 0) std::memcpy(to, from, bytes);
  }
  void zero(void* device_memory, std::size_t bytes) override { std::memset(device_memory, 0, bytes); }
  void wait() override {}
  [[nodiscard]] ThreadPool& pool() const { return pool_; }

 private:
  ThreadPool& pool_;
};

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

// The search's planes and the networks' tensors span more small pages than a TLB holds.
void* allocate_in_huge_pages(std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  void* const memory = std::aligned_alloc(64, bytes);
  void* first = memory;
  if (memory != nullptr && std::align(kHugePage, kHugePage, first, bytes) != nullptr)
    madvise(first, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return memory;
}

class CpuDevice final : public Device {
 public:
  CpuDevice(CpuLevel level, int threads)
      : level_(level),
        backend_(make_backend(level)),
        pool_(threads),
        memory_(std::make_shared<MemoryPool>("memory", allocate_in_huge_pages, std::free)) {}

  [[nodiscard]] std::string name() const override { return name_of(level_); }
  [[nodiscard]] std::string description() const override {
    return processor_name() + ", " + std::to_string(pool_.size()) +
           (pool_.size() == 1 ? " thread" : " threads");
  }
  [[nodiscard]] bool is_gpu() const override { return false; }
  // Further frames fill the gaps that one leaves between its kernels.
  [[nodiscard]] int concurrency() const override { return std::min(pool_.size(), 3); }
  [[nodiscard]] std::size_t memory_bytes() const override { return memory_bytes_; }
  [[nodiscard]] const KernelTable& kernels() const override { return backend_.kernels; }

  [[nodiscard]] std::unique_ptr<Queue> make_queue() override { return std::make_unique<CpuQueue>(pool_); }
  [[nodiscard]] Buffer allocate(std::size_t bytes) override { return memory_->allocate(bytes); }
  [[nodiscard]] Buffer allocate_host(std::size_t bytes) override { return memory_->allocate(bytes); }

  [[nodiscard]] double measure_int8_peak() override {
    constexpr int kTries = 5;
    constexpr int kRounds = 100'000;
    CpuQueue queue(pool_);
    std::vector<double> done(static_cast<std::size_t>(pool_.size()) * 64);
    double best = 0;
    for (int attempt = 0; attempt < kTries; ++attempt) {
      const auto began = std::chrono::steady_clock::now();
      parallel_for(queue, static_cast<int>(done.size()),
                   [&](int task) { done[task] = backend_.spin_int8_products(kRounds); });
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;
      best = std::max(best, done.front() * static_cast<double>(done.size()) / elapsed.count());
    }
    return best;
  }

 private:
  CpuLevel level_;
  CpuBackend backend_;
  ThreadPool pool_;
  std::size_t memory_bytes_ = usable_memory();
  std::shared_ptr<MemoryPool> memory_;
};

}  // namespace

void run_parallel(Queue& cpu_queue, int count, IndexedTask task) {
  dynamic_cast<CpuQueue&>(cpu_queue).pool().run(count, task);
}

std::shared_ptr<Device> open_cpu_device(CpuLevel level, int threads) {
  return std::make_shared<CpuDevice>(level, threads);
}

}  // namespace nvc
