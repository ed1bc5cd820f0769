// Runs one case on every back end and requires the scalar reference's bytes.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "kernels/runtime/device.h"
#include "kernels/table.h"
#include "tests/support/random.h"

namespace nvc::test {

inline const std::vector<std::shared_ptr<Device>>& all_devices() {
  // Never destroyed: the CUDA runtime may be gone by then.
  static const auto* const devices = new std::vector(open_all_devices(3));
  return *devices;
}

// One back end's run of a case. Every array lies between guard bytes, and outputs start out poisoned.
class Trial {
 public:
  using Bytes = std::vector<std::uint8_t>;

  explicit Trial(Device& device) : device_(device), queue_(device.make_queue()) {}

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] const KernelTable& kernels() const { return device_.kernels(); }

  template <class T>
  T* input(const std::vector<T>& values) {
    return static_cast<T*>(add(values.data(), values.size() * sizeof(T), false));
  }
  // Compared between back ends.
  template <class T>
  T* output(std::size_t count) {
    return static_cast<T*>(add(nullptr, count * sizeof(T), true));
  }
  template <class T>
  T* input_and_output(const std::vector<T>& values) {
    return static_cast<T*>(add(values.data(), values.size() * sizeof(T), true));
  }
  // Guarded, but its contents are the back end's own business.
  void* scratch(std::size_t bytes) { return add(nullptr, bytes, false); }

  template <class T>
  std::vector<T> read(const T* device_memory, std::size_t count) {
    std::vector<T> values(count);
    queue_->copy(values.data(), device_memory, count * sizeof(T));
    queue_->wait();
    return values;
  }

  // Checks all guards and returns the outputs.
  std::vector<Bytes> finish() {
    std::vector<Bytes> outputs;
    for (const Array& array : arrays_) {
      const Bytes bytes = read(array.buffer.data<std::uint8_t>(), array.buffer.size());
      const auto poisoned = [](std::uint8_t byte) { return byte == kPoison; };
      EXPECT_TRUE(std::all_of(bytes.begin(), bytes.begin() + kGuard, poisoned)) << "wrote before an array";
      EXPECT_TRUE(std::all_of(bytes.end() - kGuard, bytes.end(), poisoned)) << "wrote past an array";
      if (array.compared) outputs.emplace_back(bytes.begin() + kGuard, bytes.end() - kGuard);
    }
    return outputs;
  }

 private:
  static constexpr std::ptrdiff_t kGuard = 256;
  static constexpr std::uint8_t kPoison = 0xA5;

  struct Array {
    Buffer buffer;
    bool compared;
  };

  void* add(const void* values, std::size_t size, bool compared) {
    Bytes bytes(size + 2 * kGuard, kPoison);
    if (values != nullptr) std::memcpy(bytes.data() + kGuard, values, size);
    arrays_.push_back({device_.upload(*queue_, bytes), compared});
    return arrays_.back().buffer.data() + kGuard;
  }

  Device& device_;
  std::vector<Array> arrays_;
  std::unique_ptr<Queue> queue_;
};

// `body` gets the same random numbers on each back end.
inline void check_all_backends(std::uint64_t seed, const std::function<void(Trial&, Random&)>& body) {
  std::vector<Trial::Bytes> expected;
  for (const auto& device : all_devices()) {
    SCOPED_TRACE(device->name() + ", seed " + std::to_string(seed));
    Trial trial(*device);
    Random random(seed);
    body(trial, random);
    const std::vector<Trial::Bytes> outputs = trial.finish();
    if (device == all_devices().front()) expected = outputs;
    ASSERT_FALSE(outputs.empty()) << "the case has no output to compare";
    ASSERT_EQ(outputs.size(), expected.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      ASSERT_EQ(outputs[i].size(), expected[i].size()) << "output " << i;
      const auto differs = std::mismatch(outputs[i].begin(), outputs[i].end(), expected[i].begin());
      EXPECT_TRUE(differs.first == outputs[i].end())
          << "output " << i << " differs at byte " << differs.first - outputs[i].begin() << " of "
          << outputs[i].size() << ": " << +*differs.first << ", not " << +*differs.second;
    }
  }
}

}  // namespace nvc::test
