// Between a frame of any format and the 4:2:0 pictures that the networks code. See docs/format.md.
#pragma once

#include "kernels/picture/view.h"

namespace nvc {

// Normative. The base layer has the luma, and the chroma at half size. Where a frame has more chroma, the
// luma of two detail layers holds half of what that lacks of U and of V. Each kernel computes one cell of its
// grid() at a time.
struct LayeredFrame {
  void* samples = nullptr;  // the frame's planes, back to back
  int width = 0;
  int height = 0;
  int bit_depth = 8;
  int planes = 3;   // or 1
  int shift_x = 1;  // of planes 1 and 2
  int shift_y = 1;
  bool rgb = false;
  PictureView base;
  PictureView details[2];  // if shift_y is 0

  using Cell = int[kCellSize][kCellSize];

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(base); }
  [[nodiscard]] NVC_INLINE int plane_width(int plane) const {
    return plane == 0 ? width : (width + shift_x) >> shift_x;
  }
  [[nodiscard]] NVC_INLINE int plane_height(int plane) const {
    return plane == 0 ? height : (height + shift_y) >> shift_y;
  }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t index(int plane, int x, int y) const {
    const std::ptrdiff_t row = row_offset(y, plane_width(plane)) + x;
    return plane == 0 ? row
                      : row_offset(height, width) +
                            row_offset(row_offset(plane - 1, plane_height(1)), plane_width(1)) + row;
  }

  // The cell's U or V at full size, from the base layer. 4:2:2's lies on the even columns.
  NVC_INLINE void upsample(int plane, int cell_x, int cell_y, Cell& cell) const {
    constexpr int kSpan = kChromaCellSize + 4;
    int rows[kSpan][kCellSize];
    for (int y = 0; y < kSpan; ++y) {
      const Sample* const row =
          base.row(plane, clamped(cell_y * kChromaCellSize + y - 2, 0, base.height / 2 - 1));
      int s[kSpan];
      for (int x = 0; x < kSpan; ++x)
        s[x] = row[clamped(cell_x * kChromaCellSize + x - 2, 0, base.width / 2 - 1)];
      for (int x = 0; x < kCellSize; x += 2) {
        const int* const at = s + x / 2;
        rows[y][x] = shift_x != 0 ? 64 * at[2] : quarter(at[3], at[2], at[1], at[0]);
        rows[y][x + 1] =
            shift_x != 0 ? half(at[1], at[2], at[3], at[4]) : quarter(at[1], at[2], at[3], at[4]);
      }
    }
    for (int y = 0; y < kCellSize; y += 2) {
      const auto* const at = rows + y / 2;
      for (int x = 0; x < kCellSize; ++x) {
        cell[y][x] = (quarter(at[3][x], at[2][x], at[1][x], at[0][x]) + 2048) >> 12;
        cell[y + 1][x] = (quarter(at[1][x], at[2][x], at[3][x], at[4][x]) + 2048) >> 12;
      }
    }
  }

  // In 64ths: a quarter and half of the way from b to c.
  [[nodiscard]] static NVC_INLINE int quarter(int a, int b, int c, int d) {
    return -7 * a + 56 * b + 17 * c - 2 * d;
  }
  [[nodiscard]] static NVC_INLINE int half(int a, int b, int c, int d) { return 36 * (b + c) - 4 * (a + d); }
  [[nodiscard]] static NVC_INLINE Sample limited(int sample) {
    return static_cast<Sample>(clamped(sample, 0, kSampleMax));
  }
};

// Run it for the base layer, and then for the details if there are any. Padding repeats the frame's edges.
struct SplitLayersArgs : LayeredFrame {
  bool makes_details = false;

  NVC_INLINE void compute(int cell_x, int cell_y) const {
    for (int plane = makes_details ? 1 : 0; plane < kPlanes; ++plane)
      makes_details ? fill_detail(plane, cell_x, cell_y) : fill_base(plane, cell_x, cell_y);
  }

 private:
  [[nodiscard]] NVC_INLINE int load(int plane, int x, int y) const {
    const std::ptrdiff_t at =
        index(plane, clamped(x, 0, plane_width(plane) - 1), minimum(y, plane_height(plane) - 1));
    if (bit_depth == 8) return static_cast<const std::uint8_t*>(samples)[at] << 6;
    const int largest = (1 << bit_depth) - 1;
    return (minimum<int>(static_cast<const std::uint16_t*>(samples)[at], largest) * kSampleMax +
            largest / 2) /
           largest;
  }

  // RGB becomes BT.601's full-range YCbCr.
  [[nodiscard]] NVC_INLINE int component(int plane, int x, int y) const {
    if (plane >= planes) return kSampleGrey;
    if (!rgb) return load(plane, x, y);
    const int blue = load(1, x, y);
    const int red = load(2, x, y);
    const int luma = (9617 * load(0, x, y) + 1868 * blue + 4899 * red + 8192) >> 14;
    if (plane == 0) return luma;
    return kSampleGrey + (((plane == 1 ? 9246 * (blue - luma) : 11686 * (red - luma)) + 8192) >> 14);
  }

  NVC_INLINE void fill_base(int plane, int cell_x, int cell_y) const {
    const int side = cell_side(plane);
    const int across = plane == 0 ? 0 : 1 - shift_x;
    const int down = plane == 0 ? 0 : 1 - shift_y;
    for (int y = cell_y * side; y < (cell_y + 1) * side; ++y) {
      for (int x = cell_x * side; x < (cell_x + 1) * side; ++x) {
        int sum = (1 << (across + down)) / 2;
        for (int k = 0; k < 1 << (across + down); ++k)
          sum += component(plane, (x << across) + k / 2, (y << down) + k % 2);
        base.row(plane, y)[x] = limited(sum >> (across + down));
      }
    }
  }

  NVC_INLINE void fill_detail(int plane, int cell_x, int cell_y) const {
    const PictureView& detail = details[plane - 1];
    Cell smooth;
    upsample(plane, cell_x, cell_y, smooth);
    for (int at = 0; at < kCellSize * kCellSize; ++at) {
      const int x = cell_x * kCellSize + at % kCellSize;
      const int y = cell_y * kCellSize + at / kCellSize;
      const int column = x >> shift_x;
      int wanted = component(plane, column, y);
      if (column << shift_x != x)
        wanted = (half(load(plane, column - 1, y), wanted, load(plane, column + 1, y),
                       load(plane, column + 2, y)) +
                  32) >>
                 6;
      detail.row(0, y)[x] = limited(kSampleGrey + ((wanted - smooth[at / kCellSize][at % kCellSize]) >> 1));
      detail.row(1, y / 2)[x / 2] = detail.row(2, y / 2)[x / 2] = kSampleGrey;
    }
  }
};

struct JoinLayersArgs : LayeredFrame {
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    Cell cells[kPlanes];
    for (int plane = 0; plane < planes; ++plane) {
      plane > 0 && shift_y == 0 ? restore(plane, cell_x, cell_y, cells[plane])
                                : take(plane, cell_x, cell_y, cells[plane]);
    }
    for (int y = 0; y < kCellSize && rgb; ++y) {
      for (int x = 0; x < kCellSize; ++x) {
        const int luma = cells[0][y][x];
        const int u = cells[1][y][x] - kSampleGrey;
        const int v = cells[2][y][x] - kSampleGrey;
        cells[0][y][x] = luma - ((5638 * u + 11700 * v + 8192) >> 14);
        cells[1][y][x] = luma + ((29032 * u + 8192) >> 14);
        cells[2][y][x] = luma + ((22970 * v + 8192) >> 14);
      }
    }
    for (int plane = 0; plane < planes; ++plane) store(plane, cell_x, cell_y, cells[plane]);
  }

 private:
  NVC_INLINE void take(int plane, int cell_x, int cell_y, Cell& cell) const {
    const int side = cell_side(plane);
    for (int y = 0; y < side; ++y) {
      const Sample* const row = base.row(plane, cell_y * side + y) + row_offset(cell_x, side);
      for (int x = 0; x < side; ++x) cell[y][x] = row[x];
    }
  }

  NVC_INLINE void restore(int plane, int cell_x, int cell_y, Cell& cell) const {
    upsample(plane, cell_x, cell_y, cell);
    for (int y = 0; y < kCellSize; ++y) {
      const Samples<kCellSize> detail =
          details[plane - 1].run<kCellSize>(0, cell_x * kCellSize, cell_y * kCellSize + y);
      for (int x = 0; x < kCellSize; ++x)
        cell[y][x] = limited(cell[y][x] + 2 * (detail.values[x] - kSampleGrey));
      for (int x = 1; x < kChromaCellSize && shift_x != 0; ++x) cell[y][x] = cell[y][x + x];
    }
  }

  NVC_INLINE void store(int plane, int cell_x, int cell_y, const Cell& cell) const {
    const int across = plane == 0 ? kCellSize : kCellSize >> shift_x;
    const int down = plane == 0 ? kCellSize : kCellSize >> shift_y;
    const int columns = minimum(across, plane_width(plane) - cell_x * across);
    const int largest = (1 << bit_depth) - 1;
    for (int y = 0; y < minimum(down, plane_height(plane) - cell_y * down) && columns > 0; ++y) {
      const std::ptrdiff_t first = index(plane, cell_x * across, cell_y * down + y);
      if (bit_depth == 8) {
        std::uint8_t* const to = static_cast<std::uint8_t*>(samples) + first;
        for (int x = 0; x < columns; ++x)
          to[x] = static_cast<std::uint8_t>(clamped((cell[y][x] + 32) >> 6, 0, 255));
      } else {
        std::uint16_t* const to = static_cast<std::uint16_t*>(samples) + first;
        for (int x = 0; x < columns; ++x)
          to[x] = static_cast<std::uint16_t>((limited(cell[y][x]) * largest + kSampleMax / 2) / kSampleMax);
      }
    }
  }
};

}  // namespace nvc
