// A back end: its memory, its queues and its table of kernels.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/runtime/buffer.h"

namespace nvc {

struct KernelTable;

// Work runs in the order it is queued. On a GPU it may still be running when a call returns: wait()
// before reading a download or changing an upload's source. One thread uses a queue at a time.
class Queue {
 public:
  virtual ~Queue() = default;
  // Either side may be host or device memory.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  // The rows arrive back to back.
  virtual void pack_rows(void* to, const void* from, std::size_t stride, std::size_t row_bytes, int rows) {
    for (int row = 0; row < rows; ++row)
      copy(static_cast<char*>(to) + row * row_bytes, static_cast<const char*>(from) + row * stride,
           row_bytes);
  }
  virtual void zero(void* device_memory, std::size_t bytes) = 0;
  virtual void wait() = 0;
};

// Safe to share between threads. It must outlive its queues.
class Device {
 public:
  virtual ~Device() = default;

  // The back end: one that kernels/cpu/cpu_level.cpp names, "sm80" or "sm90".
  [[nodiscard]] virtual std::string name() const = 0;
  // For people: the processor or card, and the thread count.
  [[nodiscard]] virtual std::string description() const = 0;
  [[nodiscard]] virtual bool is_gpu() const = 0;
  // How many queues it takes to keep the device busy.
  [[nodiscard]] virtual int concurrency() const = 0;
  // What it may use, and on a GPU the most that it has used so far.
  [[nodiscard]] virtual std::size_t memory_bytes() const = 0;
  [[nodiscard]] virtual std::size_t peak_memory_bytes() const { return 0; }
  [[nodiscard]] virtual const KernelTable& kernels() const = 0;

  [[nodiscard]] virtual std::unique_ptr<Queue> make_queue() = 0;
  // On a GPU, its work goes ahead of other queues'.
  [[nodiscard]] virtual std::unique_ptr<Queue> make_urgent_queue() { return make_queue(); }
  // On a GPU, a queue that works on a cudaStream_t of the host program's, which must outlive it.
  [[nodiscard]] virtual std::unique_ptr<Queue> borrow_queue(void* /*stream*/) { return make_queue(); }
  // What does not fit a GPU's memory_bytes() goes to host memory, which is only slower.
  [[nodiscard]] virtual Buffer allocate(std::size_t bytes) = 0;
  // Host memory that copies to and from this device at full speed. Kernels can use it too.
  [[nodiscard]] virtual Buffer allocate_host(std::size_t bytes) = 0;

  // Times the bare int8 product instructions on all threads or SMs; multiply-adds a second.
  [[nodiscard]] virtual double measure_int8_peak() = 0;

  // Returns once the values are on the device.
  template <class T>
  [[nodiscard]] Buffer upload(Queue& queue, const std::vector<T>& values) {
    Buffer buffer = allocate(values.size() * sizeof(T));
    queue.copy(buffer.data(), values.data(), buffer.size());
    queue.wait();
    return buffer;
  }

  // The bytes are there after the queue's next wait().
  [[nodiscard]] Buffer download(Queue& queue, const void* from, std::size_t bytes) {
    Buffer buffer = allocate_host(bytes);
    queue.copy(buffer.data(), from, bytes);
    return buffer;
  }
};

enum class DeviceChoice { kAuto, kCpu, kCuda };

constexpr int kMaxThreads = 1024;

struct DeviceOptions {
  DeviceChoice choice = DeviceChoice::kAuto;
  int threads = 0;  // 0: one for each processor this process may use
  // Told why kAuto fell back to the CPU.
  std::function<void(const std::string&)> on_fallback;
  int card = 0;  // CUDA's number for it
  // The most of the card's memory to use; 0: what NVC_GPU_MEMORY says, or else all that is free.
  std::size_t gpu_memory_bytes = 0;
};

// Opens the fastest back end that the choice, NVC_CPU and NVC_CUDA allow.
[[nodiscard]] std::shared_ptr<Device> open_device(const DeviceOptions& options = {});

// Every back end that runs on this machine, the scalar reference first.
[[nodiscard]] std::vector<std::shared_ptr<Device>> open_all_devices(int threads);

}  // namespace nvc
