// From FFmpeg's names of audio codecs, and their setup, to GStreamer's caps.
#include <gst/audio/audio.h>
#include <gst/pbutils/codec-utils.h>

#include <map>
#include <span>

#include "plugins/gstreamer/plugin.h"

namespace nvc::gst {
namespace {

using Bytes = std::span<const std::uint8_t>;

GstBuffer* buffer_of(Bytes bytes) { return gst_buffer_new_memdup(bytes.data(), bytes.size()); }

// The setup is a STREAMINFO block without its heading.
void add_flac_header(Bytes setup, std::vector<OwnedBuffer>& headers) {
  constexpr std::uint8_t kHeading[] = {'f', 'L', 'a', 'C', 0x80, 0, 0, 34};
  if (setup.size() >= 34)
    headers.emplace_back(gst_buffer_append(buffer_of(kHeading), buffer_of(setup.first(34))));
}

// The setup is three packets in Xiph lacing: their count less one, the sizes of two as sums of bytes, and the
// data.
void add_vorbis_headers(Bytes setup, std::vector<OwnedBuffer>& headers) {
  std::size_t at = 1;
  std::size_t sizes[2] = {};
  for (std::size_t& size : sizes) {
    for (bool goes_on = true; goes_on && at < setup.size(); goes_on = setup[at++] == 255) size += setup[at];
  }
  if (at + sizes[0] + sizes[1] >= setup.size()) return;
  for (const Bytes packet : {setup.subspan(at, sizes[0]), setup.subspan(at + sizes[0], sizes[1]),
                             setup.subspan(at + sizes[0] + sizes[1])})
    headers.emplace_back(buffer_of(packet));
}

GstCaps* pcm_caps(const nvc_track& track, const std::string& samples) {
  gchar* const name = g_ascii_strup(samples.c_str(), -1);
  const GstAudioFormat format = gst_audio_format_from_string(name);
  g_free(name);
  if (format == GST_AUDIO_FORMAT_UNKNOWN) return nullptr;
  GstCaps* const caps =
      gst_caps_new_simple("audio/x-raw", "format", G_TYPE_STRING, gst_audio_format_to_string(format),
                          "layout", G_TYPE_STRING, "interleaved", nullptr);
  // Both number the first nine speakers alike; 0 means that the channels have no positions.
  if (track.channels > 2) {
    constexpr std::uint64_t kSides = 0x600;
    const std::uint64_t mask = (track.channel_mask & 0x1FF) | (track.channel_mask & kSides) << 1;
    gst_caps_set_simple(caps, "channel-mask", GST_TYPE_BITMASK,
                        __builtin_popcountll(mask) == track.channels ? mask : 0, nullptr);
  }
  return caps;
}

GstCaps* codec_caps(const nvc_track& track, std::vector<OwnedBuffer>& headers) {
  static const std::map<std::string, const char*> plain{
      {"aac", "audio/mpeg, mpegversion=4, framed=true, stream-format=raw"},
      {"mp2", "audio/mpeg, mpegversion=1, layer=2"},
      {"mp3", "audio/mpeg, mpegversion=1, layer=3"},
      {"ac3", "audio/x-ac3"},
      {"eac3", "audio/x-eac3"},
      {"dts", "audio/x-dts"},
      {"alac", "audio/x-alac"},
      {"flac", "audio/x-flac"},
      {"vorbis", "audio/x-vorbis"},
      {"pcm_alaw", "audio/x-alaw"},
      {"pcm_mulaw", "audio/x-mulaw"}};
  const std::string codec = track.codec;
  const Bytes setup(track.setup, track.setup_size);
  const OwnedBuffer setup_buffer(setup.empty() ? nullptr : buffer_of(setup));
  if (codec == "opus" && setup_buffer)
    return gst_codec_utils_opus_create_caps_from_header(setup_buffer.get(), nullptr);
  if (codec == "aac" && !setup_buffer)
    return gst_caps_from_string("audio/mpeg, mpegversion=4, stream-format=adts");
  if (!plain.contains(codec)) return codec.starts_with("pcm_") ? pcm_caps(track, codec.substr(4)) : nullptr;
  GstCaps* const caps = gst_caps_from_string(plain.at(codec));
  if (codec == "flac") add_flac_header(setup, headers);
  if (codec == "vorbis") add_vorbis_headers(setup, headers);
  if (headers.empty() && setup_buffer)
    gst_caps_set_simple(caps, "codec_data", GST_TYPE_BUFFER, setup_buffer.get(), nullptr);
  return caps;
}

}  // namespace

GstCaps* audio_caps(const nvc_track& track, std::vector<OwnedBuffer>& headers) {
  GstCaps* const caps = track.sample_rate > 0 && track.channels > 0 ? codec_caps(track, headers) : nullptr;
  if (caps != nullptr)
    gst_caps_set_simple(caps, "rate", G_TYPE_INT, track.sample_rate, "channels", G_TYPE_INT, track.channels,
                        nullptr);
  return caps;
}

}  // namespace nvc::gst
