#include "codec/decoder/frame_coders.h"
#include "codec/decoder/reconstructor.h"
#include "codec/syntax/motion_coding.h"
#include "entropy/symbol_decoder.h"

namespace nvc {
namespace {

class FrameDecoder final : public FrameCoder {
 public:
  FrameDecoder(const Engine& engine, const FrameLayout& layout, StageSeconds* profile)
      : engine_(engine),
        layout_(layout),
        queue_(engine.device().make_queue()),
        clock_(*queue_, profile),
        path_(engine, layout, Direction::kDecode, *queue_, clock_),
        symbols_(engine.device(), engine.tables(), path_.pass_sizes()) {}

  // After an error, work that uses the members' memory may still be queued.
  ~FrameDecoder() override { queue_.reset(); }

  void code(FrameJob& job, const std::function<void()>& publish) override {
    if (job.repeats_base()) {
      FrameJob base{.coded = parse_base_layer(job.coded), .own = std::make_shared<Reference>()};
      job.past = job.future = base.own;
      decode_layer(base);
    }
    decode_layer(job);
    publish();
    path_.download(job);
    path_.finish(job);
  }

 private:
  void decode_layer(FrameJob& job) {
    const CodedFrame& coded = job.coded;
    job.blocks = coded.block_map ? decode_block_map(*coded.block_map, path_.width(), path_.height())
                                 : BlockMap(path_.width(), path_.height());
    if (job.references() > 0) read_motion(job);
    path_.predict(job);
    if (job.blocks.copies_all()) {
      if (coded.symbols != CodedSymbols())
        throw Error(ErrorKind::kDamaged, "it has symbols, but copies every block");
      path_.copy_blocks(job);
      return queue_->wait();
    }
    clock_.enter("entropy coding");
    symbols_.begin(*queue_, coded.symbols);
    path_.run_network(
        job, [&](const TensorView& parameters, const TensorView& /*latent*/, const PassMask& /*mask*/) {
          clock_.enter("entropy coding");
          return symbols_.decode(*queue_, parameters);
        });
    path_.copy_blocks(job);
    symbols_.finish(*queue_);
  }

  void read_motion(FrameJob& job) {
    clock_.enter("motion coding");
    if (job.repeats_base())
      return decode_motion(job.coded.motion, job.field_format(layout_), path_.host_field(),
                           engine_.host_threads());
    parse_motion(engine_, layout_, job);
    queue_->copy(path_.field(), job.parsed_motion.data(), job.parsed_motion.size());
  }

  const Engine& engine_;
  FrameLayout layout_;
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  Reconstructor path_;
  SymbolDecoder symbols_;
};

}  // namespace

void parse_motion(const Engine& engine, const FrameLayout& layout, FrameJob& job) {
  if (job.kind() == FrameKind::kIntra || job.parsed_motion.size() > 0) return;
  const FieldFormat format = job.field_format(layout);
  const std::size_t cells = row_offset(format.rows, format.columns);
  Buffer field = engine.device().allocate_host(cells * sizeof(MotionCell));
  decode_motion(job.coded.motion, format, {field.data<MotionCell>(), cells}, engine.host_threads());
  job.parsed_motion = std::move(field);
}

std::unique_ptr<FrameCoder> make_frame_decoder(const Engine& engine, const FrameLayout& layout,
                                               StageSeconds* profile) {
  return std::make_unique<FrameDecoder>(engine, layout, profile);
}

}  // namespace nvc
