// PNG and JPEG: one picture, a numbered series, or one after another into a pipe.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "io/file_error.h"
#include "io/image_sequence.h"
#include "io/libav.h"
#include "io/libav/pixels.h"
#include "io/libav/regrader.h"
#include "io/pixel_format.h"
#include "io/track_cutter.h"

namespace nvc {
namespace libav {
namespace {

// Of 2 to 31; the lowest is the best.
constexpr int kJpegScale = 2;

FrameLayout image_layout(FrameLayout layout, bool is_png) {
  if (!is_png)
    return {layout.width, layout.height, 8, layout.shift_y(1) == 1 ? ChromaFormat::k420 : ChromaFormat::k444};
  if (layout.is_chroma(1)) layout.chroma = ChromaFormat::kRgb;
  if (layout.bit_depth > 8) layout.bit_depth = 16;
  return layout;
}

class ImageWriter final : public VideoWriter {
 public:
  ImageWriter(const std::string& path, bool is_png, const VideoFormat& format, const WriterOptions& options)
      : name_(path),
        overwrite_(options.overwrite),
        on_notice_(options.on_notice),
        pattern_(ImagePattern::parse(path)),
        turn_(format.orientation) {
    if (pattern_) {
      const std::vector<std::string> older = pattern_->files();
      if (!older.empty() && !overwrite_) throw file_error(older[0], "already exists; add -y to overwrite it");
      older_files_ = std::ssize(older);
    }
    open_file();
    if (const SideData* profile = find_side_data(options.metadata.video.side_data, "icc_profile"))
      profile_ = profile->bytes;
    const VideoFormat written = choose(format, is_png, options.pixel_format);
    convert_ = make_frame_converter(name_, format, written);
    format_ = upright(written);
    open_encoder(is_png);
  }

  [[nodiscard]] std::string name() const override { return pattern_ ? name_ : file_->name(); }
  [[nodiscard]] bool takes_one_frame() const override { return !pattern_ && file_->seekable(); }

  void write(const Frame& frame) override {
    const Owned<AVFrame> picture = export_picture(turned(convert_(frame), turn_), format_, encoder_->pix_fmt);
    picture->pts = frames_;
    picture->quality = encoder_->global_quality;
    if (!profile_.empty()) {
      AVFrameSideData* entry =
          av_frame_new_side_data(picture.get(), AV_FRAME_DATA_ICC_PROFILE, profile_.size());
      if (entry == nullptr) throw std::bad_alloc();
      std::ranges::copy(profile_, entry->data);
    }
    const Owned<AVPacket> packet = own(av_packet_alloc());
    check(avcodec_send_frame(encoder_.get(), picture.get()), name_, "write");
    check(avcodec_receive_packet(encoder_.get(), packet.get()), name_, "write");
    if (frames_ > 0 && takes_one_frame()) throw file_error(name_, "holds only one frame");
    if (pattern_ && frames_ > 0) open_file();
    file_->write(std::span(packet->data, packet->size));
    if (pattern_) file_->commit();
    ++frames_;
  }

  void finish(std::int64_t /*last_duration*/, bool is_shorter) override {
    if (!pattern_) return file_->commit(is_shorter);
    if (const std::int64_t stale = older_files_ > 0 ? std::ssize(pattern_->files()) - frames_ : 0; stale > 0)
      on_notice_(fmt::format("{}: older images with other numbers remain: {}", name_, stale));
  }

  std::int64_t keep_written_frames() override { return pattern_ ? frames_ : 0; }

 private:
  // FFmpeg counts from 1 too.
  void open_file() {
    file_.emplace(pattern_ ? pattern_->name(frames_ + 1) : name_, OutputOptions{overwrite_});
  }

  [[nodiscard]] VideoFormat choose(const VideoFormat& format, bool is_png,
                                   const std::string& pixel_format) const {
    const FrameLayout layout = pixel_format.empty() ? image_layout(format.layout, is_png)
                                                    : named_layout(pixel_format, format.layout);
    if (layout != image_layout(layout, is_png))
      throw file_error(name_, "this kind of image cannot hold " + pixel_format, ErrorKind::kUsage);
    if (format.layout.alpha && !layout.alpha && pixel_format.empty())
      on_notice_(name_ + ": dropping alpha; PNG keeps it");
    VideoFormat written = converted_format(format, layout);
    if (layout.is_chroma(1)) written.color.matrix = AVCOL_SPC_BT470BG;
    if (!is_png || format.color.range != ColorRange::kUnspecified) written.color.range = ColorRange::kFull;
    // What was RGB or grey keeps its samples. Video is shown as sRGB, unless a profile says otherwise.
    if (!format.layout.is_chroma(1) || !profile_.empty()) return written;
    written.color.primaries = AVCOL_PRI_UNSPECIFIED;
    written.color.transfer = AVCOL_TRC_UNSPECIFIED;
    if (Regrader::is_needed(format.color, written.color))
      on_notice_(name_ + ": converting HDR or wide-gamut colours to sRGB; what does not fit is clipped");
    return written;
  }

  void open_encoder(bool is_png) {
    const AVCodec* codec = avcodec_find_encoder(is_png ? AV_CODEC_ID_PNG : AV_CODEC_ID_MJPEG);
    for (const AVPixelFormat pixel_format : formats_of(format_.layout)) {
      if (codec == nullptr) break;
      encoder_ = own(avcodec_alloc_context3(codec));
      encoder_->width = format_.layout.width;
      encoder_->height = format_.layout.height;
      encoder_->pix_fmt = pixel_format;
      encoder_->color_range = AVCOL_RANGE_JPEG;
      encoder_->sample_aspect_ratio = to_av(format_.sample_aspect);
      encoder_->time_base = {1, 1};
      encoder_->flags |= AV_CODEC_FLAG_QSCALE;
      encoder_->global_quality = kJpegScale * FF_QP2LAMBDA;
      Dictionary settings(is_png ? "pred=paeth" : "");
      if (avcodec_open2(encoder_.get(), codec, settings.get()) >= 0) return;
    }
    throw file_error(name_, "libav has no encoder for such an image of " + layout_text(format_.layout));
  }

  std::string name_;
  bool overwrite_;
  NoticeSink on_notice_;
  std::optional<ImagePattern> pattern_;
  Orientation turn_;
  std::int64_t older_files_ = 0;
  std::optional<OutputFile> file_;
  std::vector<std::uint8_t> profile_;
  FrameConverter convert_;
  VideoFormat format_;  // of what is written
  Owned<AVCodecContext> encoder_;
  std::int64_t frames_ = 0;
};

}  // namespace
}  // namespace libav

std::unique_ptr<VideoWriter> open_image_writer(const std::string& path, bool is_png,
                                               const VideoFormat& format, const WriterOptions& options) {
  libav::ErrorWatch::take_over_log();
  return std::make_unique<libav::ImageWriter>(path, is_png, format, options);
}

}  // namespace nvc
