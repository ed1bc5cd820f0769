// FFmpeg before 6.1 can parse HDR10+ but not write it.
#include "io/libav/side_data.h"

extern "C" {
#include <libavutil/hdr_dynamic_metadata.h>
}

#include <algorithm>

namespace nvc::libav {
namespace {

// The denominators of the standard's fixed-point fields.
constexpr int kLightScale = 100000;
constexpr int kFractionScale = 1000;
constexpr int kKneeScale = 4095;
constexpr int kAnchorScale = 1023;
constexpr int kPeakScale = 15;
constexpr int kSaturationScale = 8;

struct Bits {
  std::vector<std::uint8_t> bytes;
  int count = 0;

  // Returns the value as it is stored.
  int put(std::int64_t value, int width) {
    for (int bit = width - 1; bit >= 0; --bit, ++count) {
      if (count % 8 == 0) bytes.push_back(0);
      bytes.back() |= (value >> bit & 1) << (7 - count % 8);
    }
    return static_cast<int>(value & ((1 << width) - 1));
  }
  void put(AVRational value, int scale, int width) {
    put(is_positive(value) ? av_rescale(value.num, scale, value.den) : 0, width);
  }
};

void put_window(const AVHDRPlusColorTransformParams& window, Bits& bits) {
  for (const AVRational corner : {window.window_upper_left_corner_x, window.window_upper_left_corner_y,
                                  window.window_lower_right_corner_x, window.window_lower_right_corner_y})
    bits.put(corner, 1, 16);
  bits.put(window.center_of_ellipse_x, 16);
  bits.put(window.center_of_ellipse_y, 16);
  bits.put(window.rotation_angle, 8);
  bits.put(window.semimajor_axis_internal_ellipse, 16);
  bits.put(window.semimajor_axis_external_ellipse, 16);
  bits.put(window.semiminor_axis_external_ellipse, 16);
  bits.put(window.overlap_process_option, 1);
}

void put_peaks(int present, int rows, int columns, const AVRational (&peaks)[25][25], Bits& bits) {
  if (bits.put(present, 1) == 0) return;
  rows = bits.put(std::min(rows, 25), 5);
  columns = bits.put(std::min(columns, 25), 5);
  for (int cell = 0; cell < rows * columns; ++cell)
    bits.put(peaks[cell / columns][cell % columns], kPeakScale, 4);
}

void put_statistics(const AVHDRPlusColorTransformParams& window, Bits& bits) {
  for (const AVRational most : window.maxscl) bits.put(most, kLightScale, 17);
  bits.put(window.average_maxrgb, kLightScale, 17);
  for (const AVHDRPlusPercentile& point :
       std::span(window.distribution_maxrgb, bits.put(window.num_distribution_maxrgb_percentiles, 4))) {
    bits.put(point.percentage, 7);
    bits.put(point.percentile, kLightScale, 17);
  }
  bits.put(window.fraction_bright_pixels, kFractionScale, 10);
}

void put_curve(const AVHDRPlusColorTransformParams& window, Bits& bits) {
  if (bits.put(window.tone_mapping_flag, 1) != 0) {
    bits.put(window.knee_point_x, kKneeScale, 12);
    bits.put(window.knee_point_y, kKneeScale, 12);
    for (const AVRational anchor :
         std::span(window.bezier_curve_anchors, bits.put(window.num_bezier_curve_anchors, 4)))
      bits.put(anchor, kAnchorScale, 10);
  }
  if (bits.put(window.color_saturation_mapping_flag, 1) != 0)
    bits.put(window.color_saturation_weight, kSaturationScale, 6);
}

}  // namespace

std::vector<std::uint8_t> pack_hdr10_plus(std::span<const std::uint8_t> structure) {
  if (structure.size() < sizeof(AVDynamicHDRPlus)) return {};
  const auto& hdr = *reinterpret_cast<const AVDynamicHDRPlus*>(structure.data());
  Bits bits;
  bits.put(hdr.application_version, 8);
  const std::span windows(hdr.params, bits.put(hdr.num_windows, 2));
  for (std::size_t index = 1; index < windows.size(); ++index) put_window(windows[index], bits);
  bits.put(hdr.targeted_system_display_maximum_luminance, 1, 27);
  put_peaks(hdr.targeted_system_display_actual_peak_luminance_flag,
            hdr.num_rows_targeted_system_display_actual_peak_luminance,
            hdr.num_cols_targeted_system_display_actual_peak_luminance,
            hdr.targeted_system_display_actual_peak_luminance, bits);
  for (const auto& window : windows) put_statistics(window, bits);
  put_peaks(hdr.mastering_display_actual_peak_luminance_flag,
            hdr.num_rows_mastering_display_actual_peak_luminance,
            hdr.num_cols_mastering_display_actual_peak_luminance, hdr.mastering_display_actual_peak_luminance,
            bits);
  for (const auto& window : windows) put_curve(window, bits);
  return bits.bytes;
}

}  // namespace nvc::libav
