#include "apps/nvc/encoding/psnr_meter.h"

#include <algorithm>
#include <cmath>

#include "apps/eval/metrics/metrics.h"

namespace nvc::cli {
namespace {

constexpr std::size_t kMaxMeasuredBytes = 512 << 10;

// Every so many pairs of rows. The stride is odd and the start moves on, so that no block's edge is favoured.
Frame measured_rows(const Frame& frame, std::size_t index) {
  const FrameLayout& whole = frame.layout;
  const int pairs = whole.height / 2;
  const int stride = static_cast<int>(whole.bytes() / kMaxMeasuredBytes + 1) | 1;
  FrameLayout layout = whole;
  layout.alpha = false;
  const bool is_sampled = stride > 1 && pairs >= stride;
  if (is_sampled) layout.height = pairs / stride * 2;
  const int start = is_sampled ? static_cast<int>(index % stride) : 0;
  Frame rows = Frame::allocate(layout);
  for (int plane = 0; plane < layout.planes(); ++plane) {
    const int unit = 2 >> layout.shift_y(plane);
    const std::size_t bytes = layout.row_bytes(plane);
    for (int y = 0; y < layout.plane_height(plane); ++y) {
      const int from = is_sampled ? (y / unit * stride + start) * unit + y % unit : y;
      std::copy_n(frame.plane(plane) + from * bytes, bytes, rows.plane(plane) + y * bytes);
    }
  }
  return rows;
}

}  // namespace

void PsnrMeter::add_source(const Frame& frame) {
  sources_.push_back(measured_rows(frame, frames_.size() + sources_.size()));
}

void PsnrMeter::add_result(const Frame& frame) {
  const eval::Scores scores =
      eval::score_frame(sources_.front(), measured_rows(frame, frames_.size()), false);
  sources_.pop_front();
  double sum = 0;
  double weights = 0;
  for (int plane = 0; plane < frame.layout.colour_planes(); ++plane) {
    if (scores[eval::kPsnrY + plane] >= eval::kMaxDecibels) continue;
    sum += eval::plane_weight(frame.layout, plane) * scores[eval::kPsnrY + plane];
    weights += eval::plane_weight(frame.layout, plane);
  }
  frames_.push_back(weights > 0 ? sum / weights : eval::kMissing);
}

double PsnrMeter::mean() const {
  double sum = 0;
  double count = 0;
  for (const double psnr : frames_) {
    if (std::isnan(psnr)) continue;
    sum += psnr;
    ++count;
  }
  return count > 0 ? sum / count : eval::kMissing;
}

}  // namespace nvc::cli
