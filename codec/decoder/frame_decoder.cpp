#include "codec/decoder/frame_decoder.h"

#include "codec/decoder/picture_check.h"

namespace nvc {

FrameDecoder::FrameDecoder(const Engine& engine, const FrameLayout& layout, const DecoderOptions& options)
    : engine_(engine),
      layout_(layout),
      keep_on_device_(options.keep_on_device),
      queue_(engine.device().make_queue()),
      clock_(*queue_, options.profile),
      reconstructor_(engine, layout, Direction::kDecode, *queue_, clock_) {}

void FrameDecoder::parse_motion(const Engine& engine, const FrameLayout& layout, Job& job) {
  if (job.coded.is_intra() || job.parsed_motion.size() > 0) return;
  const FieldFormat format = job.coded.field_format(layout);
  const std::size_t cells = row_offset(format.rows, format.columns);
  Buffer field = engine.device().allocate_host(cells * sizeof(MotionCell));
  decode_motion(job.coded.motion, format, {field.data<MotionCell>(), cells}, engine.host_threads());
  job.parsed_motion = std::move(field);
}

void FrameDecoder::code(Job& job, const std::function<void()>& publish) {
  References references = job.references;
  if (job.coded.has_base_layer()) {
    references.l0 = references.l1 = base_layer_ = std::make_shared<ReferencePicture>();
    decode_layer(parse_base_layer(job.coded), {.own = base_layer_});
    clock_.enter("motion coding");
    decode_motion(job.coded.motion, job.coded.field_format(layout_), reconstructor_.host_field(),
                  engine_.host_threads());
  } else if (!job.coded.is_intra()) {
    clock_.enter("motion coding");
    parse_motion(engine_, layout_, job);
    queue_->copy(reconstructor_.field(), job.parsed_motion.data(), job.parsed_motion.size());
  }
  decode_layer(job.coded, references);
  publish();
  job.output = reconstructor_.download(job.place.timestamp, keep_on_device_);
  queue_->wait();
  job.output_hash = picture_hash(job.output);
  base_layer_.reset();
  clock_.stop();
}

// Waits for the picture.
void FrameDecoder::decode_layer(const CodedFrame& coded, const References& references) {
  blocks_ = coded.block_map
                ? decode_block_map(*coded.block_map, reconstructor_.width(), reconstructor_.height())
                : BlockMap(reconstructor_.width(), reconstructor_.height());
  reconstructor_.predict(coded, blocks_, references);
  if (blocks_.skips_all()) {
    if (coded.symbols != CodedSymbols())
      throw Error(ErrorKind::kDamaged, "it has symbols, but skips every block");
    reconstructor_.predict_skip_blocks();
    return queue_->wait();
  }
  clock_.enter("entropy coding");
  SymbolDecoder& symbols =
      symbols_
          .try_emplace(coded.header.graph, engine_.device(), engine_.tables(), reconstructor_.pass_sizes())
          .first->second;
  symbols.begin(*queue_, coded.symbols);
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
