#include "codec/frame_coders.h"
#include "codec/motion_coding.h"
#include "codec/motion_search.h"
#include "codec/reconstructor.h"
#include "entropy/symbol_encoder.h"
#include "kernels/kernel_table.h"

namespace nvc {
namespace {

class FrameEncoder final : public FrameCoder {
 public:
  FrameEncoder(const Engine& engine, const FrameLayout& layout, StageSeconds* profile)
      : engine_(engine),
        queue_(engine.device().make_queue()),
        clock_(*queue_, profile),
        path_(engine, layout, Direction::kEncode, *queue_, clock_),
        symbols_(engine.device(), engine.tables(), path_.pass_sizes()),
        search_(engine.device(), path_.width(), path_.height()),
        source_(Picture::allocate(engine.device(), path_.width(), path_.height())),
        host_field_(engine.device().allocate_host(path_.field_bytes())) {}

  // After an error, work that uses the members' memory may still be queued.
  ~FrameEncoder() override { queue_.reset(); }

  void code(FrameJob& job, const std::function<void()>& publish) override {
    const PictureKernels& kernels = engine_.device().kernels().picture;
    const bool intra = job.kind() == FrameKind::kIntra;
    clock_.enter("input");
    queue_->copy(path_.staging().samples, job.source.data(), job.source.layout.bytes());
    kernels.import_frame(*queue_, path_.staging(), source_.view);
    if (!intra) search_motion(job);

    const Prediction& prediction = path_.predict(job);
    kernels.residual(*queue_,
                     {prediction, source_.view, path_.port(kSourceResidualPort), path_.port(kFitPort)});
    path_.reconstruct(job, [&](const TensorView& parameters, const TensorView& latent, const PassMask& mask) {
      clock_.enter("latents");
      return symbols_.quantise(*queue_, parameters, latent, mask);
    });
    queue_->wait();
    publish();

    path_.download(job);
    if (!intra) code_motion(job);
    clock_.enter("entropy coding");
    job.coded.symbols = symbols_.finish(*queue_);
    path_.finish(job);
  }

 private:
  void search_motion(const FrameJob& job) {
    clock_.enter("motion search");
    search_.search(*queue_, source_.view, job.past->picture.view, job.future->picture.view,
                   job.kind() == FrameKind::kBidirectional, engine_.model().step(job.coded.header.qp_code),
                   path_.field());
    queue_->copy(host_field_.data(), path_.field(), host_field_.size());
  }

  void code_motion(FrameJob& job) {
    clock_.enter("motion coding");
    job.coded.motion = encode_motion(
        {host_field_.data<MotionCell>(), host_field_.size() / sizeof(MotionCell)}, path_.width() / kCellSize,
        path_.height() / kCellSize, job.kind() == FrameKind::kBidirectional);
  }

  const Engine& engine_;
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  Reconstructor path_;
  SymbolEncoder symbols_;
  MotionSearch search_;
  Picture source_;
  Buffer host_field_;
};

}  // namespace

std::unique_ptr<FrameCoder> make_frame_encoder(const Engine& engine, const FrameLayout& layout,
                                               StageSeconds* profile) {
  return std::make_unique<FrameEncoder>(engine, layout, profile);
}

}  // namespace nvc
