#include "entropy/tables.h"

#include <algorithm>

#include "kernels/runtime/error.h"

namespace nvc {
namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw Error(ErrorKind::kFailed, std::string("the entropy tables ") + rule);
}

bool rises_strictly(std::span<const std::uint32_t> values) {
  return std::adjacent_find(values.begin(), values.end(), std::greater_equal<>()) == values.end();
}

}  // namespace

void check_tables(const EntropyTables& tables) {
  const std::vector<std::uint32_t>& firsts = tables.firsts;
  const std::ptrdiff_t count = std::ssize(firsts) - 1;
  require(count >= 1 && count <= kMaxScaleIndexes, "need 1 to 255 scale indexes");
  require(firsts.front() == 0 && firsts.back() == tables.bounds.size() && rises_strictly(firsts),
          "must lie back to back");
  for (int index = 0; index < count; ++index) {
    const auto bounds = std::span(tables.bounds).subspan(firsts[index], firsts[index + 1] - firsts[index]);
    require(bounds.size() >= 3, "need an entry for zero and one for the escape");
    require(bounds.front() == 0 && bounds.back() == kFrequencyTotal && rises_strictly(bounds),
            "need bounds that rise from 0 to 65536");
  }
  require(tables.scale_table.size() == kScaleTableSize &&
              *std::max_element(tables.scale_table.begin(), tables.scale_table.end()) < count,
          "need an index for each scale");
  require(tables.skip_below >= 0 && tables.skip_below <= count, "skip a scale index that they lack");
}

DeviceTables::DeviceTables(Device& device, const EntropyTables& tables) : skip_below_(tables.skip_below) {
  check_tables(tables);
  const auto queue = device.make_queue();
  bounds_ = device.upload(*queue, tables.bounds);
  firsts_ = device.upload(*queue, tables.firsts);
  scale_table_ = device.upload(*queue, tables.scale_table);
}

}  // namespace nvc
