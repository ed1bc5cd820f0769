// The instruction sets that have a back end, and which of them this machine runs.
#pragma once

#include <array>
#include <string>

namespace nvc {

struct CpuBackend;

enum class CpuLevel { kScalar, kNeon, kAvx2, kAvxVnni, kAvx512Bw, kAvx512Vnni, kAmx };

// The slowest first. A processor may lack any but the first.
inline constexpr std::array kCpuLevels = {CpuLevel::kScalar,  CpuLevel::kNeon,     CpuLevel::kAvx2,
                                          CpuLevel::kAvxVnni, CpuLevel::kAvx512Bw, CpuLevel::kAvx512Vnni,
                                          CpuLevel::kAmx};

[[nodiscard]] std::string name_of(CpuLevel level);
// For AMX, this also asks Linux to let the process use it.
[[nodiscard]] bool runs_here(CpuLevel level);
[[nodiscard]] CpuLevel best_cpu_level(CpuLevel cap);
[[nodiscard]] CpuBackend make_backend(CpuLevel level);

}  // namespace nvc
