// MP4 and Matroska: the pictures encoded again, with all else that the container holds.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/libav.h"
#include "io/libav/muxer.h"
#include "io/libav/picture_encoder.h"
#include "io/libav/sei.h"
#include "io/libav/track_output.h"
#include "io/parse.h"
#include "io/track_cutter.h"

namespace nvc {
namespace libav {
namespace {

// What libav's MP4 muxer has a box for. Other tags of a file need Apple's list of keys in place of these.
constexpr std::string_view kMp4FileKeys =
    " title artist album_artist composer album date encoding_tool comment genre copyright grouping lyrics"
    " description synopsis show episode_id network keywords episode_sort season_number media_type hd_video"
    " gapless_playback compilation track disc tmpo location creation_time timecode ";
constexpr std::string_view kMp4TrackKeys =
    " title language handler_name creation_time timecode stereo_mode filename mimetype ";

std::set<std::string> keys_beyond(const Properties& properties, std::string_view known) {
  std::set<std::string> keys;
  for (const Tag& tag : properties.tags) {
    if (known.find(' ' + lowercase(tag.key) + ' ') == std::string_view::npos)
      keys.insert("the tag " + tag.key);
  }
  return keys;
}

// Only the profiles of one HEVC layer are still true of the pictures after a second encode.
bool keeps_dolby_vision(const Metadata& metadata, AVCodecID codec) {
  const SideData* record = find_side_data(metadata.video.side_data, "dovi_conf");
  if (record == nullptr || codec != AV_CODEC_ID_HEVC) return false;
  const std::string text(record->bytes.begin(), record->bytes.end());
  const auto fields = split_words(text, ";");
  return fields.size() > 2 && (fields[2] == "5" || fields[2] == "8");
}

class Writer final : public VideoWriter {
 public:
  Writer(const std::string& path, const char* muxer, const VideoFormat& format, const WriterOptions& options)
      : file_(path, {.overwrite = options.overwrite}),
        on_notice_(options.on_notice),
        time_base_(format.time_base),
        muxer_(file_, muxer, on_notice_),
        mp4_(is_mp4(*muxer_.context().oformat)),
        pictures_(file_.name(), mp4_, format, options,
                  [this](TrackPacket packet) { take_picture(std::move(packet)); }),
        dolby_vision_(keeps_dolby_vision(options.metadata, pictures_.codec())) {
    AVStream* stream = avformat_new_stream(&muxer_.context(), nullptr);
    if (stream == nullptr) throw std::bad_alloc();
    pictures_.describe(*stream);
    stream->disposition = AV_DISPOSITION_DEFAULT;
    for (const Track& track : options.metadata.tracks) routes_.push_back(add_track(track));
    describe(options.metadata);
    for (std::size_t track = 0; track < routes_.size(); ++track) {
      if (routes_[track].is_cover) sink(routes_[track])({.bytes = options.metadata.tracks[track].setup});
    }
  }

  void write(const Frame& frame) override { pictures_.write(frame); }

  void write_packet(const TrackPacket& packet) override {
    const Route& route = routes_.at(packet.track);
    if (route.frame_data_base) {
      TrackPacket data = packet;
      data.timestamp = rescale_time(data.timestamp, *route.frame_data_base, time_base_);
      frame_data_.push(std::move(data));
    }
    if (route.output) route.output->push(packet, sink(route));
  }

  void finish(std::int64_t last_duration, bool is_shorter) override {
    for (const Route& route : routes_) {
      if (route.output) route.output->finish(sink(route));
    }
    pictures_.finish(last_duration);
    muxer_.finish();
    file_.commit(is_shorter);
  }

  std::int64_t keep_written_frames() override {
    const std::int64_t frames = file_.seekable() ? muxer_.end_early() : 0;
    if (frames > 0) file_.commit(true);
    return frames;
  }

  [[nodiscard]] std::string name() const override { return file_.name(); }

 private:
  struct Route {
    std::unique_ptr<TrackOutput> output;  // none if the track's packets do not go to the muxer
    std::size_t stream = 0;
    bool is_cover = false;
    std::optional<Rational> frame_data_base;
  };

  Route add_track(const Track& track) {
    if (track.kind == TrackKind::kFrameData) return {.frame_data_base = track.time_base};
    auto output = open_track_output(file_.name(), *muxer_.context().oformat, track, on_notice_);
    if (!output) return {};
    const AVStream& stream = add_stream(muxer_.context(), track, *output);
    if (mp4_) lost_.merge(keys_beyond(track.properties, kMp4TrackKeys));
    if (is_cover(stream) || stream.codecpar->codec_type == AVMEDIA_TYPE_ATTACHMENT) output.reset();
    return {std::move(output), static_cast<std::size_t>(stream.index), is_cover(stream)};
  }

  void describe(const Metadata& all) {
    Metadata metadata{all.file, all.video, all.chapters};
    std::erase(metadata.video.roles, "attached_pic");
    std::erase_if(metadata.video.side_data, [&](const SideData& entry) {
      if (holds(entry.type)) return false;
      lost_.insert(entry.type);
      return true;
    });
    std::string flags =
        find_side_data(metadata.video.side_data, "icc_profile") != nullptr ? "+prefer_icc" : "";
    if (std::set<std::string> keys = keys_beyond(metadata.file, kMp4FileKeys); mp4_ && !keys.empty()) {
      // The list of keys has no place for a cover.
      std::ranges::any_of(routes_, &Route::is_cover) ? lost_.merge(keys)
                                                     : void(flags += "+use_metadata_tags");
    }
    if (mp4_) lost_.merge(keys_beyond(metadata.video, kMp4TrackKeys));
    if (!lost_.empty())
      on_notice_(fmt::format("{}: has no place for {}", file_.name(), fmt::join(lost_, ", ")));
    muxer_.set_metadata(std::move(metadata), flags);
  }

  [[nodiscard]] bool holds(const std::string& side_data) const {
    constexpr bool kFfmpeg71 = LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(61, 7, 100);
    if (side_data == "icc_profile") return mp4_;
    if (side_data == "ambient_viewing") return mp4_ && kFfmpeg71;
    if (side_data == "cropping") return kFfmpeg71;
    if (side_data == "dovi_conf") return dolby_vision_;
    return side_data == "stereo3d" || side_data == "spherical";
  }

  TrackSink sink(const Route& route) {
    return [this, stream = route.stream](TrackPacket packet) {
      packet.track = stream;
      muxer_.push(std::move(packet));
    };
  }

  void take_picture(TrackPacket picture) {
    while (!frame_data_.empty() && frame_data_.front().timestamp <= picture.timestamp) {
      const TrackPacket data = frame_data_.pop();
      if (data.timestamp < picture.timestamp) continue;
      for (const SideData& entry : data.side_data) {
        const bool kept = (entry.type != "dovi_rpu" || dolby_vision_) &&
                          embed_side_data(picture.bytes, pictures_.codec(), entry);
        if (!kept && lost_.insert(entry.type).second)
          on_notice_(fmt::format("{}: has no place for the frames' {}", file_.name(), entry.type));
      }
    }
    muxer_.push(std::move(picture));
  }

  OutputFile file_;
  NoticeSink on_notice_;
  Rational time_base_;
  Muxer muxer_;
  bool mp4_;
  PictureEncoder pictures_;
  bool dolby_vision_;
  std::vector<Route> routes_;  // by track
  PacketSpool frame_data_;
  std::set<std::string> lost_;
};

}  // namespace
}  // namespace libav

std::unique_ptr<VideoWriter> open_libav_writer(const std::string& path, const char* muxer,
                                               const VideoFormat& format, const WriterOptions& options) {
  return std::make_unique<libav::Writer>(path, muxer, format, options);
}

}  // namespace nvc
