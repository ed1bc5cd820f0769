// The random choices that shape the training data.
#pragma once

#include <cmath>
#include <initializer_list>
#include <random>

namespace nvc::train {

class Rng {
 public:
  explicit Rng(std::uint32_t seed) : engine_(seed) {}

  std::uint32_t bits() { return engine_(); }
  float uniform(float low = 0, float high = 1) { return std::uniform_real_distribution(low, high)(engine_); }
  float log_uniform(float low, float high) { return low * std::pow(high / low, uniform()); }
  float normal(float deviation) { return deviation * normal_(engine_); }
  // Both ends are included.
  int integer(int low, int high) { return std::uniform_int_distribution(low, high)(engine_); }
  bool chance(float probability) { return uniform() < probability; }
  // An index, with these odds.
  int pick(std::initializer_list<double> odds) { return std::discrete_distribution(odds)(engine_); }

 private:
  std::mt19937 engine_;
  std::normal_distribution<float> normal_;
};

}  // namespace nvc::train
