#include "codec/encoder/block_copy_search.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "codec/decoder/intra_block_copy.h"
#include "codec/encoder/bit_price.h"
#include "kernels/picture/arithmetic.h"
#include "kernels/search/lookahead.h"
#include "nn/model.h"

namespace nvc {
namespace {

constexpr MotionCell kUnmoved = still_cell(false);
constexpr std::size_t kRowBytes = kCellSize * sizeof(Sample);

// A square of luma of a cell's size.
struct Window {
  int x;
  int y;
};

bool are_equal(const PictureView& picture, Window a, Window b) {
  for (int y = 0; y < kCellSize; ++y) {
    if (std::memcmp(picture.row(0, a.y + y) + a.x, picture.row(0, b.y + y) + b.x, kRowBytes) != 0)
      return false;
  }
  return true;
}

bool is_flat(const PictureView& picture, Window window) {
  const Sample* const first = picture.row(0, window.y) + window.x;
  bool flat = std::equal(first, first + kCellSize - 1, first + 1);
  for (int y = 1; flat && y < kCellSize; ++y)
    flat = std::memcmp(first, picture.row(0, window.y + y) + window.x, kRowBytes) == 0;
  return flat;
}

// Screens have mostly runs of equal samples beside sharp edges, and camera pictures hardly any.
bool looks_drawn(const PictureView& picture) {
  constexpr int kSharp = 24 << 6;
  constexpr int kRowSpacing = 5;
  int edges = 0;
  int clean_edges = 0;
  for (int y = 0; y < picture.height; y += kRowSpacing) {
    const Sample* const row = picture.row(0, y);
    for (int x = 2; x + 2 < picture.width; ++x) {
      if (std::abs(row[x + 2] - row[x]) < kSharp) continue;
      ++edges;
      if (row[x] == row[x - 1] && row[x] == row[x - 2]) ++clean_edges;
    }
  }
  return clean_edges * 25 > edges;
}

// Hashes are linear in the samples, so that a window's follows from that of the one above it.
class WindowHashes {
 public:
  explicit WindowHashes(const PictureView& picture)
      : picture_(picture), rows_(row_offset(kCellSize, picture.width)), hashes_(picture.width) {}

  // Takes the next row, and gives the hashes of the windows that end in it.
  const std::vector<std::uint64_t>& advance() {
    constexpr std::uint64_t kFactor = 0x9E3779B97F4A7C15;
    constexpr std::uint64_t kFourth = kFactor * kFactor * kFactor * kFactor;
    const Sample* const row = picture_.row(0, y_);
    std::uint64_t* const leaving = &rows_[row_offset(y_++ % kCellSize, picture_.width)];
    for (int x = 0; x + kCellSize <= picture_.width; ++x) {
      std::uint64_t hash = 0;
      for (int i = 0; i < kCellSize; ++i)
        hash = hash * 0xC2B2AE3D27D4EB4F + static_cast<std::uint64_t>(row[x + i]);
      hashes_[x] = hashes_[x] * kFactor + hash - std::exchange(leaving[x], hash) * (kFourth * kFourth);
    }
    return hashes_;
  }

 private:
  PictureView picture_;
  std::vector<std::uint64_t> rows_;
  std::vector<std::uint64_t> hashes_;
  int y_ = 0;
};

class BlockCopySearch {
 public:
  BlockCopySearch(const PictureView& picture, float step)
      : picture_(picture),
        grid_(cell_grid(picture)),
        step_(64 * step),
        field_(grid_.size(), kUnmoved),
        kinds_(grid_.size()) {}

  std::optional<BlockCopies> run() && {
    hash_cells();
    find_sightings();
    for (int at = 0; at < grid_.size(); ++at) field_[at] = choose(at);
    int detailed = 0;
    int repeated = 0;
    for (int at = 0; at < grid_.size(); ++at) {
      if (kinds_[at] == nullptr) continue;
      ++detailed;
      if (field_[at] != kUnmoved) ++repeated;
    }
    if (repeated * 8 <= detailed) return std::nullopt;
    return BlockCopies{field_, count_uses()};
  }

 private:
  // Where one pattern occurs, in raster order.
  using Sightings = std::vector<Window>;

  [[nodiscard]] Window window_of(int at) const {
    return {at % grid_.width * kCellSize, at / grid_.width * kCellSize};
  }

  void hash_cells() {
    WindowHashes hashes(picture_);
    for (int y = 0; y < picture_.height; ++y) {
      const std::vector<std::uint64_t>& row = hashes.advance();
      for (int x = 0; y % kCellSize == kCellSize - 1 && x < picture_.width; x += kCellSize) {
        const int at = y / kCellSize * grid_.width + x / kCellSize;
        if (!is_flat(picture_, window_of(at))) kinds_[at] = &sightings_[row[x]];
      }
    }
  }

  void find_sightings() {
    WindowHashes hashes(picture_);
    for (int y = 1 - kCellSize; y + kCellSize <= picture_.height; ++y) {
      const std::vector<std::uint64_t>& row = hashes.advance();
      for (int x = 0; y >= 0 && x + kCellSize <= picture_.width; ++x) {
        // One of a run stands for all.
        if (x > 0 && row[x] == row[x - 1]) continue;
        if (const auto found = sightings_.find(row[x]); found != sightings_.end())
          found->second.push_back({x, y});
      }
    }
  }

  // Whether the window lies in cells before this one, and equals it.
  [[nodiscard]] bool matches(int at, const MotionCell& cell) const {
    const Window own = window_of(at);
    const Window other{own.x + cell.l0_x, own.y + cell.l0_y};
    if (other.x < 0 || other.y < 0 || other.x + kCellSize > picture_.width || other.y > own.y) return false;
    return (other.y + kCellSize <= own.y || other.x + kCellSize <= own.x) && are_equal(picture_, own, other);
  }

  // Odd vectors blur the chroma, and the top layer has to mend that.
  [[nodiscard]] float chroma_bits(int at, const MotionCell& cell) const {
    const Window own = window_of(at);
    float error = 0;
    for (const int plane : {1, 2}) {
      for (int i = 0; i < 16; ++i) {
        const int x = own.x / 2 + i % 4;
        const int y = own.y / 2 + i / 4;
        const auto difference =
            static_cast<float>(displaced_chroma(picture_, plane, x, y, cell) - picture_.row(plane, y)[x]);
        error += difference * difference;
      }
    }
    return error / (step_ * step_ * kErrorPerBit);
  }

  // What the cell would cost by itself.
  [[nodiscard]] float own_bits(int at) const {
    const Window own = window_of(at);
    float bits = 0;
    for (int k = 0; k < 4; ++k) {
      const auto patch =
          PredictedSource{picture_}.coefficients(0, own.x + k % 2 * kPatch, own.y + k / 2 * kPatch, false);
      for (int i = 1; i < kPatch * kPatch; ++i) {
        const int coefficient = patch.at[i / kPatch][i % kPatch];
        const float steps = static_cast<float>(coefficient) / (2 * kPatch * step_);
        bits += binary_log(1 + steps * steps / kErrorPerBit) / 2;
      }
    }
    return bits;
  }

  // What the cells that follow may save by sharing the vector.
  [[nodiscard]] float shared_bits(int at, const MotionCell& cell) const {
    constexpr int kLongestRun = 4;
    constexpr float kSharedAcross = 8;
    constexpr float kSharedDown = 14;
    float bits = 0;
    for (int next = 1;
         next <= kLongestRun && at % grid_.width + next < grid_.width && matches(at + next, cell); ++next)
      bits += kinds_[at + next] != nullptr ? kSharedAcross : 0;
    const int below = at + grid_.width;
    return bits +
           (below < grid_.size() && kinds_[below] != nullptr && matches(below, cell) ? kSharedDown : 0);
  }

  // A flat cell only joins an area that is repeated.
  [[nodiscard]] MotionCell choose_for_flat(int at, const MotionCell& left, const MotionCell& above) const {
    if (left == kUnmoved || above == kUnmoved) return kUnmoved;
    for (const MotionCell& cell : {left, above}) {
      if (matches(at, cell) && chroma_bits(at, cell) < 1) return cell;
    }
    return kUnmoved;
  }

  [[nodiscard]] MotionCell choose(int at) const {
    const int column = at % grid_.width;
    const MotionCell left = column > 0 ? field_[at - 1] : kUnmoved;
    const MotionCell above = at >= grid_.width ? field_[at - grid_.width] : kUnmoved;
    if (kinds_[at] == nullptr) return choose_for_flat(at, left, above);
    MotionCell best = kUnmoved;
    float least = own_bits(at);
    const auto consider = [&](const MotionCell& cell) {
      if (!matches(at, cell)) return;
      const int rate = minimum(difference_rate(cell, left), difference_rate(cell, above));
      float bits = cell == left || cell == above ? 2 : 4 + static_cast<float>(rate) / kRateBit;
      bits -= shared_bits(at, cell);
      if (bits >= least || (bits += chroma_bits(at, cell)) >= least) return;
      least = bits;
      best = cell;
    };
    consider(left);
    consider(above);
    // The first sightings and the latest.
    constexpr int kTries = 24;
    const Window own = window_of(at);
    const Sightings& all = *kinds_[at];
    const auto earlier =
        std::partition_point(all.begin(), all.end(),
                             [&](Window w) { return std::pair(w.y, w.x) < std::pair(own.y, own.x); }) -
        all.begin();
    for (std::ptrdiff_t i = 0; i < earlier; i = i == kTries ? maximum(i + 1, earlier - kTries) : i + 1)
      consider(make_cell(MotionMode::kL0, all[i].x - own.x, all[i].y - own.y, 0, 0));
    return best;
  }

  [[nodiscard]] std::vector<float> count_uses() const {
    std::vector<float> uses(grid_.size(), 1);
    for (int at = grid_.size() - 1; at >= 0; --at) {
      if (field_[at] != kUnmoved) {
        const int x = window_of(at).x + field_[at].l0_x;
        const int y = window_of(at).y + field_[at].l0_y;
        for (int corner = 0; corner < 4; ++corner) {
          const int width = corner % 2 == 0 ? kCellSize - x % kCellSize : x % kCellSize;
          const int height = corner / 2 == 0 ? kCellSize - y % kCellSize : y % kCellSize;
          if (width * height > 0)
            uses[(y / kCellSize + corner / 2) * grid_.width + x / kCellSize + corner % 2] +=
                uses[at] * static_cast<float>(width * height) / 64;
        }
      }
      if (field_[at] != kUnmoved || kinds_[at] == nullptr) uses[at] = 0;
    }
    return uses;
  }

  PictureView picture_;
  CellGrid grid_;
  float step_;  // in samples
  std::vector<MotionCell> field_;
  std::unordered_map<std::uint64_t, Sightings> sightings_;  // of the cells' patterns, by hash
  std::vector<const Sightings*> kinds_;                     // for each cell that is not flat
};

}  // namespace

std::optional<BlockCopies> find_block_copies(const PictureView& picture, float step) {
  if (!looks_drawn(picture)) return std::nullopt;
  return BlockCopySearch(picture, step).run();
}

void flatten_copied_cells(const BlockCopies& copies, const PictureView& picture) {
  const CellGrid grid = cell_grid(picture);
  const std::vector<Sample> copy(picture.samples, picture.samples + picture.sample_count());
  const PictureView original{const_cast<Sample*>(copy.data()), picture.width, picture.height};
  std::vector<Sample> around;
  for (int at = 0; at < grid.size(); ++at) {
    for (int plane = 0; plane < kPlanes && copies.field[at] != kUnmoved; ++plane) {
      const int side = cell_side(plane);
      const int left = at % grid.width * side;
      const int top = at / grid.width * side;
      // The background is the median of the surroundings.
      around.clear();
      for (int y = maximum(top - side, 0); y < minimum(top + 2 * side, picture.plane_height(plane)); y += 2) {
        for (int x = maximum(left - side, 0); x < minimum(left + 2 * side, picture.plane_width(plane));
             x += 2)
          around.push_back(original.row(plane, y)[x]);
      }
      const auto middle = around.begin() + std::ssize(around) / 2;
      std::nth_element(around.begin(), middle, around.end());
      for (int y = top; y < top + side; ++y) std::fill_n(picture.row(plane, y) + left, side, *middle);
    }
  }
}

void favour_copy_sources(const BlockCopies& copies, const PictureView& picture, int& qp_code, BlockMap& map) {
  const CellGrid grid = cell_grid(picture);
  std::vector<float> uses(map.offsets.size());
  std::vector<int> cells(map.offsets.size());
  for (int at = 0; at < grid.size(); ++at) {
    const int block = step_block_of(picture, at % grid.width, at / grid.width);
    uses[block] += copies.uses[at];
    if (copies.uses[at] > 0) ++cells[block];
  }
  int total = 0;
  int count = 0;
  for (std::size_t block = 0; block < uses.size(); ++block) {
    int& offset = map.offsets[block];
    if (cells[block] == 0) {
      offset = block > 0 ? map.offsets[block - 1] : 0;
      continue;
    }
    offset -= static_cast<int>(
        std::lround(tpl_qp_codes(uses[block] / static_cast<float>(cells[block])) / kQpMapUnit));
    total += offset * cells[block];
    count += cells[block];
  }
  // The network is told the frame's QP, so that should be the usual one.
  const int mean = maximum(total / maximum(count, 1), -qp_code / kQpMapUnit);
  qp_code = minimum(qp_code + mean * kQpMapUnit, kQpCodes - 1);
  for (int& offset : map.offsets) offset = clamped(offset - mean, -kMaxQpOffset, kMaxQpOffset);
}

}  // namespace nvc
