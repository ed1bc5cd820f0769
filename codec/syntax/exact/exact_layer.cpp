#include "codec/syntax/exact/exact_layer.h"

#include <exception>

#include "codec/syntax/exact/linear_model.h"
#include "codec/syntax/exact/palette_model.h"
#include "entropy/bytes.h"

namespace nvc {
namespace {

constexpr int kBlockCells = kExactBlock / kCellSize;

// Codes a slice one strip, a row of cells, at a time. It reads no other slice's samples.
class ExactSlice {
 public:
  ExactSlice(const ExactMap& map, int slice, const ExactPictures& pictures, const ExactTarget& target)
      : map_(map),
        pictures_(pictures),
        own_(pictures[ExactSource::kOwn]),
        target_(target),
        first_strip_(map.slice_top(slice) * kBlockCells),
        end_strip_(minimum(map.slice_top(slice + 1) * kBlockCells, ceil_div(own_[0].height, kCellSize))),
        cells_(ceil_div(own_[0].width, kCellSize)) {}

  void code(BitCoder& coder, const ExactState& state) {
    for (int strip = first_strip_; strip < end_strip_; ++strip) {
      blocks_ = std::span(map_.blocks).subspan(row_offset(strip / kBlockCells, map_.columns), map_.columns);
      for (std::size_t plane = 0; plane < own_.size(); ++plane) copy_blocks(plane, strip);
      if (std::ranges::none_of(blocks_, &ExactBlock::is_coded)) continue;
      prepare(state);
      for (std::size_t plane = 0; plane < own_.size(); ++plane) code_strip(coder, plane, strip);
      last_coded_ = strip;
    }
  }

  std::shared_ptr<PaletteModel> palette;
  std::shared_ptr<LinearModel> linear;

 private:
  void prepare(const ExactState& state) {
    if (!palette && has(ExactMode::kPalette)) {
      palette = state.palette ? std::make_shared<PaletteModel>(*state.palette)
                              : std::make_shared<PaletteModel>(row_offset(own_[0].width, own_[0].height));
    }
    if (!linear && has(ExactMode::kLinear)) {
      linear = state.linear ? std::make_shared<LinearModel>(*state.linear)
                            : std::make_shared<LinearModel>(static_cast<int>(own_.size()));
    }
    if (!strips_.empty()) return;
    for (const HostPlane& plane : own_) strips_.emplace_back(plane);
    guides_.resize(cells_);
  }

  [[nodiscard]] bool has(ExactMode mode) const {
    return std::ranges::find(blocks_, mode, &ExactBlock::mode) != blocks_.end();
  }

  // A picture's own samples count only from the slice's top to the strip's. `top` is where the result starts.
  [[nodiscard]] HostPlane source_plane(ExactSource source, std::size_t index, int strip, int& top) const {
    top = 0;
    if (pictures_[source].empty()) return {};
    HostPlane plane = pictures_[source][index];
    if (source != ExactSource::kOwn) return plane;
    top = first_strip_ * kCellSize >> plane.shift_y;
    plane.bytes = plane.address(0, top);
    plane.height = (strip * kCellSize >> plane.shift_y) - top;
    return plane;
  }

  void copy_blocks(std::size_t index, int strip) const {
    for (int first = 0, end = 0; first < map_.columns; first = end) {
      while (end < map_.columns && blocks_[end] == blocks_[first]) ++end;
      if (blocks_[first].mode == ExactMode::kCopy) copy_run(index, strip, first, end);
    }
  }

  void copy_run(std::size_t index, int strip, int first, int end) const {
    const HostPlane& to = own_[index];
    const ExactVector& vector = blocks_[first].vector;
    int top = 0;
    const HostPlane from = source_plane(vector.source, index, strip, top);
    if (from.height == 0) throw Error(ErrorKind::kDamaged, "a block copies from a picture that it lacks");
    const int left = first * kExactBlock >> to.shift_x;
    const int count = minimum(end * kExactBlock >> to.shift_x, to.width) - left;
    const int from_x = left + (vector.x >> to.shift_x);
    const int rows = kCellSize >> to.shift_y;
    for (int y = strip * rows; y < minimum((strip + 1) * rows, to.height); ++y) {
      const int from_y = clamped(y + (vector.y >> to.shift_y) - top, 0, from.height - 1);
      if (falls_between_samples(vector, from)) {
        for (int x = left; x < left + count; x += kExactBlock) {
          std::array<int, kExactBlock> values;
          const int length = minimum(kExactBlock, left + count - x);
          read_copy(from, vector, x, y, length, values.data());
          for (int i = 0; i < length; ++i) to.set(x + i, y, values[i]);
        }
      } else if (from_x >= 0 && from_x + count <= from.width) {
        std::memcpy(to.address(left, y), from.address(from_x, from_y), count * to.sample_bytes());
      } else {
        for (int i = 0; i < count; ++i) to.set(left + i, y, from.nearest(from_x + i, from_y));
      }
    }
  }

  void fetch_guides(std::size_t index, int strip, int cell) {
    const ExactBlock& block = blocks_[cell / kBlockCells];
    const auto fetch = [&](Guide& guide, ExactSource source, int quarters_x, int quarters_y) {
      int top = 0;
      const HostPlane plane = source_plane(source, index, strip, top);
      if (plane.height == 0) return guide.clear();
      guide.fetch(plane, (cell * kCellSize * kFine + 2 * quarters_x) >> plane.shift_x,
                  ((strip * kCellSize * kFine + 2 * quarters_y) >> plane.shift_y) - top * kFine);
    };
    Guides& guides = guides_[cell];
    if (block.has_vector()) fetch(guides[0], block.vector.source, 4 * block.vector.x, 4 * block.vector.y);
    const MotionCell motion =
        pictures_.field.empty() ? MotionCell() : pictures_.field[strip * map_.columns * kBlockCells + cell];
    // As in the networks' prediction, a one-sided cell takes both from its one reference.
    if (motion.mode != MotionMode::kL1) fetch(guides[1], ExactSource::kL0, motion.l0_x, motion.l0_y);
    if (motion.mode != MotionMode::kL0) fetch(guides[2], ExactSource::kL1, motion.l1_x, motion.l1_y);
    if (motion.mode == MotionMode::kL0) guides[2] = guides[1];
    if (motion.mode == MotionMode::kL1) guides[1] = guides[2];
  }

  // Gives the strip the rows above it, and the samples of the blocks that are not coded.
  void load(PlaneStrip& to, int strip) const {
    const HostPlane& plane = to.plane;
    const int side = kCellSize >> plane.shift_y;
    const int top = strip * side;
    const int stride = to.values.stride();
    to.rows = minimum(side, plane.height - top);
    for (int y = -kCellSize; y < side; ++y) {
      int* const errors = to.errors.row(y) - StripRows::kMargin;
      if (y < 0 && last_coded_ == strip - 1) {
        std::copy_n(errors + row_offset(side, stride), stride, errors);
      } else {
        std::fill_n(errors, stride, 0);
      }
      if (y >= 0) {
        std::fill_n(to.misses.row(y), plane.width, 0);
        load_uncoded(to, top, y);
      } else if (top + y >= first_strip_ * side) {
        plane.read(0, top + y, plane.width, to.values.row(y));
      } else {
        std::fill_n(to.values.row(y), plane.width, 1 << (plane.bit_depth - 1));
      }
      if (y < 0) finish_row(to, y);
    }
  }

  void load_uncoded(PlaneStrip& to, int top, int y) const {
    const int side = kExactBlock >> to.plane.shift_x;
    for (int block = 0; block < map_.columns && y < to.rows; ++block) {
      if (!blocks_[block].is_coded())
        to.plane.read(block * side, top + y, minimum(side, to.plane.width - block * side),
                      to.values.row(y) + row_offset(block, side));
    }
  }

  // Fills its margins, and the next row's left one.
  void finish_row(PlaneStrip& strip, int y) const {
    int* const row = strip.values.row(y);
    std::fill_n(row - StripRows::kMargin, StripRows::kMargin, row[0]);
    std::fill_n(row + strip.plane.width, StripRows::kMargin, row[strip.plane.width - 1]);
    std::fill_n(strip.values.row(y + 1) - StripRows::kMargin, StripRows::kMargin, row[0]);
    if (!palette) return;
    const int* value = row - StripRows::kMargin;
    for (std::uint64_t& column : strip.columns) column = column << 8 | folded(*value++);
  }

  void code_strip(BitCoder& coder, std::size_t index, int strip) {
    PlaneStrip& rows = strips_[index];
    const HostPlane& plane = rows.plane;
    load(rows, strip);
    std::vector<int> coded;
    for (int cell = 0; cell < cells_; ++cell) {
      if (!blocks_[cell / kBlockCells].is_coded()) continue;
      coded.push_back(cell);
      fetch_guides(index, strip, cell);
    }
    const int side = kCellSize >> plane.shift_x;
    const int top = strip * kCellSize >> plane.shift_y;
    std::array<SampleChoice, kCellSize> choices{};
    for (int y = 0; y < rows.rows; ++y) {
      for (const int cell : coded) {
        const SampleRun run{std::span(strips_).first(index + 1),      guides_[cell], cell * side, y,
                            minimum(side, plane.width - cell * side), choices.data()};
        const int block = strip / kBlockCells * map_.columns + cell / kBlockCells;
        if (coder.writes()) target_.choose(index, run.x, top + y, std::span(choices).first(run.count));
        if (!target_.spent.empty()) target_.spent[block] -= static_cast<int>(coder.spent());
        blocks_[cell / kBlockCells].mode == ExactMode::kPalette ? palette->code(coder, run)
                                                                : linear->code(coder, run);
        if (!target_.spent.empty()) target_.spent[block] += static_cast<int>(coder.spent());
        for (int x = run.x; x < run.x + run.count; ++x) plane.set(x, top + y, rows.values.row(y)[x]);
      }
      finish_row(rows, y);
    }
    // Subsampled planes look at whole pairs of rows.
    std::copy_n(rows.values.row(rows.rows - 1), plane.width + StripRows::kMargin, rows.values.row(rows.rows));
  }

  const ExactMap& map_;
  const ExactPictures& pictures_;
  const HostPlanes& own_;
  const ExactTarget& target_;
  int first_strip_;
  int end_strip_;
  int cells_;  // in a strip
  int last_coded_ = -2;
  std::span<const ExactBlock> blocks_;  // of the strip in hand
  std::vector<PlaneStrip> strips_;
  std::vector<Guides> guides_;  // by cell
};

// The frame passes on each model of the slice that has most blocks of its mode, or the first of those.
void code_exact_slices(std::vector<BitCoder>& coders, const ExactMap& map, const ExactTarget& target,
                       const ExactPictures& pictures, ExactState& state, const ParallelLoop& threads) {
  const auto busiest = [&](ExactMode mode) {
    std::vector<std::ptrdiff_t> counts(map.slices);
    for (int slice = 0; slice < map.slices; ++slice) {
      const auto row = [&](int index) {
        return map.blocks.begin() + row_offset(map.slice_top(index), map.columns);
      };
      counts[slice] = std::ranges::count(row(slice), row(slice + 1), mode, &ExactBlock::mode);
    }
    return std::ranges::max_element(counts) - counts.begin();
  };
  code_overlays(coders[0], state.overlays, map, pictures, target);
  const auto with_palette = busiest(ExactMode::kPalette);
  const auto with_linear = busiest(ExactMode::kLinear);
  const ExactState before = state;
  std::vector<std::exception_ptr> errors(map.slices);
  threads(map.slices, [&](int index) {
    try {
      ExactSlice slice(map, index, pictures, target);
      slice.code(coders[index], before);
      if (index == with_palette && slice.palette) state.palette = slice.palette;
      if (index == with_linear && slice.linear) state.linear = slice.linear;
    } catch (...) {
      errors[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  // A keyframe's map is like no other.
  if (pictures[ExactSource::kL0].empty()) state.map = {};
  ++state.layers;
}

}  // namespace

ExactTarget exactly(HostPlanes wanted) {
  return {[wanted = std::move(wanted)](std::size_t plane, int x, int y, std::span<SampleChoice> choices) {
    for (SampleChoice& choice : choices) choice = {wanted[plane].at(x++, y)};
  }};
}

void read_copy(const HostPlane& from, const ExactVector& vector, int x, int y, int count, int* values) {
  x += vector.x >> from.shift_x;
  y += vector.y >> from.shift_y;
  if (!falls_between_samples(vector, from)) return from.read(x, y, count, values);
  // In 16ths, at a sample and halfway to the next. The first tap is at -1.
  constexpr int kTaps = 4;
  constexpr int kFilters[2][kTaps] = {{0, 16, 0, 0}, {-1, 9, 9, -1}};
  std::array<int, kExactBlock + kTaps - 1> row{};
  std::array<int, kExactBlock + kTaps - 1> columns{};
  for (int tap = 0; tap < kTaps; ++tap) {
    const int weight = kFilters[vector.y & from.shift_y][tap];
    if (weight == 0) continue;
    from.read(x - 1, y - 1 + tap, count + kTaps - 1, row.data());
    for (std::size_t i = 0; i < row.size(); ++i) columns[i] += weight * row[i];
  }
  for (int i = 0; i < count; ++i) {
    int sum = 128;
    for (int tap = 0; tap < kTaps; ++tap) sum += kFilters[vector.x & from.shift_x][tap] * columns[i + tap];
    values[i] = clamped(sum >> 8, 0, from.max_value());
  }
}

// The map and the first slice share a coder. Each further slice has its own, and they stand in front.
std::vector<std::uint8_t> encode_exact_layer(ExactMap map, const ExactTarget& target,
                                             const ExactPictures& pictures, ExactState& state,
                                             const ParallelLoop& threads) {
  std::vector<BitCoder> coders(map.slices);
  code_exact_map(coders[0], state.map, map);
  code_exact_slices(coders, map, target, pictures, state, threads);
  ByteWriter out;
  out.varint(map.slices - 1);
  for (int slice = map.slices - 1; slice >= 0; --slice) {
    const std::vector<std::uint8_t> bytes = std::move(coders[slice]).finish();
    if (slice > 0) out.varint(bytes.size());
    out.append(bytes);
  }
  return out.release();
}

void decode_exact_layer(std::span<const std::uint8_t> bytes, bool has_network, const ExactPictures& pictures,
                        ExactState& state, const ParallelLoop& threads) {
  const HostPlane& first = pictures[ExactSource::kOwn][0];
  ExactMap map(first.width, first.height);
  ByteReader in(bytes);
  map.slices = 1 + static_cast<int>(in.varint_up_to(minimum(kMaxExactSlices, map.rows) - 1));
  std::vector<BitCoder> coders(map.slices);
  for (int slice = map.slices - 1; slice >= 0; --slice)
    coders[slice] = BitCoder(in.take(slice > 0 ? in.varint() : in.remaining()));
  code_exact_map(coders[0], state.map, map);
  if (!has_network && map.count(ExactMode::kNetwork) > 0)
    throw Error(ErrorKind::kDamaged, "a block is left to networks that it does not run");
  code_exact_slices(coders, map, {}, pictures, state, threads);
}

}  // namespace nvc
