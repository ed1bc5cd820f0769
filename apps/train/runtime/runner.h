// How work is put on a CPU or a GPU.
#pragma once

#include <functional>
#include <memory>

#include "apps/train/kernels/kernel.h"
#include "kernels/runtime/device.h"

namespace nvc::train {

// This one does everything at once, on the CPU.
class Runner {
 public:
  explicit Runner(Queue& queue) : queue_(queue) {}
  virtual ~Runner() = default;

  virtual void run(const Kernel& kernel) { run_on_cpu(queue_, kernel); }
  // Whether it could.
  [[nodiscard]] virtual bool try_run(const HopperKernel& /*kernel*/) { return false; }

  // Lets `work` overlap all else that is queued between here and join(). Until then, the tensors that it
  // uses must live, and nothing else may change them. It may not use the queue itself.
  virtual void run_aside(const std::function<void()>& work) { work(); }
  virtual void join() {}

  // Returns what repeats the device's part of `work`, which must have run before and may not wait for the
  // device.
  [[nodiscard]] virtual std::function<void()> record(const std::function<void()>& work) { return work; }

 protected:
  [[nodiscard]] Queue& queue() const { return queue_; }

 private:
  Queue& queue_;
};

// Whether this build can train on a GPU.
[[nodiscard]] bool built_with_cuda();
// While it lives, libtorch uses the queue's stream on this thread. It records CUDA graphs.
[[nodiscard]] std::unique_ptr<Runner> make_gpu_runner(const Device& device, Queue& queue);

}  // namespace nvc::train
