#include "kernels/cuda/cuda_device.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/runtime/error.h"
#include "kernels/runtime/memory_pool.h"

namespace nvc {
namespace cuda {
namespace {

// Enough frames in flight to hide entropy coding, which is slow but fills little of the card.
constexpr int kMaxQueues = 16;

KernelTable make_table(CudaLevel level) {
  KernelTable table{};
  install_linear(table);
  if (level == CudaLevel::kSm90) install_hopper_linear(table);
  install_float_linear(table);
  install_weight_packing(table);
  level == CudaLevel::kSm90 ? install_hopper_block(table) : install_block(table);
  install_mix(table);
  install_pictures(table);
  install_pixels(table);
  install_latents(table);
  install_rans(table);
  install_motion_compensation(table);
  install_motion_planes(table);
  install_motion_search(table);
  install_rd_refinement(table);
  install_cells(table);
  return table;
}

void make_current(int card) {
  int current = -1;
  if (cudaGetDevice(&current) != cudaSuccess || current != card)
    check(cudaSetDevice(card), "choosing the card");
}

__global__ void probe_kernel() {}

// A card or a driver that this build has no code for fails here, not in the middle of a stream.
cudaError_t try_a_kernel() {
  cudaFuncAttributes code;
  return cudaFuncGetAttributes(&code, probe_kernel);
}

std::atomic<int> busy_queue_count = 0;

// Stream priorities.
enum class Urgency { kNormal = 0, kHigh = -1 };

// Making and destroying a stream can stall the whole card, so they are used again.
class StreamPool {
 public:
  StreamPool(int card, Urgency urgency) : card_(card), urgency_(urgency) {}
  ~StreamPool() {
    cudaSetDevice(card_);
    for (const cudaStream_t stream : idle_) cudaStreamDestroy(stream);
  }
  StreamPool(const StreamPool&) = delete;
  StreamPool& operator=(const StreamPool&) = delete;

  [[nodiscard]] Urgency urgency() const { return urgency_; }
  [[nodiscard]] cudaStream_t take() {
    const std::lock_guard lock(mutex_);
    cudaStream_t stream = nullptr;
    if (idle_.empty()) {
      make_current(card_);
      check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, static_cast<int>(urgency_)),
            "creating a stream");
    } else {
      stream = idle_.front();
      idle_.pop_front();
    }
    return stream;
  }
  void give_back(cudaStream_t stream) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(stream);
  }

 private:
  int card_;
  Urgency urgency_;
  std::mutex mutex_;
  std::deque<cudaStream_t> idle_;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(int card, StreamPool& pool) : card_(card), stream_(pool.take()), pool_(&pool) {}
  CudaQueue(int card, cudaStream_t borrowed) : card_(card), stream_(borrowed) {}
  ~CudaQueue() override {
    cudaSetDevice(card_);
    cudaStreamSynchronize(stream_);
    set_busy(false);
    if (done_ != nullptr) cudaEventDestroy(done_);
    if (pool_ != nullptr) pool_->give_back(stream_);
  }
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes != 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copying");
  }
  void pack_rows(void* to, const void* from, std::size_t stride, std::size_t row_bytes, int rows) override {
    check(cudaMemcpy2DAsync(to, row_bytes, from, stride, row_bytes, rows, cudaMemcpyDefault, stream()),
          "copying");
  }
  void zero(void* device_memory, std::size_t bytes) override {
    check(cudaMemsetAsync(device_memory, 0, bytes, stream()), "clearing memory");
  }
  void wait() override {
    const cudaStream_t own = stream();
    // Spinning wakes sooner, but when many queues do it they slow the host's other work.
    const bool sleeps = pool_ != nullptr && pool_->urgency() == Urgency::kNormal && busy_queues() > 2;
    check(sleeps ? sleep_until_done(own) : cudaStreamSynchronize(own), "running kernels");
    set_busy(false);
  }
  [[nodiscard]] cudaStream_t stream() {
    set_busy(true);
    make_current(card_);
    return stream_;
  }

 private:
  cudaError_t sleep_until_done(cudaStream_t own) {
    if (done_ == nullptr)
      check(cudaEventCreateWithFlags(&done_, cudaEventBlockingSync | cudaEventDisableTiming),
            "creating an event");
    check(cudaEventRecord(done_, own), "running kernels");
    return cudaEventSynchronize(done_);
  }
  void set_busy(bool busy) {
    if (std::exchange(is_busy_, busy) != busy) busy_queue_count += busy ? 1 : -1;
  }

  int card_;
  bool is_busy_ = false;
  cudaEvent_t done_ = nullptr;
  cudaStream_t stream_ = nullptr;
  StreamPool* pool_ = nullptr;  // null if the stream is borrowed
};

void* null_if_exhausted(cudaError_t status, void* const& memory) {
  if (status != cudaErrorMemoryAllocation) {
    check(status, "allocating memory");
    return memory;
  }
  cudaGetLastError();  // or the next launch would report it
  return nullptr;
}

void* acquire_device_memory(std::size_t bytes) {
  void* memory = nullptr;
  return null_if_exhausted(cudaMalloc(&memory, bytes), memory);
}

void* acquire_pinned_memory(std::size_t bytes) {
  void* memory = nullptr;
  return null_if_exhausted(cudaMallocHost(&memory, bytes), memory);
}

std::size_t free_memory() {
  // The driver needs some for kernels and streams.
  constexpr std::size_t kHeadroom = std::size_t{128} << 20;
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "opening the device");
  return free - std::min(free, kHeadroom);
}

class CudaDevice final : public Device {
 public:
  CudaDevice(const cudaDeviceProp& properties, CudaLevel level, int threads, int card, std::size_t memory_cap)
      : card_(card),
        properties_(properties),
        level_(level),
        threads_(threads),
        table_(make_table(level)),
        memory_bytes_(std::min(memory_cap, free_memory())),
        memory_(std::make_shared<MemoryPool>("GPU memory", acquire_device_memory, cudaFree, memory_bytes_)),
        pinned_(std::make_shared<MemoryPool>("pinned host memory", acquire_pinned_memory, cudaFreeHost)) {}

  [[nodiscard]] std::string name() const override { return level_ == CudaLevel::kSm90 ? "sm90" : "sm80"; }
  [[nodiscard]] std::string description() const override { return properties_.name; }
  [[nodiscard]] bool is_gpu() const override { return true; }
  [[nodiscard]] int concurrency() const override { return std::min(threads_, kMaxQueues); }
  [[nodiscard]] std::size_t memory_bytes() const override { return memory_bytes_; }
  [[nodiscard]] std::size_t peak_memory_bytes() const override { return memory_->peak_bytes(); }
  [[nodiscard]] const KernelTable& kernels() const override { return table_; }

  [[nodiscard]] std::unique_ptr<Queue> make_queue() override {
    return std::make_unique<CudaQueue>(card_, streams_);
  }
  [[nodiscard]] std::unique_ptr<Queue> make_urgent_queue() override {
    return std::make_unique<CudaQueue>(card_, urgent_streams_);
  }
  [[nodiscard]] std::unique_ptr<Queue> borrow_queue(void* stream) override {
    return std::make_unique<CudaQueue>(card_, static_cast<cudaStream_t>(stream));
  }
  [[nodiscard]] Buffer allocate(std::size_t bytes) override {
    make_current(card_);
    std::optional<Buffer> on_card = memory_->try_allocate(bytes);
    return on_card ? std::move(*on_card) : pinned_->allocate(bytes);
  }
  [[nodiscard]] Buffer allocate_host(std::size_t bytes) override {
    make_current(card_);
    return pinned_->allocate(bytes);
  }

  [[nodiscard]] double measure_int8_peak() override {
    CudaQueue queue(card_, streams_);
    return cuda::measure_int8_peak(queue, properties_.multiProcessorCount, level_);
  }

 private:
  int card_;
  cudaDeviceProp properties_;
  CudaLevel level_;
  int threads_;
  KernelTable table_;
  std::size_t memory_bytes_;
  std::shared_ptr<MemoryPool> memory_;
  std::shared_ptr<MemoryPool> pinned_;
  StreamPool streams_{card_, Urgency::kNormal};
  StreamPool urgent_streams_{card_, Urgency::kHigh};
};

}  // namespace

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  throw Error(ErrorKind::kFailed,
              std::string("the GPU failed while ") + what + ": " + cudaGetErrorString(status));
}

int busy_queues() { return busy_queue_count; }

cudaStream_t stream_of(Queue& cuda_queue) { return dynamic_cast<CudaQueue&>(cuda_queue).stream(); }

}  // namespace cuda

std::shared_ptr<Device> open_cuda_device(CudaLevel cap, int threads, int card, std::size_t memory_cap) {
  const auto unusable = [](const std::string& why) {
    return Error(ErrorKind::kFailed, "no usable CUDA GPU: " + why);
  };
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
    throw unusable("no NVIDIA driver is installed");
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, card); status != cudaSuccess) {
    cudaGetLastError();  // or a launch on another card would report it
    throw unusable(cudaGetErrorString(status));
  }
  if (properties.major < 8) throw unusable(std::string(properties.name) + " is older than sm_80");
  const CudaLevel level = std::min(cap, properties.major == 9 ? CudaLevel::kSm90 : CudaLevel::kSm80);
  cuda::make_current(card);
  if (const cudaError_t status = cuda::try_a_kernel(); status != cudaSuccess) {
    cudaGetLastError();
    throw unusable(std::string(properties.name) +
                   " cannot run this build's code: " + cudaGetErrorString(status));
  }
  return std::make_shared<cuda::CudaDevice>(properties, level, threads, card, memory_cap);
}

}  // namespace nvc
