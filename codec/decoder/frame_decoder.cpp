#include "codec/decoder/frame_decoder.h"

#include "codec/decoder/exact_pictures.h"
#include "codec/decoder/picture_check.h"

namespace nvc {

FrameDecoder::FrameDecoder(const Engine& engine, const FrameLayout& layout, bool halved,
                           const DecoderOptions& options)
    : engine_(engine),
      layout_(layout.halved(halved)),
      keep_on_device_(options.keep_on_device),
      queue_(engine.device().make_queue()),
      clock_(*queue_, options.profile),
      reconstructor_(engine, layout, halved, Direction::kDecode, *queue_, clock_) {}

void FrameDecoder::parse_motion(const Engine& engine, const FrameLayout& coded_layout, Job& job) {
  if (job.coded.is_intra() || !job.coded.has_motion() || job.parsed_motion.size() > 0) return;
  const FieldFormat format = job.coded.field_format(coded_layout);
  const std::size_t cells = row_offset(format.rows, format.columns);
  Buffer field = engine.device().allocate_host(cells * sizeof(MotionCell));
  job.derivation =
      decode_motion(job.coded.motion, format, {field.data<MotionCell>(), cells}, engine.host_threads());
  job.parsed_motion = std::move(field);
}

void FrameDecoder::code(Job& job, const std::function<void()>& publish) {
  const CodedFrame& coded = job.coded;
  if (coded.exact[kAlpha].has_value() != layout_.alpha ||
      (coded.is_intra() && coded.header.layout_code != layout_code_of(layout_)))
    throw Error(ErrorKind::kDamaged, "its pixel format is not the stream's");
  if (job.place.halved && (!layout_.can_be_halved() || coded.exact[kColour]))
    throw Error(ErrorKind::kDamaged, "it has layers that cannot be at half size");
  clock_.enter("motion coding");
  parse_motion(engine_, layout_, job);
  coded.has_network ? run_networks(job) : job.references.start(coded);
  if (coded.exact[kColour] || coded.exact[kAlpha]) {
    decode_exact_layers(job);
    publish();
    job.output = reconstructor_.converter().duplicate(job.references.own->frame, keep_on_device_);
  } else {
    publish();
    clock_.enter("output");
    job.output = reconstructor_.converter().join(job.references.own->layers, keep_on_device_);
  }
  queue_->wait();
  job.output.timestamp = job.place.timestamp;
  job.output_hash = picture_hash(job.output);
  reconstructor_.finish();
  hidden_layer_.reset();
  clock_.stop();
}

void FrameDecoder::run_networks(Job& job) {
  References references = job.references;
  if (job.coded.has_hidden_layer()) {
    references.l0 = references.l1 = hidden_layer_ = std::make_shared<ReferencePicture>();
    decode_layers(parse_hidden_layer(job.coded), {.own = hidden_layer_});
    clock_.enter("motion coding");
    decode_motion(job.coded.motion, job.coded.field_format(layout_), reconstructor_.host_field(),
                  engine_.host_threads());
  } else if (!job.coded.is_intra()) {
    queue_->copy(reconstructor_.field(), job.parsed_motion.data(), job.parsed_motion.size());
  }
  decode_layers(job.coded, references, job.derivation);
}

void FrameDecoder::decode_exact_layers(Job& job) {
  clock_.enter("exact layers");
  const CodedFrame& coded = job.coded;
  if (const Buffer& resolved = job.references.own->field; resolved.size() > 0) {
    queue_->copy(job.parsed_motion.data(), resolved.data(), resolved.size());
    queue_->wait();
  }
  const std::span field(job.parsed_motion.data<const MotionCell>(),
                        job.parsed_motion.size() / sizeof(MotionCell));
  const ExactFrames frames(reconstructor_.converter(), job.references);
  for (const PlaneGroup group : {kColour, kAlpha}) {
    const auto& bytes = coded.exact.at(group);
    if (!bytes) continue;
    const ExactPictures pictures = frames.pictures(group, field);
    if (group == kAlpha && coded.soft_alpha) decode_soft_alpha(job);
    clock_.enter("exact layers");
    decode_exact_layer(*bytes, group == kColour ? coded.has_network : coded.soft_alpha.has_value(), pictures,
                       job.references.own->exact.at(group), slice_threads(engine_, *queue_));
  }
  if (coded.exact[kColour]) job.references.own->layers.clear();
}

void FrameDecoder::decode_soft_alpha(Job& job) {
  const CodedDetail detail = job.coded.soft_alpha.value_or(CodedDetail());
  if (!job.coded.is_intra())
    queue_->copy(reconstructor_.field(), job.parsed_motion.data(), job.parsed_motion.size());
  reconstructor_.start_alpha(job.references, soft_alpha_);
  blocks_ = decode_block_map(detail.block_map, reconstructor_.width(), reconstructor_.height());
  decode_layer(job.coded, 1, detail);
  reconstructor_.converter().join_alpha(soft_alpha_.layers[1], job.references.own->frame);
  queue_->wait();
}

void FrameDecoder::decode_layers(const CodedFrame& coded, const References& references,
                                 const Derivation& derivation) {
  const int width = reconstructor_.width();
  const int height = reconstructor_.height();
  reconstructor_.start(coded, references);
  if (!coded.is_intra()) {
    reconstructor_.derive_motion(coded, references, derivation);
    reconstructor_.resolve_motion();
  }
  blocks_ = coded.block_map ? decode_block_map(*coded.block_map, width, height) : BlockMap(width, height);
  decode_layer(coded, 0, {});
  for (int layer = 1; layer < reconstructor_.converter().layer_count(); ++layer) {
    const CodedDetail& detail = coded.details.at(layer - 1);
    const BlockMap own = decode_block_map(detail.block_map, width, height);
    blocks_.skips = own.skips;
    blocks_.packed = own.packed;
    decode_layer(coded, layer, detail);
  }
}

// Waits for the picture.
void FrameDecoder::decode_layer(const CodedFrame& coded, int layer, const CodedDetail& detail) {
  const CodedSymbols& coded_symbols = layer == 0 ? coded.symbols : detail.symbols;
  reconstructor_.predict(coded, layer, detail, blocks_);
  if (blocks_.skips_all()) {
    if (coded_symbols != CodedSymbols())
      throw Error(ErrorKind::kDamaged, "it has symbols, but skips every block");
    reconstructor_.predict_skip_blocks();
    return queue_->wait();
  }
  clock_.enter("entropy coding");
  SymbolDecoder& symbols =
      symbols_ ? *symbols_
               : symbols_.emplace(engine_.device(), engine_.tables(), reconstructor_.graphs().pass_sizes());
  symbols.begin(*queue_, coded_symbols);
  reconstructor_.make_features();
  reconstructor_.run_network(
      [&](const TensorView& parameters, const TensorView& /*latent*/, const PassMask& /*mask*/) {
        clock_.enter("entropy coding");
        return symbols.decode(*queue_, parameters);
      });
  reconstructor_.predict_skip_blocks();
  symbols.finish(*queue_);
}

}  // namespace nvc
