// The ways in which a caller's frames lie in memory, and conversion between them.
#pragma once

#include "codec/api/boundary.h"
#include "kernels/picture/pixels.h"

namespace nvc::api {

// 4:2:0 at 8 or 10 bits without alpha: all that release 0.1.0 had, and what a reader shows by default.
[[nodiscard]] VideoFormat basic_format(VideoFormat format);
// The stream's own format, from a keyframe and what may be only its basic format. Nothing if the packet is no
// keyframe, or cannot be read.
[[nodiscard]] std::optional<VideoFormat> coded_format(VideoFormat format, const Packet& keyframe);

// The values of the option `pixels`.
[[nodiscard]] const std::map<std::string, int>& pixel_names();

class PixelFormat {
 public:
  explicit PixelFormat(const VideoFormat& format, std::int64_t pixels = NVC_PIXELS_PLANES);

  // Of the samples. Its RGB, unlike a stream's, is in the order R, G, B.
  [[nodiscard]] const VideoFormat& samples() const { return samples_; }
  [[nodiscard]] const nvc_planes& planes() const { return planes_; }
  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] bool is_laid_out_as(const PixelFormat& other) const {
    return pixels_ == other.pixels_ && samples_.layout == other.samples_.layout;
  }

  // Throws ErrorKind::kUsage unless the frame has all the planes.
  void check(const nvc_frame& frame) const;
  // The frame, with its planes back to back in this memory.
  [[nodiscard]] nvc_frame placed_at(std::uint8_t* memory, nvc_frame frame) const;
  [[nodiscard]] PixelView view(const nvc_frame& frame) const;

 private:
  struct Place {
    int plane = -1;  // none if the channel is absent
    int first = 0;   // both in samples
    int step = 1;
  };

  VideoFormat samples_;
  std::int64_t pixels_;
  std::array<Place, kPixelChannels> channels_;
  nvc_planes planes_{};
};

// Returns when the planes of `to` are complete.
void convert_pixels(Device& device, const PixelFormat& from_format, const nvc_frame& from,
                    const PixelFormat& to_format, const nvc_frame& to);

}  // namespace nvc::api
