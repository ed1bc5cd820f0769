#include <fmt/core.h>

#include "codec/copy_choice.h"
#include "codec/frame_coders.h"
#include "codec/motion_coding.h"
#include "codec/motion_search.h"
#include "codec/reconstructor.h"
#include "codec/repeat_search.h"
#include "entropy/symbol_encoder.h"
#include "kernels/kernel_table.h"

namespace nvc {
namespace {

class FrameEncoder final : public FrameCoder {
 public:
  FrameEncoder(const Engine& engine, const FrameLayout& layout, const FrameEffort& effort,
               StageSeconds* profile)
      : engine_(engine),
        layout_(layout),
        queue_(engine.device().make_queue()),
        clock_(*queue_, profile),
        path_(engine, layout, Direction::kEncode, *queue_, clock_),
        symbols_(engine.device(), engine.tables(), path_.pass_sizes()),
        search_(engine.device(), path_.width(), path_.height(), effort.motion),
        seeks_copies_(effort.seeks_copies),
        improvements_(engine.device().allocate(sizeof(float) * path_.host_field().size())),
        host_improvements_(engine.device().allocate_host(improvements_.size())) {}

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
    if (qp_code == kQpCodes - 1) std::ranges::fill(job.blocks.offsets, 0);
  }

  void code_once(FrameJob& job, const std::function<void()>& publish) {
    if (job.kind() == FrameKind::kIntra) {
      prepare_keyframe(job);
      start_picture(job);
    } else {
      search_motion(job);
      start_picture(job);
      // A GPU runs the network meanwhile.
      clock_.enter("motion coding");
      queue_->wait_for_mark();
      code_motion(job);
    }
    complete_picture(job);
    publish();

    path_.download(job);
    code_symbols(job);
    path_.finish(job);
  }

  void prepare_keyframe(FrameJob& job) {
    clock_.enter("keyframe analysis");
    job.past = job.future = nullptr;
    job.coded = {job.coded.header};
    const Picture host = Picture::download(engine_.device(), *queue_, job.source.view);
    const float step = engine_.model().step(job.coded.header.qp_code);
    job.coded.colour = choose_keyframe_colour(host.view, step);
    if (!seeks_copies_) return;
    if (const std::optional<Repeats> repeats = find_repeats(host.view, step))
      code_base_layer(job, *repeats, host);
  }

  void code_base_layer(FrameJob& job, const Repeats& repeats, const Picture& host) {
    FrameJob base{.coded = {.header = {.qp_code = job.coded.header.qp_code},
                            .colour = std::exchange(job.coded.colour, {})},
                  .blocks = job.blocks,
                  .source = Picture::allocate(engine_.device(), path_.width(), path_.height()),
                  .own = std::make_shared<Reference>()};
    favour_repeated(repeats, host.view, base.coded.header.qp_code, base.blocks);
    flatten_repeats(repeats, host.view);
    queue_->copy(base.source.view.samples, host.view.samples, host.memory.size());
    start_picture(base);
    complete_picture(base);
    code_symbols(base);
    job.coded.base_layer = write_packet(base.coded).bytes;
    job.past = job.future = base.own;
    std::ranges::copy(repeats.field, path_.host_field().begin());
    code_motion(job);
  }

  void search_motion(const FrameJob& job) {
    clock_.enter("motion search");
    search_.search(*queue_, job.source.view, job.past->picture.view, job.future->picture.view,
                   job.references() == 2, engine_.model().step(job.coded.header.qp_code), path_.field(),
                   job.search_start.data<MotionCell>());
    queue_->copy(path_.host_field().data(), path_.field(), path_.host_field().size_bytes());
    queue_->mark();
  }

  void start_picture(FrameJob& job) {
    const KernelTable& kernels = engine_.device().kernels();
    const Prediction& prediction = path_.predict(job);
    clock_.enter("features");
    kernels.picture.residual(
        *queue_, {prediction, job.source.view, path_.port(kSourceResidualPort), path_.port(kFitPort)});
    path_.run_network(job, [&](const TensorView& parameters, const TensorView& latent, const PassMask& mask) {
      clock_.enter("latents");
      return symbols_.quantise(*queue_, parameters, latent, mask);
    });
    if (seeks_copies_) {
      kernels.copy.improvement(
          *queue_, {prediction, job.source.view, job.own->picture.view, improvements_.data<float>()});
      queue_->copy(host_improvements_.data(), improvements_.data(), improvements_.size());
    }
  }

  void complete_picture(FrameJob& job) {
    clock_.enter("reconstruction");
    if (seeks_copies_) {
      queue_->wait();
      std::ranges::fill(job.blocks.copies, 0);
      choose_copies({host_improvements_.data<float>(), path_.host_field().size()}, job.source.view,
                    job.blocks);
      path_.copy_blocks(job);
    }
    queue_->wait();
  }

  void code_motion(FrameJob& job) {
    job.coded.motion =
        encode_motion(path_.host_field(), job.field_format(layout_), engine_.device().concurrency());
  }

  void code_symbols(FrameJob& job) {
    clock_.enter("entropy coding");
    job.coded.symbols = symbols_.finish(*queue_);
    if (job.blocks.copies_all()) job.coded.symbols = {};
    job.coded.block_map.reset();
    if (job.blocks.is_needed()) job.coded.block_map = encode_block_map(job.blocks);
  }

  const Engine& engine_;
  FrameLayout layout_;
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  Reconstructor path_;
  SymbolEncoder symbols_;
  MotionSearch search_;
  bool seeks_copies_;
  Buffer improvements_;
  Buffer host_improvements_;
};

}  // namespace

std::unique_ptr<FrameCoder> make_frame_encoder(const Engine& engine, const FrameLayout& layout,
                                               const FrameEffort& effort, StageSeconds* profile) {
  return std::make_unique<FrameEncoder>(engine, layout, effort, profile);
}

}  // namespace nvc
