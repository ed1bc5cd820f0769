// Codes frames on several threads, each as soon as its references exist, and hands them back in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <thread>

#include "codec/decoder/frame_job.h"

namespace nvc {

struct PipelineLimits {
  int workers = 1;
  std::size_t window = 0;  // jobs that may be unfinished when submit() returns

  // As many as keep the device busy and fit its memory. A worker needs `bytes_per_pixel`.
  [[nodiscard]] static PipelineLimits for_device(const Device& device, const FrameLayout& layout,
                                                 int bytes_per_pixel);
};

// One thread calls it. Once a job or `on_done` has thrown, every call throws that again.
class Pipeline {
 public:
  using CoderFactory = std::function<std::unique_ptr<FrameCoder>()>;

  // `on_done` runs inside submit() and drain(), in coding order. An idle worker may call `prepare` on a job
  // that still waits for its references.
  Pipeline(const PipelineLimits& limits, CoderFactory make_coder, std::function<void(FrameJob&)> on_done,
           std::function<void(FrameJob&)> prepare = {});
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  void submit(FrameJob job);
  void drain() { collect(0); }

 private:
  enum class State { kWaiting, kRunning, kDone };
  struct Slot {
    FrameJob job;
    State state = State::kWaiting;
    bool prepared = false;
    std::exception_ptr error;
  };

  void link_references(FrameJob& job);
  void collect(std::size_t window);
  [[nodiscard]] Slot* next_ready();
  [[nodiscard]] Slot* next_to_prepare();
  void work();
  void prepare(Slot& slot, std::unique_lock<std::mutex>& lock);
  void run(Slot& slot, std::unique_ptr<FrameCoder>& coder);

  PipelineLimits limits_;
  CoderFactory make_coder_;
  std::function<void(FrameJob&)> on_done_;
  std::function<void(FrameJob&)> prepare_;
  std::map<std::int64_t, std::shared_ptr<Reference>> references_;  // that later frames may use
  FramePlace anchor_;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable work_ready_;
  std::condition_variable job_done_;
  std::deque<Slot> slots_;
  // Made on demand, so a chain of P frames needs the memory of just one or two.
  std::vector<std::unique_ptr<FrameCoder>> idle_coders_;
  bool stopping_ = false;
};

}  // namespace nvc
