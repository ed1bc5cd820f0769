#include "nn/layers/initial_table.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "kernels/ops/gemm.h"

namespace nvc::ops {
namespace {

using Values = std::vector<float>;

// std::normal_distribution differs between standard libraries.
Values gaussian_samples(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  const auto uniform = [&] { return (static_cast<double>(engine() >> 12) + 0.5) * 0x1p-52; };
  Values samples(count);
  for (float& sample : samples) {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    sample = static_cast<float>(radius * std::cos(2 * std::numbers::pi * uniform()));
  }
  return samples;
}

float normal_quantile(double probability) {
  double x = 0;
  for (double step = 8; step > 1e-9; step /= 2)
    x += std::erfc(-x / std::numbers::sqrt2) / 2 < probability ? step : -step;
  return static_cast<float>(x);
}

Values quantile_table(int entries, int size) {
  Checker("initial_table").that(size <= 2, "quantlut has an initial table only for 1 or 2 weights a state");
  Values table;
  for (int i = 0; i < entries; ++i) {
    if (size == 1) {
      table.push_back(normal_quantile((i + 0.5) / entries));
      continue;
    }
    const double radius = std::sqrt(2 * std::log(static_cast<double>(entries) / (entries - i)));
    table.insert(table.end(),
                 {static_cast<float>(radius * std::sin(i)), static_cast<float>(radius * std::cos(i))});
  }
  return table;
}

// One round of Lloyd's algorithm. The nearest centre c has the least |c|^2 - 2 c.x.
void move_centres(Context& context, Values& centres, const Values& samples, std::ptrdiff_t size) {
  constexpr std::ptrdiff_t kSamplesAtOnce = 128;
  const std::ptrdiff_t entries = std::ssize(centres) / size;
  Values norms(entries);
  for (std::size_t at = 0; at < centres.size(); ++at) norms[at / size] += centres[at] * centres[at];
  const GemmOptions options{.alpha = -2, .column_bias = context.upload(DType::kF32, {entries}, norms)};
  const Tensor columns = context.upload(DType::kF32, {entries, size}, centres).transposed();
  const Tensor rows = context.upload(DType::kF32, {std::ssize(samples) / size, size}, samples);
  Values sums(centres.size());
  std::vector<int> members(entries);
  for (std::ptrdiff_t first = 0; first < rows.extent(0); first += kSamplesAtOnce) {
    const Values costs =
        context.download<float>(gemm(context, rows.slice(0, first, kSamplesAtOnce), columns, options));
    for (std::ptrdiff_t i = 0; i < kSamplesAtOnce; ++i) {
      const auto own = costs.begin() + i * entries;
      const std::ptrdiff_t nearest = std::min_element(own, own + entries) - own;
      ++members[nearest];
      for (int v = 0; v < size; ++v) sums[nearest * size + v] += samples[(first + i) * size + v];
    }
  }
  for (std::size_t at = 0; at < centres.size(); ++at) {
    if (members[at / size] > 0) centres[at] = sums[at] / static_cast<float>(members[at / size]);
  }
}

Values k_means_table(Context& context, int entries, int size, std::uint64_t seed) {
  constexpr int kRounds = 10;
  constexpr double kDeviation = 0.96824584;
  Checker("initial_table")
      .that(entries <= 1 << 12, "quantlut_sym has an initial table only up to 12 index bits");
  const Values samples = gaussian_samples(row_offset(64 * entries, size), seed);
  Values centres(samples.begin(), samples.begin() + row_offset(entries, size));
  for (int round = 0; round < kRounds; ++round) move_centres(context, centres, samples, size);
  const auto count = static_cast<double>(centres.size());
  const double mean = std::accumulate(centres.begin(), centres.end(), 0.0) / count;
  const double variance =
      std::inner_product(centres.begin(), centres.end(), centres.begin(), 0.0) / count - mean * mean;
  for (float& value : centres) value *= static_cast<float>(kDeviation / std::sqrt(variance));
  return centres;
}

}  // namespace

Tensor initial_table(Context& context, const TrellisCode& code, std::uint64_t seed) {
  check_code(code);
  if (!code.has_table()) return {};
  const int entries = 1 << code.table_bits;
  const int size = code.vector_size;
  if (code.mode == DecodeMode::kLut)
    return context.from_floats(DType::kF16, {entries, size},
                               gaussian_samples(row_offset(entries, size), seed));
  return context.from_floats(DType::kF16, {entries, size},
                             code.mode == DecodeMode::kQuantLut
                                 ? quantile_table(entries, size)
                                 : k_means_table(context, entries, size, seed));
}

}  // namespace nvc::ops
