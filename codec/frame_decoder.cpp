#include "codec/frame_coders.h"
#include "codec/motion_coding.h"
#include "codec/reconstructor.h"
#include "entropy/symbol_decoder.h"

namespace nvc {
namespace {

class FrameDecoder final : public FrameCoder {
 public:
  FrameDecoder(const Engine& engine, const FrameLayout& layout, StageSeconds* profile)
      : queue_(engine.device().make_queue()),
        clock_(*queue_, profile),
        path_(engine, layout, Direction::kDecode, *queue_, clock_),
        symbols_(engine.device(), engine.tables(), path_.pass_sizes()),
        host_field_(engine.device().allocate_host(path_.field_bytes())) {}

  // After an error, work that uses the members' memory may still be queued.
  ~FrameDecoder() override { queue_.reset(); }

  void code(FrameJob& job, const std::function<void()>& publish) override {
    if (job.kind() != FrameKind::kIntra) read_motion(job);
    clock_.enter("entropy coding");
    symbols_.begin(*queue_, job.coded.symbols);
    path_.predict(job);
    path_.reconstruct(
        job, [&](const TensorView& parameters, const TensorView& /*latent*/, const PassMask& /*mask*/) {
          clock_.enter("entropy coding");
          return symbols_.decode(*queue_, parameters);
        });
    symbols_.finish(*queue_);
    publish();
    path_.download(job);
    path_.finish(job);
  }

 private:
  void read_motion(const FrameJob& job) {
    clock_.enter("motion coding");
    const std::span field(host_field_.data<MotionCell>(), host_field_.size() / sizeof(MotionCell));
    decode_motion(job.coded.motion, path_.width() / kCellSize, path_.height() / kCellSize,
                  job.references() == 2, field);
    queue_->copy(path_.field(), host_field_.data(), host_field_.size());
  }

  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  Reconstructor path_;
  SymbolDecoder symbols_;
  Buffer host_field_;
};

}  // namespace

std::unique_ptr<FrameCoder> make_frame_decoder(const Engine& engine, const FrameLayout& layout,
                                               StageSeconds* profile) {
  return std::make_unique<FrameDecoder>(engine, layout, profile);
}

}  // namespace nvc
