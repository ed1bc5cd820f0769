#include "codec/api/pixels.h"

#include "codec/api/colour_matrix.h"
#include "codec/common/damage.h"
#include "codec/syntax/packet_syntax.h"
#include "kernels/table.h"

namespace nvc::api {
namespace {

// In half pixels, across and down. Untagged chroma lies where MPEG-2 and its heirs have it.
std::array<int, 2> chroma_phases(ChromaSiting siting) {
  constexpr std::array<std::array<int, 2>, 7> kPhases{
      {{0, 1}, {0, 1}, {1, 1}, {0, 0}, {1, 0}, {0, 2}, {1, 2}}};
  return kPhases.at(static_cast<std::size_t>(siting));
}

VideoFormat as_rgb(VideoFormat format) {
  format.layout.chroma = ChromaFormat::kRgb;
  format.color.matrix = 0;
  format.color.range = ColorRange::kFull;
  return format;
}

VideoFormat samples_of(VideoFormat format, std::int64_t pixels) {
  require(pixels >= NVC_PIXELS_PLANES && pixels <= NVC_PIXELS_RGBP16, "the frame's pixels are unknown");
  if (pixels == NVC_PIXELS_PLANES) return format;
  if (pixels <= NVC_PIXELS_P010) {
    format = basic_format(format);
    format.layout.bit_depth = pixels == NVC_PIXELS_NV12 ? 8 : 10;
    return format;
  }
  const bool is_deep =
      pixels == NVC_PIXELS_RGB48 || pixels == NVC_PIXELS_RGBA64 || pixels == NVC_PIXELS_RGBP16;
  format.layout.bit_depth = is_deep ? 16 : 8;
  if (pixels < NVC_PIXELS_RGBP)
    format.layout.alpha = pixels == NVC_PIXELS_RGBA || pixels == NVC_PIXELS_RGBA64;
  return as_rgb(format);
}

void copy_planes(Queue& queue, const nvc_planes& planes, const nvc_frame& from, const nvc_frame& to) {
  for (int plane = 0; plane <= kAlphaPlane; ++plane) {
    const auto* const source = static_cast<const std::uint8_t*>(plane_of(from, plane));
    auto* const target = static_cast<std::uint8_t*>(plane_of(to, plane));
    const std::size_t bytes = planes.row_bytes[plane];
    const std::size_t rows = planes.rows[plane];
    if (rows > 0 && stride_of(to, plane) == bytes) {
      queue.pack_rows(target, source, stride_of(from, plane), bytes, static_cast<int>(rows));
      continue;
    }
    for (std::size_t row = 0; row < rows; ++row)
      queue.copy(target + row * stride_of(to, plane), source + row * stride_of(from, plane), bytes);
  }
}

}  // namespace

VideoFormat basic_format(VideoFormat format) {
  // As for an RGB file that `nvc encode` converts.
  constexpr std::uint8_t kBt601 = 6;
  constexpr std::uint8_t kBt2020 = 9;
  FrameLayout& layout = format.layout;
  if (layout.chroma == ChromaFormat::kRgb) {
    format.color.range = ColorRange::kLimited;
    format.color.matrix = format.color.primaries == kBt2020 ? kBt2020 : kBt601;
  }
  if (has_full_range(format)) format.color.range = ColorRange::kFull;
  layout = {layout.width, layout.height, std::min(layout.bit_depth, 10)};
  return format;
}

std::optional<VideoFormat> coded_format(VideoFormat format, const Packet& keyframe) {
  if (!keyframe.keyframe || damage_in([&] { format.layout = stated_layout(keyframe, format.layout); }))
    return std::nullopt;
  return format.layout.chroma == ChromaFormat::kRgb ? as_rgb(format) : format;
}

const std::map<std::string, int>& pixel_names() {
  static const std::map<std::string, int> names{
      {"planes", NVC_PIXELS_PLANES}, {"nv12", NVC_PIXELS_NV12}, {"p010", NVC_PIXELS_P010},
      {"rgb24", NVC_PIXELS_RGB24},   {"rgba", NVC_PIXELS_RGBA}, {"rgb48", NVC_PIXELS_RGB48},
      {"rgba64", NVC_PIXELS_RGBA64}, {"rgbp", NVC_PIXELS_RGBP}, {"rgbp16", NVC_PIXELS_RGBP16}};
  return names;
}

PixelFormat::PixelFormat(const VideoFormat& format, std::int64_t pixels)
    : samples_(samples_of(format, pixels)), pixels_(pixels) {
  const FrameLayout& layout = samples_.layout;
  for (int plane = 0; plane < layout.planes(); ++plane) {
    const int channel = api_plane(layout, plane);
    Place& place = channels_[channel] = {channel};
    if (pixels >= NVC_PIXELS_RGB24 && pixels < NVC_PIXELS_RGBP) {
      place = {0, plane, layout.planes()};
    } else if ((pixels == NVC_PIXELS_NV12 || pixels == NVC_PIXELS_P010) && plane > 0) {
      place = {1, plane - 1, 2};
    } else if (pixels == NVC_PIXELS_PLANES && layout.chroma == ChromaFormat::kRgb && channel != kAlphaPlane) {
      place.plane = (plane + 2) % 3;
    }
    planes_.row_bytes[place.plane] = layout.row_bytes(plane) * place.step;
    planes_.rows[place.plane] = layout.plane_height(plane);
  }
}

std::size_t PixelFormat::bytes() const { return samples_.layout.bytes(); }

void PixelFormat::check(const nvc_frame& frame) const {
  require(frame.memory == NVC_MEMORY_HOST || frame.memory == NVC_MEMORY_CUDA,
          "the frame's memory is unknown");
  for (int plane = 0; plane <= kAlphaPlane; ++plane) {
    const std::size_t stride = stride_of(frame, plane);
    require(planes_.rows[plane] == 0 || (plane_of(frame, plane) != nullptr &&
                                         stride >= planes_.row_bytes[plane] && stride <= INT32_MAX),
            "a plane is NULL, or its stride is less than a row or over 31 bits");
  }
}

nvc_frame PixelFormat::placed_at(std::uint8_t* memory, nvc_frame frame) const {
  frame.pixels = pixels_;
  for (int plane = 0; plane <= kAlphaPlane; ++plane) {
    plane_of(frame, plane) = planes_.rows[plane] > 0 ? memory : nullptr;
    stride_of(frame, plane) = planes_.row_bytes[plane];
    memory += planes_.rows[plane] * planes_.row_bytes[plane];
  }
  return frame;
}

PixelView PixelFormat::view(const nvc_frame& frame) const {
  const FrameLayout& layout = samples_.layout;
  const auto [across, down] = chroma_phases(samples_.chroma_siting);
  PixelView view{.bit_depth = layout.bit_depth,
                 .spare_bits = pixels_ == NVC_PIXELS_P010 ? 16 - layout.bit_depth : 0,
                 .shift = {layout.shift_x(1), layout.shift_y(1)},
                 .phase = {across, down}};
  const int bytes = static_cast<int>(layout.sample_bytes());
  for (int channel = 0; channel < kPixelChannels; ++channel) {
    const auto [plane, first, step] = channels_[channel];
    if (plane < 0) continue;
    view.channels[channel] = {static_cast<std::uint8_t*>(plane_of(frame, plane)) + first * bytes,
                              static_cast<std::ptrdiff_t>(stride_of(frame, plane)), step * bytes};
  }
  return view;
}

void convert_pixels(Device& device, const PixelFormat& from_format, const nvc_frame& from,
                    const PixelFormat& to_format, const nvc_frame& to) {
  require(device.is_gpu() || (from.memory == NVC_MEMORY_HOST && to.memory == NVC_MEMORY_HOST),
          "CUDA memory needs an engine on the GPU");
  // They outlive the queue.
  Buffer uploaded;
  Buffer to_download;
  const auto on_device = [&](const PixelFormat& format, const nvc_frame& frame, Buffer& staging) {
    if (!device.is_gpu() || frame.memory == NVC_MEMORY_CUDA) return frame;
    staging = device.allocate(format.bytes());
    return format.placed_at(staging.data<std::uint8_t>(), frame);
  };
  const std::unique_ptr<Queue> queue = device.make_urgent_queue();
  if (from_format.is_laid_out_as(to_format)) {
    copy_planes(*queue, to_format.planes(), from, to);
    return queue->wait();
  }
  const nvc_frame source = on_device(from_format, from, uploaded);
  const nvc_frame target = on_device(to_format, to, to_download);
  const FrameLayout& layout = from_format.samples().layout;
  PixelArgs args{layout.width, layout.height, from_format.view(source), to_format.view(target)};
  set_colour_matrix(args, from_format.samples(), to_format.samples());
  if (uploaded.size() > 0) copy_planes(*queue, from_format.planes(), from, source);
  device.kernels().pixels(*queue, args);
  if (to_download.size() > 0) copy_planes(*queue, to_format.planes(), target, to);
  queue->wait();
}

}  // namespace nvc::api

nvc_status nvc_format_planes(const nvc_format* format, int32_t pixels, nvc_planes* planes) {
  using namespace nvc::api;
  return guarded([&] { fill_in(planes, PixelFormat(import_format(sized(format)), pixels).planes()); });
}

nvc_status nvc_frame_convert(const nvc_engine* engine, const nvc_format* format, const nvc_frame* from,
                             const nvc_frame* to, const nvc_io* io) {
  using namespace nvc::api;
  return guarded([&] {
    nvc::Device& device = required(engine).shared->engine.device();
    const nvc::VideoFormat own = import_format(sized(format));
    const nvc_frame source = sized(from);
    const nvc_frame target = sized(to);
    const PixelFormat source_format(own, source.pixels);
    const PixelFormat target_format(own, target.pixels);
    source_format.check(source);
    target_format.check(target);
    if (io != nullptr) device.borrow_queue(sized(io).cuda_stream)->wait();
    convert_pixels(device, source_format, source, target_format, target);
  });
}
