#include <fmt/core.h>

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
  FrameEncoder(const Engine& engine, const FrameLayout& layout, const MotionPlan& plan, StageSeconds* profile)
      : engine_(engine),
        queue_(engine.device().make_queue()),
        clock_(*queue_, profile),
        path_(engine, layout, Direction::kEncode, *queue_, clock_),
        symbols_(engine.device(), engine.tables(), path_.pass_sizes()),
        search_(engine.device(), path_.width(), path_.height(), plan),
        host_field_(engine.device().allocate_host(path_.field_bytes())) {}

  // After an error, work that uses the members' memory may still be queued.
  ~FrameEncoder() override { queue_.reset(); }

  void code(FrameJob& job, const std::function<void()>& publish) override {
    if (job.max_bytes == SIZE_MAX) return code_once(job, publish);
    while (true) {
      code_once(job, [] {});
      // The picture check comes later.
      const std::size_t packet_bytes = write_packet(job.coded).bytes.size() + sizeof(std::uint16_t);
      if (packet_bytes <= job.max_bytes) break;
      raise_qp(job, packet_bytes);
    }
    publish();
  }

 private:
  // By enough to fit, unless the size falls unusually slowly.
  static void raise_qp(FrameJob& job, std::size_t packet_bytes) {
    int& qp_code = job.coded.header.qp_code;
    if (qp_code == kQpCodes - 1) {
      throw Error(
          ErrorKind::kFailed,
          fmt::format(
              "frame {} does not fit the buffer at any quality; raise the maximum rate or the buffer size",
              job.place.index));
    }
    const auto excess = static_cast<unsigned>(packet_bytes * 8 / (job.max_bytes + 1));
    const int raise =
        minimum<int>(excess < 10 ? 6 : 15 * (std::bit_width(excess) - 3), kQpCodes - 1 - qp_code);
    qp_code += raise;
    job.raised_by += raise;
    if (qp_code == kQpCodes - 1) job.coded.qp_map.reset();
  }

  void code_once(FrameJob& job, const std::function<void()>& publish) {
    const bool intra = job.kind() == FrameKind::kIntra;
    if (!intra) search_motion(job);

    const Prediction& prediction = path_.predict(job);
    engine_.device().kernels().picture.residual(
        *queue_, {prediction, job.source.view, path_.port(kSourceResidualPort), path_.port(kFitPort)});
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

  void search_motion(const FrameJob& job) {
    clock_.enter("motion search");
    search_.search(*queue_, job.source.view, job.past->picture.view, job.future->picture.view,
                   job.references() == 2, engine_.model().step(job.coded.header.qp_code), path_.field(),
                   job.search_start.data<MotionCell>());
    queue_->copy(host_field_.data(), path_.field(), host_field_.size());
  }

  void code_motion(FrameJob& job) {
    clock_.enter("motion coding");
    const std::span field(host_field_.data<MotionCell>(), host_field_.size() / sizeof(MotionCell));
    job.coded.motion =
        encode_motion(field, path_.width() / kCellSize, path_.height() / kCellSize, job.references() == 2);
  }

  const Engine& engine_;
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  Reconstructor path_;
  SymbolEncoder symbols_;
  MotionSearch search_;
  Buffer host_field_;
};

}  // namespace

std::unique_ptr<FrameCoder> make_frame_encoder(const Engine& engine, const FrameLayout& layout,
                                               const MotionPlan& plan, StageSeconds* profile) {
  return std::make_unique<FrameEncoder>(engine, layout, plan, profile);
}

}  // namespace nvc
