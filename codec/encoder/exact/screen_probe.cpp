#include "codec/encoder/exact/screen_probe.h"

namespace nvc {
namespace {

constexpr int kProbedRows = 48;
constexpr int kProbedRun = 16;

using Row = std::vector<std::uint16_t>;

// Screens have mostly runs of equal samples beside sharp edges, and camera pictures hardly any.
struct EdgeCounts {
  int sharp = 0;
  int clean = 0;
  int nearly_clean = 0;  // those too

  // `level` is one 8-bit value. In 16 bits throughout, the loop fills vectors on any processor.
  void add(const Row& row, std::uint16_t level) {
    const std::uint16_t least_edge = 24 * level;
    const std::uint16_t most_ripple = 2 * level;
    std::uint16_t counts[3] = {};
    for (std::size_t x = 3; x + 2 < row.size(); ++x) {
      const auto away = [&](std::size_t other) {
        return static_cast<std::uint16_t>(maximum(row[other], row[x]) - minimum(row[other], row[x]));
      };
      const std::uint16_t is_sharp = away(x + 2) >= least_edge ? 1 : 0;
      const std::uint16_t ripple = maximum(away(x - 1), maximum(away(x - 2), away(x - 3)));
      counts[0] += is_sharp;
      counts[1] += is_sharp & (ripple == 0 ? 1 : 0);
      counts[2] += is_sharp & (ripple <= most_ripple ? 1 : 0);
    }
    sharp += counts[0];
    clean += counts[1];
    nearly_clean += counts[2];
  }
};

std::uint32_t run_hash(const std::uint16_t* run) {
  std::uint32_t hash = 0;
  int changes = 0;
  for (int x = 0; x < kProbedRun; ++x) {
    hash += static_cast<std::uint32_t>(run[x]) * (0x9E3779B1U * (2 * x + 1) * (2 * x + 1) ^ 0x5BD1E995U);
    changes |= run[x] ^ run[0];
  }
  return changes == 0 ? 0 : hash | 1;
}

}  // namespace

// An odd spacing is unlikely to be that of lines of text.
ScreenProbe::ScreenProbe(Device& device, const FrameLayout& layout)
    : spacing_(layout.height / kProbedRows | 1),
      memory_(device.allocate_host(layout.row_bytes(0) * (layout.height / spacing_))),
      rows_{memory_.data<std::uint8_t>(), layout.width, layout.height / spacing_, layout.bit_depth},
      queue_(device.make_urgent_queue()) {}

ScreenTraits ScreenProbe::probe(const Frame& frame) {
  const std::size_t row_bytes = frame.layout.row_bytes(0);
  queue_->pack_rows(rows_.bytes, frame.data() + spacing_ / 2 * row_bytes, spacing_ * row_bytes, row_bytes,
                    rows_.height);
  queue_->wait();
  ScreenTraits traits;
  EdgeCounts edges;
  Row row(rows_.width);
  std::size_t plain = 0;
  for (int y = 0; y < rows_.height; ++y) {
    rows_.read(0, y, rows_.width, row.data());
    edges.add(row, 1 << (rows_.bit_depth - 8));
    for (int x = 0; x + kProbedRun <= rows_.width; x += kProbedRun) {
      traits.runs.push_back(run_hash(&row[x]));
      // Black may be a film's bars.
      plain += traits.runs.back() == 0 && row[x] >> (rows_.bit_depth - 8) > 20 ? 1 : 0;
    }
  }
  const std::vector<std::uint32_t>& runs = traits.runs;
  const std::size_t columns = rows_.width / kProbedRun;
  int detailed = 0;
  int repeated = 0;
  int echoed = 0;  // by a neighbour, as in a pattern or a gradient
  for (std::size_t at = 0; at < runs.size(); ++at) {
    if (runs[at] == 0) continue;
    ++detailed;
    repeated += !last_runs_.empty() && runs[at] == last_runs_[at] ? 1 : 0;
    echoed +=
        (at > 0 && runs[at] == runs[at - 1]) || (at >= columns && runs[at] == runs[at - columns]) ? 1 : 0;
  }
  // Enlarged or compressed text has lost its clean edges, but not its background.
  const bool has_background = plain * 4 > runs.size() && edges.sharp > 0;
  traits.seems_drawn = edges.clean * 28 > edges.sharp || echoed * 2 > detailed || has_background;
  traits.rings = edges.clean * 5 < edges.nearly_clean * 3;
  traits.is_drawn = !traits.rings && edges.clean * (has_background ? 28 : 10) > edges.sharp;
  traits.repeats = repeats_ = repeated * 10 > detailed * 9 ? minimum(repeats_ + 1, 2) : 0;
  last_runs_ = traits.runs;
  return traits;
}

}  // namespace nvc
