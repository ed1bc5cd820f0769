// Host work on several threads, beside whatever the device is doing.
#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "kernels/float_environment.h"

namespace nvc {

// Calls `work` with each index below `count`, on this thread and up to `threads` - 1 new ones. After a
// failure it starts no more, and throws.
template <class Work>
void share_out(int count, int threads, const Work& work) {
  std::atomic<int> next = 0;
  const auto take_turns = [&] {
    const DefaultFloatEnvironment environment;
    try {
      for (int index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (int i = 1; i < threads && i < count; ++i) others.push_back(std::async(take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace nvc
