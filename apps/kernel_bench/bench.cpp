#include "apps/kernel_bench/bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>

#include "kernels/ops/elementwise.h"

namespace nvc::bench {
namespace {

constexpr int kCalls = 24;
constexpr int kRounds = 7;

Stopwatch stopwatch_for(ops::Context& context, const Contender& contender) {
  for (int call = 0; call < 2; ++call) contender.work(call);
  context.queue().wait();
#ifdef NVC_HAVE_CUDA
  if (context.device().is_gpu()) return gpu_stopwatch(context.queue(), contender.work, kCalls);
#endif
  return [&] {
    // OpenMP's threads spin for a while after their work, which would slow whoever comes next.
    if (!context.device().is_gpu()) std::this_thread::sleep_for(std::chrono::milliseconds(15));
    contender.work(0);
    context.queue().wait();
    const auto began = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) contender.work(call);
    context.queue().wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() / kCalls;
  };
}

}  // namespace

Tensor Bench::random(DType type, const ops::Shape& shape, float low, float high) {
  const std::ptrdiff_t size = ops::count_elements(shape);
  const std::ptrdiff_t period = std::min<std::ptrdiff_t>(size, 1'000'003);
  std::minstd_rand engine(++seed_);
  std::vector<float> values(period);
  for (float& value : values) value = std::uniform_real_distribution(low, high)(engine);
  const Tensor all = context_.empty(type, {ceil_div(size, period), period});
  copy(context_, context_.from_floats(type, {period}, values), all);
  return all.reshaped({all.size()}).slice(0, 0, size).reshaped(shape);
}

void Bench::compare(const Contender& ours, const std::vector<Contender>& peers) const {
  std::vector<Contender> contenders = {ours};
  std::copy_if(peers.begin(), peers.end(), std::back_inserter(contenders),
               [](const Contender& peer) { return peer.work != nullptr; });
  std::vector<Stopwatch> stopwatches;
  stopwatches.reserve(contenders.size());
  for (const Contender& contender : contenders) stopwatches.push_back(stopwatch_for(context_, contender));
  std::vector<std::vector<double>> times(contenders.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) times[i].push_back(stopwatches[i]() * 1e6);
  }
  for (auto& series : times) std::sort(series.begin(), series.end());
  const double own = times[0][kRounds / 2];
  if (contenders.size() == 1) fmt::print("| {} | {:.1f} | | | |\n", ours.name, own);
  for (std::size_t i = 1; i < contenders.size(); ++i) {
    const double peer = times[i][kRounds / 2];
    fmt::print("| {} | {:.1f} | {} | {:.1f} | {:.2f} |\n", ours.name, own, contenders[i].name, peer,
               peer / own);
  }
  std::fflush(stdout);
}

void Bench::check_agreement(const Tensor& ours, const Tensor& peers, float tolerance) const {
  // The last rows, where a tile that went missing would be.
  const std::ptrdiff_t rows = std::min<std::ptrdiff_t>(ours.extent(0), 300);
  const std::vector<float> own = context_.to_floats(ours.slice(0, ours.extent(0) - rows, rows));
  const std::vector<float> peer = context_.to_floats(peers.slice(0, ours.extent(0) - rows, rows));
  float peak = 0;
  for (const float value : peer) peak = std::max(peak, std::abs(value));
  for (std::size_t at = 0; at < own.size(); ++at) {
    if (!(std::abs(own[at] - peer[at]) <= tolerance * peak))
      return fmt::print(stderr, "warning: in the row above, a result is {} where the peer's is {}\n", own[at],
                        peer[at]);
  }
}

}  // namespace nvc::bench
