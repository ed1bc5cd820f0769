// Frame-parallel coding: runs each frame on some thread as soon as its references exist, and hands the frames
// back in coding order.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "codec/decoder/reference_buffer.h"
#include "kernels/runtime/error.h"
#include "kernels/runtime/float_environment.h"
#include "kernels/runtime/limits.h"

namespace nvc {

struct FramesInFlight {
  int workers = 1;
  std::size_t window = 0;  // jobs that may be unfinished when submit() returns

  // As many as keep the device busy and fit half of its memory, less `reserved_bytes`.
  [[nodiscard]] static FramesInFlight for_device(const Device& device, const FrameLayout& layout,
                                                 int worker_bytes_per_pixel, std::size_t reserved_bytes = 0,
                                                 int most_workers = kMaxThreads) {
    // The top of a mini-GOP has few frames that can run together, so the next one must overlap it.
    constexpr int kJobsPerWorker = 6;
    const std::size_t worker_bytes = row_offset(layout.width, layout.height) * worker_bytes_per_pixel;
    const std::size_t memory = device.memory_bytes() - minimum(reserved_bytes, device.memory_bytes());
    const auto workers =
        clamped<std::size_t>(memory / 2 / worker_bytes, 1, minimum(device.concurrency(), most_workers));
    // Each finished job holds its frame in host memory.
    return {static_cast<int>(workers),
            minimum(workers * kJobsPerWorker, usable_memory() / 16 / layout.bytes())};
  }
};

// A Coder has a queue and working memory of its own, for halved frames or for whole ones.
// Its code(job, publish) calls publish() as soon as other frames may read the job's picture. A Coder::Job has
// `references`, and release(), which drops its inputs.
//
// One thread calls the scheduler. Once `on_done` has thrown, every call throws that again.
template <class Coder>
class FrameScheduler {
 public:
  using Job = typename Coder::Job;

  // `on_done` runs inside submit() and drain(), with what the job threw, if anything. An idle worker may call
  // `prepare` on a job that still waits for its references.
  FrameScheduler(const FramesInFlight& limits, std::function<std::unique_ptr<Coder>(bool halved)> make_coder,
                 std::function<void(Job&, const std::exception_ptr&)> on_done,
                 std::function<void(Job&)> prepare = {})
      : window_(limits.window),
        make_coder_(std::move(make_coder)),
        on_done_(std::move(on_done)),
        prepare_(std::move(prepare)) {
    try {
      for (int i = 0; i < limits.workers; ++i) threads_.emplace_back([this] { work(); });
    } catch (const std::system_error& error) {
      if (threads_.empty())
        throw Error(ErrorKind::kFailed, std::string("cannot start a thread: ") + error.what());
    }
  }

  ~FrameScheduler() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    work_ready_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }
  FrameScheduler(const FrameScheduler&) = delete;
  FrameScheduler& operator=(const FrameScheduler&) = delete;

  void submit(Job job) {
    if (failure_) std::rethrow_exception(failure_);
    {
      const std::lock_guard lock(mutex_);
      slots_.push_back({std::move(job)});
    }
    work_ready_.notify_one();
    collect(window_);
  }
  void drain() { collect(0); }

 private:
  using PictureState = ReferencePicture::State;
  enum class State { kWaiting, kRunning, kDone };
  struct Slot {
    Job job;
    State state = State::kWaiting;
    bool prepared = false;
    std::exception_ptr error;
  };

  // Hands back what is finished, and waits until at most `window` jobs are left.
  void collect(std::size_t window) {
    while (!failure_) {
      std::unique_lock lock(mutex_);
      const auto first_is_done = [&] { return !slots_.empty() && slots_.front().state == State::kDone; };
      if (slots_.size() > window) job_done_.wait(lock, first_is_done);
      if (!first_is_done()) return;
      Slot slot = std::move(slots_.front());
      slots_.pop_front();
      lock.unlock();
      try {
        on_done_(slot.job, slot.error);
      } catch (...) {
        failure_ = std::current_exception();
      }
    }
    std::rethrow_exception(failure_);
  }

  // The longer the chain of frames that wait for a job, the sooner it must start. The leaves then fill the
  // gaps.
  [[nodiscard]] static std::int64_t urgency(const Job& job) {
    const FramePlace& place = job.references.own->place;
    return place.l1 > place.index ? place.l1 - place.l0 : INT64_MAX;
  }

  // Of the jobs that can be coded or prepared: the one that the caller waits for, or else the oldest of the
  // most urgent.
  [[nodiscard]] Slot* next_slot() {
    Slot* best = nullptr;
    bool is_first = true;
    for (Slot& slot : slots_) {
      if (slot.state == State::kWaiting &&
          ((prepare_ && !slot.prepared) || !slot.job.references.any_is(PictureState::kPending))) {
        if (is_first) return &slot;
        if (best == nullptr || urgency(slot.job) > urgency(best->job)) best = &slot;
      }
      is_first = is_first && slot.state == State::kDone;
    }
    return best;
  }

  void work() {
    const DefaultFloatEnvironment environment;
    std::unique_lock lock(mutex_);
    while (true) {
      work_ready_.wait(lock, [&] { return stopping_ || next_slot() != nullptr; });
      if (stopping_) return;
      Slot& slot = *next_slot();
      slot.state = State::kRunning;
      if (next_slot() != nullptr) work_ready_.notify_one();
      References& references = slot.job.references;
      if (references.any_is(PictureState::kPending)) {
        prepare(slot, lock);
        continue;
      }
      if (references.any_is(PictureState::kLost)) {
        slot.error =
            std::make_exception_ptr(Error(ErrorKind::kDamaged, "a frame that it refers to is missing"));
      } else {
        run(slot, lock);
      }
      if (references.own->state == PictureState::kPending) references.own->state = PictureState::kLost;
      references = {};
      slot.state = State::kDone;
      job_done_.notify_one();
    }
  }

  void prepare(Slot& slot, std::unique_lock<std::mutex>& lock) {
    slot.prepared = true;
    lock.unlock();
    try {
      prepare_(slot.job);
    } catch (...) {  // NOLINT(bugprone-empty-catch)
      // Its coder will do the same work, and report the failure in its turn.
    }
    lock.lock();
    slot.state = State::kWaiting;
  }

  void run(Slot& slot, std::unique_lock<std::mutex>& lock) {
    const bool halved = slot.job.references.own->place.halved;
    std::unique_ptr<Coder> coder;
    // Those for the other size make room.
    if (std::exchange(idle_are_halved_, halved) != halved) idle_coders_.clear();
    if (!idle_coders_.empty()) {
      coder = std::move(idle_coders_.back());
      idle_coders_.pop_back();
    }
    lock.unlock();
    try {
      if (!coder) coder = make_coder_(halved);
      coder->code(slot.job, [&] {
        const std::lock_guard held(mutex_);
        slot.job.references.own->state = PictureState::kReady;
        work_ready_.notify_one();
      });
    } catch (...) {
      slot.error = std::current_exception();
      // This also waits for its queue, which may still be reading the pictures that are let go next.
      coder.reset();
    }
    slot.job.release();
    lock.lock();
    if (coder && halved == idle_are_halved_) idle_coders_.push_back(std::move(coder));
  }

  std::size_t window_;
  std::function<std::unique_ptr<Coder>(bool halved)> make_coder_;
  std::function<void(Job&, const std::exception_ptr&)> on_done_;
  std::function<void(Job&)> prepare_;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable work_ready_;
  std::condition_variable job_done_;
  std::deque<Slot> slots_;
  // Made on demand, so a chain of P frames needs the memory of just one or two.
  std::vector<std::unique_ptr<Coder>> idle_coders_;
  bool idle_are_halved_ = false;
  bool stopping_ = false;
};

}  // namespace nvc
