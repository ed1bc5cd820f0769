// Seeded values that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace nvc::test {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  int between(int low, int high) {
    return static_cast<int>(low + static_cast<std::int64_t>(engine_() % (std::int64_t{high} - low + 1)));
  }
  float real(float low, float high) {
    return low + (high - low) * static_cast<float>(engine_() >> 40) / (1 << 24);
  }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

  // One value in eight is an end of the range.
  template <class T>
  std::vector<T> integers(std::size_t count, int low, int high) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(one_in(8) ? pick({low, high}) : between(low, high));
    return values;
  }
  std::vector<float> reals(std::size_t count, float low, float high) {
    std::vector<float> values(count);
    for (float& value : values) value = real(low, high);
    return values;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace nvc::test
