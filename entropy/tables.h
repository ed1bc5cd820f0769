// A model's entropy tables, checked and resident on a device.
#pragma once

#include <vector>

#include "kernels/latent/rans_kernels.h"
#include "kernels/runtime/device.h"

namespace nvc {

struct EntropyTables {
  std::vector<std::uint32_t> bounds;  // as in FrequencyTables
  std::vector<std::uint32_t> firsts;
  std::vector<std::uint8_t> scale_table;  // from a raw scale to a scale index
  int skip_below = 0;                     // a scale index
};

// Throws unless every scale index can code every symbol, and every lookup stays inside the tables.
void check_tables(const EntropyTables& tables);

class DeviceTables {
 public:
  DeviceTables(Device& device, const EntropyTables& tables);

  [[nodiscard]] FrequencyTables frequencies() const {
    return {bounds_.data<std::uint32_t>(), firsts_.data<std::uint32_t>()};
  }
  [[nodiscard]] const std::uint8_t* scale_table() const { return scale_table_.data<std::uint8_t>(); }
  [[nodiscard]] int skip_below() const { return skip_below_; }

 private:
  Buffer bounds_;
  Buffer firsts_;
  Buffer scale_table_;
  int skip_below_;
};

}  // namespace nvc
