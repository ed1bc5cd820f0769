#include "io/libav/flac_packer.h"

#include <utility>

namespace nvc::libav {
namespace {

constexpr int kMaxFlacBits = 24;
constexpr int kMaxFlacChannels = 8;
// A shorter jump in the times comes from their rounding.
constexpr double kGapSeconds = 0.01;
constexpr const char* kAction = "pack its audio as FLAC";

}  // namespace

std::unique_ptr<FlacPacker> FlacPacker::open(const std::string& name, const AVCodecParameters& pcm,
                                             Rational time_base) {
  const AVCodec* reader = avcodec_find_decoder(pcm.codec_id);
  const AVCodec* flac = avcodec_find_encoder(AV_CODEC_ID_FLAC);
  const int bits = av_get_exact_bits_per_sample(pcm.codec_id);
  if (reader == nullptr || flac == nullptr || !std::string_view(reader->name).starts_with("pcm_") ||
      bits == 0 || bits > kMaxFlacBits || pcm.ch_layout.nb_channels > kMaxFlacChannels)
    return nullptr;
  auto packer = std::make_unique<FlacPacker>();
  packer->name_ = name;
  packer->time_base_ = time_base;
  AVCodecContext& decoder = *(packer->decoder_ = own(avcodec_alloc_context3(reader)));
  if (avcodec_parameters_to_context(&decoder, &pcm) < 0 || avcodec_open2(&decoder, reader, nullptr) < 0)
    return nullptr;

  AVCodecContext& encoder = *(packer->encoder_ = own(avcodec_alloc_context3(flac)));
  encoder.sample_rate = pcm.sample_rate;
  encoder.sample_fmt = decoder.sample_fmt;
  encoder.bits_per_raw_sample = decoder.sample_fmt == AV_SAMPLE_FMT_S32 ? kMaxFlacBits : 16;
  encoder.time_base = {1, pcm.sample_rate};
  if (av_channel_layout_copy(&encoder.ch_layout, &pcm.ch_layout) < 0 ||
      avcodec_open2(&encoder, flac, nullptr) < 0)
    return nullptr;
  packer->sample_bytes_ = av_get_bytes_per_sample(encoder.sample_fmt) * encoder.ch_layout.nb_channels;
  return packer;
}

std::vector<Owned<AVPacket>> FlacPacker::pack(const AVPacket* pcm) {
  if (pcm != nullptr) add_samples(*pcm);
  while (held_samples() >= encoder_->frame_size) encode(encoder_->frame_size);
  if (pcm == nullptr && !held_.empty()) encode(held_samples());
  return std::exchange(ready_, {});
}

void FlacPacker::add_samples(const AVPacket& pcm) {
  const std::int64_t start = rescale_time(pcm.pts, time_base_, from_av(encoder_->time_base)) - held_samples();
  if (!time_ || static_cast<double>(start - *time_) > kGapSeconds * encoder_->sample_rate) time_ = start;
  // A packet of less than one sample holds nothing to keep.
  if (avcodec_send_packet(decoder_.get(), &pcm) < 0) return;
  for (const Owned<AVFrame> frame = own(av_frame_alloc());
       avcodec_receive_frame(decoder_.get(), frame.get()) >= 0;)
    held_.insert(held_.end(), frame->data[0], frame->data[0] + frame->nb_samples * sample_bytes_);
}

// The encoder holds no frame back.
void FlacPacker::encode(int samples) {
  const Owned<AVFrame> frame = own(av_frame_alloc());
  frame->format = encoder_->sample_fmt;
  frame->nb_samples = samples;
  frame->pts = time_.value_or(0);
  check(av_channel_layout_copy(&frame->ch_layout, &encoder_->ch_layout), name_, kAction);
  check(av_frame_get_buffer(frame.get(), 0), name_, kAction);
  const auto end = held_.begin() + samples * sample_bytes_;
  std::copy(held_.begin(), end, frame->data[0]);
  held_.erase(held_.begin(), end);
  time_ = frame->pts + samples;
  check(avcodec_send_frame(encoder_.get(), frame.get()), name_, kAction);
  check(avcodec_receive_packet(encoder_.get(), ready_.emplace_back(own(av_packet_alloc())).get()), name_,
        kAction);
}

}  // namespace nvc::libav
