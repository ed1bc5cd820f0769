// A clip, and the loops that carry it through the C API.
#pragma once

#include <gmock/gmock.h>
#include <nvc/nvc.h>

#include <set>

#include "codec/api/conversions.h"
#include "tests/support/coding.h"

namespace nvc::test {

constexpr int kFrames = 9;
constexpr std::size_t kPadding = 6;

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

template <class T, class Create, class... Arguments>
Handle<T> make(void (*destroy)(T*), Create create, Arguments... arguments) {
  T* handle = nullptr;
  EXPECT_EQ(create(arguments..., &handle), NVC_OK) << nvc_last_error();
  return {handle, destroy};
}

inline testing::AssertionResult is_error(nvc_status status, nvc_status expected, std::string_view words) {
  const std::string_view message = nvc_last_error();
  return testing::AssertionResult(status == expected && message.find(words) != std::string_view::npos)
         << status << ": " << message;
}

// From either kind of memory.
inline ShownFrame copy_of(const nvc_frame& frame, const FrameLayout& layout) {
  ShownFrame shown{Bytes(layout.bytes()), frame.timestamp};
  const auto queue = fastest_engine().device().make_queue();
  for (int plane = 0; plane < 3; ++plane) {
    queue->pack_rows(shown.samples.data() + layout.plane_offset(plane), frame.planes[plane],
                     frame.strides[plane], layout.row_bytes(plane), layout.plane_height(plane));
  }
  queue->wait();
  return shown;
}

// Moves a few bytes at a time, as a pipe may.
struct MemoryFile {
  Bytes bytes;
  std::size_t position = 0;
  // What a reader delivers.
  FrameLayout layout;
  std::vector<ShownFrame> frames;
  std::vector<TrackPacket> audio;
  std::vector<std::pair<std::int64_t, std::int64_t>> losses;
  std::function<int()> after_frame = [] { return 0; };

  nvc_io io() { return {sizeof(nvc_io), this, write, read, seek, nullptr, on_frame, on_audio, on_loss}; }

  static MemoryFile& of(void* user) { return *static_cast<MemoryFile*>(user); }
  static std::tuple<Bytes&, std::size_t&> cursor_of(void* user) {
    return {of(user).bytes, of(user).position};
  }

  static std::int64_t write(void* user, const std::uint8_t* from, std::size_t size) {
    Bytes& bytes = of(user).bytes;
    bytes.insert(bytes.end(), from, from + (size + 1) / 2);
    return static_cast<std::int64_t>(size + 1) / 2;
  }
  static std::int64_t read(void* user, std::uint8_t* to, std::size_t size) {
    auto [bytes, position] = cursor_of(user);
    const std::size_t count = std::min((size + 1) / 2, bytes.size() - position);
    std::copy_n(bytes.data() + std::exchange(position, position + count), count, to);
    return static_cast<std::int64_t>(count);
  }
  static std::int64_t seek(void* user, std::int64_t offset, int whence) {
    auto [bytes, position] = cursor_of(user);
    position = offset + (whence == SEEK_END ? bytes.size() : 0) + (whence == SEEK_CUR ? position : 0);
    return static_cast<std::int64_t>(position);
  }
  static int on_frame(void* user, const nvc_frame* frame) {
    of(user).frames.push_back(copy_of(*frame, of(user).layout));
    return of(user).after_frame();
  }
  static int on_audio(void* user, const nvc_audio_packet* packet) {
    of(user).audio.push_back(api::import_track_packet(*packet));
    return 0;
  }
  static int on_loss(void* user, std::int64_t first, std::int64_t count, const char* /*message*/) {
    of(user).losses.emplace_back(first, count);
    return 0;
  }
};

class Api : public testing::Test {
 protected:
  Api() {
    Random random(3);
    clip_ = make_clip(random, {35, 19, 10}, kFrames, 3);
    for (Frame& frame : clip_.frames) frame.timestamp = frame.timestamp * frame.timestamp - 7;
    EXPECT_EQ(nvc_format_defaults(&format_, 35, 19), NVC_OK);
    format_.bit_depth = 10;
  }

  [[nodiscard]] Handle<nvc_encoder> make_encoder(const char* options, const nvc_io* io = nullptr) const {
    return make(nvc_encoder_destroy, nvc_encoder_create, engine_.get(), &format_, options, io);
  }
  [[nodiscard]] Handle<nvc_decoder> make_decoder(const char* options = nullptr,
                                                 const nvc_io* io = nullptr) const {
    return make(nvc_decoder_destroy, nvc_decoder_create, engine_.get(), &format_, options, io);
  }
  [[nodiscard]] static Handle<nvc_reader> make_reader(const nvc_io& io, const char* options = nullptr) {
    return make(nvc_reader_destroy, nvc_reader_create, options, &io);
  }

  // With padded rows, which are gone once the call returns.
  nvc_status send(nvc_encoder* encoder, int index, int memory = NVC_MEMORY_HOST) const {
    const Frame& source = clip_.frames[index];
    nvc_frame frame{.struct_size = sizeof frame,
                    .timestamp = source.timestamp,
                    .memory = memory,
                    .keyframe = index == forced_keyframe_ ? 1 : 0};
    Device& device = fastest_engine().device();
    std::array<Bytes, 3> planes;
    std::array<Buffer, 3> uploads;
    for (int plane = 0; plane < 3; ++plane) {
      const std::size_t row_bytes = source.layout.row_bytes(plane);
      frame.strides[plane] = row_bytes + kPadding;
      for (int row = 0; row < source.layout.plane_height(plane); ++row) {
        planes[plane].resize(row * frame.strides[plane], 0xFF);
        std::copy_n(source.plane(plane) + row * row_bytes, row_bytes, std::back_inserter(planes[plane]));
      }
      uploads[plane] = device.upload(*device.make_queue(), planes[plane]);
      frame.planes[plane] = memory == NVC_MEMORY_CUDA ? uploads[plane].data<void>() : planes[plane].data();
    }
    return nvc_encoder_send(encoder, &frame);
  }

  static nvc_status receive(nvc_encoder* encoder, std::vector<Packet>& packets) {
    for (nvc_packet packet{.struct_size = sizeof packet};;) {
      if (const nvc_status status = nvc_encoder_receive(encoder, &packet); status != NVC_OK) return status;
      EXPECT_EQ(packet.number, packets.size());
      packets.push_back({{packet.data, packet.data + packet.size}, packet.keyframe != 0});
    }
  }

  [[nodiscard]] Encoding encode_all(nvc_encoder* encoder, int memory = NVC_MEMORY_HOST) const {
    Encoding result;
    for (int index = 0; index < kFrames; ++index) {
      EXPECT_EQ(send(encoder, index, memory), NVC_OK) << nvc_last_error();
      EXPECT_EQ(receive(encoder, result.packets), NVC_NEED_MORE);
    }
    EXPECT_EQ(nvc_encoder_finish(encoder), NVC_OK);
    EXPECT_EQ(receive(encoder, result.packets), NVC_END);
    return result;
  }
  [[nodiscard]] Encoding encode_all(const char* options) const {
    return encode_all(make_encoder(options).get());
  }

  static nvc_packet view_of(const Packet& packet) {
    return {sizeof(nvc_packet), packet.bytes.data(), packet.bytes.size(), 0, 0, packet.keyframe ? 1 : 0};
  }

  // Finishes the decoder. Frames land at their numbers, and `losses_` gets the reports.
  std::vector<ShownFrame> drain(nvc_decoder* decoder, int memory = NVC_MEMORY_HOST) {
    EXPECT_EQ(nvc_decoder_finish(decoder), NVC_OK);
    std::vector<ShownFrame> frames(kFrames);
    nvc_frame frame{.struct_size = sizeof frame};
    nvc_status status = NVC_OK;
    while ((status = nvc_decoder_receive(decoder, &frame)) == NVC_OK || status == NVC_ERROR_DAMAGED) {
      if (status == NVC_ERROR_DAMAGED) {
        losses_ += nvc_last_error();
        continue;
      }
      EXPECT_EQ(frame.memory, memory);
      if (frame.concealed != 0) concealed_.push_back(frame.number);
      frames.at(frame.number) = copy_of(frame, clip_.format.layout);
    }
    EXPECT_EQ(status, NVC_END) << nvc_last_error();
    return frames;
  }

  std::vector<ShownFrame> decode_all(const std::vector<Packet>& packets, int memory = NVC_MEMORY_HOST) {
    const auto decoder = make_decoder(memory == NVC_MEMORY_CUDA ? "memory=cuda" : "memory=host");
    for (const Packet& packet : packets) {
      const nvc_packet view = view_of(packet);
      EXPECT_EQ(nvc_decoder_send(decoder.get(), &view), NVC_OK);
    }
    return drain(decoder.get(), memory);
  }

  [[nodiscard]] MemoryFile write_file(const std::vector<Packet>& packets, const char* options) const {
    MemoryFile file{.layout = clip_.format.layout};
    const nvc_io io = file.io();
    const auto writer = make(nvc_writer_destroy, nvc_writer_create, engine_.get(), &format_, options, &io);
    api::Exporter exporter;
    const nvc_metadata metadata = exporter.metadata(metadata_);
    EXPECT_EQ(nvc_writer_set_metadata(writer.get(), &metadata), NVC_OK);
    for (const Track& track : metadata_.tracks) {
      const nvc_track view = exporter.track(track);
      EXPECT_EQ(nvc_writer_add_track(writer.get(), &view), NVC_OK);
    }
    for (const TrackPacket& packet : audio_) {
      const nvc_track_packet view = exporter.packet(packet);
      EXPECT_EQ(nvc_writer_write_audio(writer.get(), &view), NVC_OK);
    }
    for (const Packet& packet : packets) {
      nvc_packet view = view_of(packet);
      view.hidden = hidden_packets_.contains(&packet - packets.data()) ? 1 : 0;
      EXPECT_EQ(nvc_writer_write(writer.get(), &view), NVC_OK);
    }
    EXPECT_EQ(nvc_writer_finish(writer.get(), 5), NVC_OK);
    return file;
  }

  Clip clip_;
  int forced_keyframe_ = -1;
  std::set<std::ptrdiff_t> hidden_packets_;
  Track track_{.properties = {{{"language", "fra"}, {"title", "title"}}, {"default"}},
               .codec = "opus",
               .time_base = {1, 25},
               .sample_rate = 48000,
               .channels = 2,
               .bits_per_sample = 16,
               .block_bytes = 3,
               .frame_samples = 960,
               .delay_samples = 312,
               .preroll_samples = 3840,
               .bit_rate = 64000,
               .channel_mask = 3,
               .setup = {1, 2, 3}};
  Metadata metadata_{.tracks = {track_}};
  std::vector<TrackPacket> audio_;
  nvc_format format_{.struct_size = sizeof format_};
  Handle<nvc_engine> engine_ = make(nvc_engine_destroy, nvc_engine_create, nullptr, 0, "threads=2");
  std::string losses_;
  std::vector<std::int64_t> concealed_;
};

}  // namespace nvc::test
