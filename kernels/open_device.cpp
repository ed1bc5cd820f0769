// Chooses among the back ends, and so lies above them all.
#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/cuda_device.h"
#include "kernels/runtime/device.h"
#include "kernels/runtime/error.h"
#include "kernels/runtime/limits.h"

namespace nvc {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nvc never sets a variable
  return value == nullptr ? "" : value;
}

CpuLevel cpu_cap() {
  const std::string cap = environment("NVC_CPU");
  if (cap.empty()) return kCpuLevels.back();
  std::string names;
  for (const CpuLevel level : kCpuLevels) {
    if (cap == name_of(level)) return level;
    names += (names.empty() ? "" : ", ") + name_of(level);
  }
  throw Error(ErrorKind::kUsage, "NVC_CPU is '" + cap + "'; use one of " + names);
}

CudaLevel cuda_cap() {
  const std::string cap = environment("NVC_CUDA");
  if (cap == "sm80") return CudaLevel::kSm80;
  if (cap == "sm90" || cap.empty()) return CudaLevel::kSm90;
  throw Error(ErrorKind::kUsage, "NVC_CUDA is '" + cap + "'; use sm80 or sm90");
}

std::size_t gpu_memory_cap() {
  const std::string cap = environment("NVC_GPU_MEMORY");
  if (cap.empty()) return SIZE_MAX;
  std::uint32_t mebibytes = 0;
  const char* const end = cap.data() + cap.size();
  if (std::from_chars(cap.data(), end, mebibytes).ptr != end || mebibytes == 0)
    throw Error(ErrorKind::kUsage, "NVC_GPU_MEMORY is '" + cap + "'; give a number of MiB, such as 4096");
  return std::size_t{mebibytes} << 20;
}

int thread_count(int requested) {
  if (requested < 0 || requested > kMaxThreads) {
    throw Error(ErrorKind::kUsage, "the thread count must be 0 to " + std::to_string(kMaxThreads));
  }
  return requested > 0 ? requested : std::min(usable_processors(), kMaxThreads);
}

}  // namespace

#ifndef NVC_HAVE_CUDA
std::shared_ptr<Device> open_cuda_device(CudaLevel /*cap*/, int /*threads*/, int /*card*/,
                                         std::size_t /*memory_cap*/) {
  throw Error(ErrorKind::kFailed, "no usable CUDA GPU: this build has no CUDA support");
}
#endif

std::shared_ptr<Device> open_device(const DeviceOptions& options) {
  const int threads = thread_count(options.threads);
  const CpuLevel cpu_level = cpu_cap();
  const CudaLevel cuda_level = cuda_cap();
  const std::size_t memory_cap = options.gpu_memory_bytes > 0 ? options.gpu_memory_bytes : gpu_memory_cap();
  if (options.choice != DeviceChoice::kCpu) {
    try {
      return open_cuda_device(cuda_level, threads, options.card, memory_cap);
    } catch (const Error& error) {
      if (options.choice == DeviceChoice::kCuda) throw;
      if (options.on_fallback) options.on_fallback(error.what());
    }
  }
  return open_cpu_device(best_cpu_level(cpu_level), threads);
}

std::vector<std::shared_ptr<Device>> open_all_devices(int threads) {
  threads = thread_count(threads);
  std::vector<std::shared_ptr<Device>> devices;
  for (const CpuLevel level : kCpuLevels) {
    if (runs_here(level)) devices.push_back(open_cpu_device(level, threads));
  }
  try {
    for (const CudaLevel level : {CudaLevel::kSm80, CudaLevel::kSm90}) {
      auto gpu = open_cuda_device(level, threads);
      if (gpu->name() != devices.back()->name()) devices.push_back(std::move(gpu));
    }
  } catch (const Error&) {
    // A machine without a GPU has fewer back ends.
  }
  return devices;
}

}  // namespace nvc
