#include "kernels/cpu/cpu_level.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "kernels/reference/backend.h"

namespace nvc {
namespace {

#ifdef __x86_64__
struct ExtendedFeatures {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;

  explicit ExtendedFeatures(unsigned page) { __get_cpuid_count(7, page, &eax, &ebx, &ecx, &edx); }
};

bool has_avx_vnni() { return (ExtendedFeatures(1).eax >> 4 & 1) != 0; }

// Linux lends the tile registers only to a process that asks.
bool acquire_amx() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  constexpr unsigned kTilesAndInt8 = 3U << 24;
  return (ExtendedFeatures(0).edx & kTilesAndInt8) == kTilesAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

}  // namespace

std::string name_of(CpuLevel level) {
  constexpr std::array kNames = {"scalar", "neon", "avx2", "avxvnni", "avx512bw", "avx512", "amx"};
  static_assert(kNames.size() == kCpuLevels.size());
  return kNames.at(static_cast<std::size_t>(level));
}

bool runs_here(CpuLevel level) {
#ifdef __x86_64__
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq");
  const bool avx512_vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  if (level == CpuLevel::kAvx2) return avx2;
  if (level == CpuLevel::kAvxVnni) return avx2 && has_avx_vnni();
  if (level == CpuLevel::kAvx512Bw) return avx512;
  if (level == CpuLevel::kAvx512Vnni) return avx512_vnni;
  if (level == CpuLevel::kAmx) return avx512_vnni && acquire_amx();
#elif defined(__aarch64__)
  if (level == CpuLevel::kNeon) return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
  return level == CpuLevel::kScalar;
}

CpuLevel best_cpu_level(CpuLevel cap) {
  CpuLevel best = CpuLevel::kScalar;
  for (const CpuLevel level : kCpuLevels) {
    if (level <= cap && runs_here(level)) best = level;
  }
  return best;
}

CpuBackend make_backend([[maybe_unused]] CpuLevel level) {
  CpuBackend backend{};
  reference::install(backend);
#ifdef __x86_64__
  if (level == CpuLevel::kAvx2 || level == CpuLevel::kAvxVnni) avx2::install(backend);
  if (level == CpuLevel::kAvxVnni) avxvnni::install_int8_layers(backend);
  if (level >= CpuLevel::kAvx512Bw) avx512bw::install(backend);
  if (level == CpuLevel::kAvx512Vnni) avx512vnni::install_int8_layers(backend);
  if (level == CpuLevel::kAmx) amx::install_int8_layers(backend);
#elif defined(__aarch64__)
  if (level == CpuLevel::kNeon) neon::install(backend);
#endif
  return backend;
}

}  // namespace nvc
