#include "io/libav/image_survey.h"

#include <algorithm>
#include <set>

#include "io/input_file.h"
#include "io/libav/pixels.h"

namespace nvc::libav {
namespace {

// Equal for PNG files of one pixel format: the header's depth and colour type, and any transparency chunk.
std::string png_kind(InputFile& file) {
  constexpr std::size_t kDepthAt = 24;
  const std::string_view start = file.peek(std::size_t{16} << 10);
  return std::string(start.substr(std::min(kDepthAt, start.size()), 2)) +
         (start.find("tRNS") == std::string_view::npos ? "" : "tRNS");
}

// Nothing if the image is damaged, which reading it will report.
std::optional<FrameLayout> layout_of_image(InputFile& file, const AVCodecParameters& coded) {
  const Owned<AVCodecContext> decoder = open_decoder(coded, {1, 1});
  const Owned<AVPacket> packet = own(av_packet_alloc());
  const Owned<AVFrame> picture = own(av_frame_alloc());
  const auto size = static_cast<int>(std::min<std::int64_t>(file.size().value_or(0), 1 << 30));
  if (!decoder || av_new_packet(packet.get(), size) < 0) return std::nullopt;
  file.read({packet->data, static_cast<std::size_t>(size)});
  // JPEG's decoder then reads only the header.
  if (coded.codec_id == AV_CODEC_ID_MJPEG) decoder->skip_frame = AVDISCARD_ALL;
  if (avcodec_send_packet(decoder.get(), packet.get()) < 0) return std::nullopt;
  if (avcodec_receive_frame(decoder.get(), picture.get()) >= 0) return nearest_layout(*picture);
  if (decoder->pix_fmt == AV_PIX_FMT_NONE) return std::nullopt;
  return nearest_layout(decoder->pix_fmt);
}

}  // namespace

FrameLayout widen_to_images(FrameLayout layout, const AVCodecParameters& coded,
                            const std::vector<std::string>& images, const std::atomic<bool>* cancel) {
  const bool is_png = coded.codec_id == AV_CODEC_ID_PNG;
  std::set<std::string> kinds;
  for (const std::string& image : images) {
    const bool may_widen =
        is_png || (coded.codec_id == AV_CODEC_ID_MJPEG && layout.chroma == ChromaFormat::kGrey);
    if (!may_widen || (cancel != nullptr && *cancel)) break;
    InputFile file(image);
    if (is_png && !kinds.insert(png_kind(file)).second) continue;
    const FrameLayout own = layout_of_image(file, coded).value_or(layout);
    layout.bit_depth = std::max(layout.bit_depth, own.bit_depth);
    layout.chroma = std::max(layout.chroma, own.chroma);
    layout.alpha = layout.alpha || own.alpha;
  }
  return layout;
}

}  // namespace nvc::libav
