// Padding and cropping on a CPU. The loops are plain, and each back end's compiler flags vectorise them.
#pragma once

#include "kernels/picture/arithmetic.h"
#include "kernels/runtime/parallel.h"

namespace nvc {
// Each file that includes this must get its own copy, built for its own instruction set.
namespace {

// Calls body(plane, y) for every row of a frame or picture.
template <class Planes, class Body>
void for_each_plane_row(Queue& queue, const Planes& planes, const Body& body) {
  constexpr int kBand = 32;
  parallel_for(queue, ceil_div(planes.height, kBand), [&](int band) {
    for (int plane = 0; plane < kPlanes; ++plane) {
      const int rows = plane_extent(kBand, plane);
      for (int y = band * rows; y < minimum((band + 1) * rows, planes.plane_height(plane)); ++y)
        body(plane, y);
    }
  });
}

template <class Value>
void import_planes(Queue& queue, const FrameView& from, const PictureView& to) {
  for_each_plane_row(queue, to, [&](int plane, int y) {
    const Value* __restrict values = from.row<Value>(plane, minimum(y, from.plane_height(plane) - 1));
    Sample* __restrict samples = to.row(plane, y);
    const int width = from.plane_width(plane);
    for (int x = 0; x < width; ++x) samples[x] = import_sample(values[x]);
    for (int x = width; x < to.plane_width(plane); ++x) samples[x] = samples[width - 1];
  });
}

template <class Value>
void export_planes(Queue& queue, const PictureView& from, const FrameView& to) {
  for_each_plane_row(queue, to, [&](int plane, int y) {
    const Sample* __restrict samples = from.row(plane, y);
    auto* __restrict values = to.row<Value>(plane, y);
    const int width = to.plane_width(plane);
    for (int x = 0; x < width; ++x) export_sample(samples[x], values[x]);
  });
}

inline void import_frame(Queue& queue, const FrameView& from, const PictureView& to) {
  (from.bit_depth == 8 ? import_planes<std::uint8_t> : import_planes<std::uint16_t>)(queue, from, to);
}

inline void export_frame(Queue& queue, const PictureView& from, const FrameView& to) {
  (to.bit_depth == 8 ? export_planes<std::uint8_t> : export_planes<std::uint16_t>)(queue, from, to);
}

}  // namespace
}  // namespace nvc
