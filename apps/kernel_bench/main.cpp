// nvc-kernel-bench: times the tensor operations beside their peers.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <thread>

#include "apps/kernel_bench/cases.h"
#include "kernels/runtime/error.h"

namespace nvc::bench {
namespace {

constexpr const char* kUsage =
    "usage: nvc-kernel-bench [--cpu] [--threads=N] [--tilings] [layers] [dense] [sparse] [trellis] [latents]";

struct Group {
  std::string_view name;
  void (*run)(Bench&, const CaseOptions&);
};

constexpr std::array<Group, 5> kGroups = {{{"layers", time_layers},
                                           {"dense", time_dense},
                                           {"sparse", time_sparse},
                                           {"trellis", time_trellis},
                                           {"latents", time_latents}}};

bool read_threads(std::string_view word, int& threads) {
  constexpr std::string_view kFlag = "--threads=";
  if (!word.starts_with(kFlag)) return false;
  const auto [end, error] = std::from_chars(word.data() + kFlag.size(), word.data() + word.size(), threads);
  return error == std::errc() && end == word.data() + word.size() && threads > 0;
}

void run(const std::vector<std::string_view>& words) {
  DeviceOptions device_options;
  CaseOptions options{.threads = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()))};
  std::vector<Group> groups;
  for (const std::string_view word : words) {
    const auto* group =
        std::find_if(kGroups.begin(), kGroups.end(), [&](const Group& known) { return known.name == word; });
    if (group != kGroups.end()) {
      groups.push_back(*group);
    } else if (word == "--cpu") {
      device_options.choice = DeviceChoice::kCpu;
    } else if (word == "--tilings") {
      options.tilings = true;
    } else if (!read_threads(word, options.threads)) {
      throw Error(ErrorKind::kUsage, kUsage);
    }
  }
  if (groups.empty()) groups.assign(kGroups.begin(), kGroups.end());

  device_options.threads = options.threads;
  const auto device = open_device(device_options);
  const auto queue = device->make_queue();
  ops::Context context(*device, *queue);
  Bench bench(context);
  fmt::print("{} ({})\n\n| Kernel | µs | Peer | µs | Times as fast |\n|---|--:|---|--:|--:|\n",
             device->description(), device->name());
  for (const Group& group : groups) {
    group.run(bench, options);
    context.release_unused();
  }
}

}  // namespace
}  // namespace nvc::bench

int main(int argc, char** argv) {
  try {
    nvc::bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nvc-kernel-bench: %s\n", error.what());
    return 1;
  }
}
