#include "codec/decoder/pipeline.h"

#include <algorithm>
#include <system_error>

#include "kernels/runtime/error.h"
#include "kernels/runtime/float_environment.h"

namespace nvc {

PipelineLimits PipelineLimits::for_device(const Device& device, const FrameLayout& layout,
                                          int bytes_per_pixel) {
  // The top of a group has few frames that can run together, so the next group must overlap it.
  constexpr int kJobsPerWorker = 6;
  const std::size_t worker_bytes = row_offset(layout.width, layout.height) * bytes_per_pixel;
  const auto workers =
      clamped<std::size_t>(device.memory_bytes() / 2 / worker_bytes, 1, device.concurrency());
  return {static_cast<int>(workers), workers * kJobsPerWorker};
}

Pipeline::Pipeline(const PipelineLimits& limits, CoderFactory make_coder,
                   std::function<void(FrameJob&)> on_done, std::function<void(FrameJob&)> prepare)
    : limits_(limits),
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

Pipeline::~Pipeline() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_ready_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Pipeline::submit(FrameJob job) {
  if (failure_) std::rethrow_exception(failure_);
  link_references(job);
  {
    const std::lock_guard lock(mutex_);
    slots_.push_back({std::move(job)});
  }
  work_ready_.notify_one();
  collect(limits_.window);
}

void Pipeline::link_references(FrameJob& job) {
  if (job.kind() != FrameKind::kIntra) {
    job.past = references_.at(job.place.past);
    job.future = references_.at(job.place.future);
  }
  job.own = std::make_shared<Reference>();
  references_[job.place.index] = job.own;
  // The next P frame may use the references of this one again.
  if (job.kind() != FrameKind::kBidirectional) anchor_ = job.place;
  std::erase_if(references_, [&](const auto& entry) {
    return entry.first < job.place.whole_frames - 1 && entry.first != anchor_.past &&
           entry.first != anchor_.future;
  });
}

// Hands back what is finished, and waits until at most `window` jobs are left.
void Pipeline::collect(std::size_t window) {
  while (!failure_) {
    std::unique_lock lock(mutex_);
    const auto first_is_done = [&] { return !slots_.empty() && slots_.front().state == State::kDone; };
    if (slots_.size() > window) job_done_.wait(lock, first_is_done);
    if (!first_is_done()) return;
    Slot slot = std::move(slots_.front());
    slots_.pop_front();
    lock.unlock();
    try {
      if (slot.error) std::rethrow_exception(slot.error);
      on_done_(slot.job);
    } catch (...) {
      failure_ = std::current_exception();
    }
  }
  std::rethrow_exception(failure_);
}

Pipeline::Slot* Pipeline::next_ready() {
  const auto found = std::find_if(slots_.begin(), slots_.end(), [](const Slot& slot) {
    return slot.state == State::kWaiting &&
           (!slot.job.past || (slot.job.past->ready && slot.job.future->ready));
  });
  return found == slots_.end() ? nullptr : &*found;
}

Pipeline::Slot* Pipeline::next_to_prepare() {
  const auto found = std::find_if(slots_.begin(), slots_.end(), [](const Slot& slot) {
    return slot.state == State::kWaiting && !slot.prepared;
  });
  return !prepare_ || found == slots_.end() ? nullptr : &*found;
}

void Pipeline::prepare(Slot& slot, std::unique_lock<std::mutex>& lock) {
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

void Pipeline::work() {
  const DefaultFloatEnvironment environment;
  std::unique_lock lock(mutex_);
  while (true) {
    const auto has_work = [&] { return next_ready() != nullptr || next_to_prepare() != nullptr; };
    work_ready_.wait(lock, [&] { return stopping_ || has_work(); });
    if (stopping_) return;
    Slot* const ready = next_ready();
    Slot* const slot = ready != nullptr ? ready : next_to_prepare();
    slot->state = State::kRunning;
    if (has_work()) work_ready_.notify_one();
    if (ready == nullptr) {
      prepare(*slot, lock);
      continue;
    }
    std::unique_ptr<FrameCoder> coder;
    if (!idle_coders_.empty()) {
      coder = std::move(idle_coders_.back());
      idle_coders_.pop_back();
    }
    lock.unlock();
    run(*slot, coder);
    lock.lock();
    if (coder) idle_coders_.push_back(std::move(coder));
    slot->state = State::kDone;
    job_done_.notify_one();
  }
}

void Pipeline::run(Slot& slot, std::unique_ptr<FrameCoder>& coder) {
  FrameJob& job = slot.job;
  try {
    if (!coder) coder = make_coder_();
    coder->code(job, [&] {
      const std::lock_guard lock(mutex_);
      job.own->ready = true;
      work_ready_.notify_one();
    });
  } catch (const Error& error) {
    const std::string frame = "frame " + std::to_string(job.place.index) + " is damaged: ";
    slot.error = error.kind() == ErrorKind::kDamaged
                     ? std::make_exception_ptr(Error(error.kind(), frame + error.what()))
                     : std::current_exception();
  } catch (...) {
    slot.error = std::current_exception();
  }
  // This also waits for its queue, which may still be reading the pictures that are let go next.
  if (slot.error) coder.reset();
  job.source = {};
  job.search_start = job.parsed_motion = {};
  job.past = job.future = job.own = nullptr;
}

}  // namespace nvc
