#include <fmt/core.h>

#include "codec/decoder/frame_coders.h"
#include "codec/decoder/reconstructor.h"
#include "codec/encoder/block_copy_search.h"
#include "codec/encoder/motion_search.h"
#include "codec/encoder/skip_decision.h"
#include "codec/syntax/motion_coding.h"
#include "entropy/symbol_encoder.h"
#include "kernels/table.h"

namespace nvc {
namespace {

class FrameEncoder final : public FrameCoder {
 public:
  FrameEncoder(const Engine& engine, const FrameLayout& layout, StageSeconds* profile)
      : engine_(engine),
        layout_(layout),
        queue_(engine.device().make_queue()),
        clock_(*queue_, profile),
        path_(engine, layout, Direction::kEncode, *queue_, clock_),
        symbols_(engine.device(), engine.tables(), path_.pass_sizes()),
        search_(engine.device(), path_.width(), path_.height()),
        cell_figures_(engine.device().allocate(sizeof(float) * path_.host_field().size())),
        host_cell_figures_(engine.device().allocate_host(cell_figures_.size())) {}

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
    const bool intra = job.kind() == FrameKind::kIntra;
    intra ? prepare_keyframe(job) : search_motion(job);
    start_picture(job);
    complete_picture(job);
    publish();

    path_.download(job);
    start_symbols(job);
    // A GPU codes the symbols meanwhile.
    if (!intra) code_motion(job);
    finish_symbols(job);
    path_.finish(job);
  }

  void prepare_keyframe(FrameJob& job) {
    clock_.enter("keyframe analysis");
    job.past = job.future = nullptr;
    job.coded = {job.coded.header};
    const Picture host = Picture::download(engine_.device(), *queue_, job.source.view);
    const float step = engine_.model().step(job.coded.header.qp_code);
    job.coded.colour = choose_keyframe_colour(host.view, step);
    if (!job.effort.seeks_copies) return;
    if (const std::optional<Repeats> repeats = find_repeats(host.view, step))
      code_base_layer(job, *repeats, host);
  }

  void code_base_layer(FrameJob& job, const Repeats& repeats, const Picture& host) {
    FrameJob base{.coded = {.header = {.qp_code = job.coded.header.qp_code},
                            .colour = std::exchange(job.coded.colour, {})},
                  .blocks = job.blocks,
                  .effort = job.effort,
                  .source = Picture::allocate(engine_.device(), path_.width(), path_.height()),
                  .own = std::make_shared<Reference>()};
    favour_repeated(repeats, host.view, base.coded.header.qp_code, base.blocks);
    flatten_repeats(repeats, host.view);
    queue_->copy(base.source.view.samples, host.view.samples, host.memory.size());
    start_picture(base);
    complete_picture(base);
    start_symbols(base);
    finish_symbols(base);
    job.coded.base_layer = write_packet(base.coded).bytes;
    job.past = job.future = base.own;
    std::ranges::copy(repeats.field, path_.host_field().begin());
    code_motion(job);
  }

  void search_motion(const FrameJob& job) {
    clock_.enter("motion search");
    search_.search(*queue_, job.effort.motion, job.source.view, job.past->picture.view,
                   job.future->picture.view, job.references() == 2,
                   engine_.model().step(job.coded.header.qp_code), path_.field(),
                   job.search_start.data<MotionCell>());
    queue_->copy(path_.host_field().data(), path_.field(), path_.host_field().size_bytes());
  }

  void start_picture(FrameJob& job) {
    const Prediction& prediction = path_.predict(job);
    std::ranges::fill(job.blocks.copies, 0);
    job.blocks.mosaic = false;
    if (job.effort.least_prospect > 0) copy_before_coding(prediction, job);
    if (!job.blocks.copies_all()) {
      path_.run_network(job,
                        [&](const TensorView& parameters, const TensorView& latent, const PassMask& mask) {
                          clock_.enter("latents");
                          return symbols_.quantise(*queue_, parameters, latent, mask);
                        });
    }
    path_.copy_blocks(job);
    if (!copies_after_coding(job)) return;
    engine_.device().kernels().copy.improvement(
        *queue_, {prediction, job.source.view, job.own->picture.view, cell_figures_.data<float>()});
    download_cell_figures();
  }

  static bool copies_after_coding(const FrameJob& job) {
    return job.effort.seeks_copies && !job.blocks.copies_any();
  }

  void download_cell_figures() {
    queue_->copy(host_cell_figures_.data(), cell_figures_.data(), cell_figures_.size());
  }

  [[nodiscard]] std::span<const float> cell_figures() const {
    return {host_cell_figures_.data<float>(), path_.host_field().size()};
  }

  void copy_before_coding(const Prediction& prediction, FrameJob& job) {
    clock_.enter("features");
    engine_.device().kernels().copy.prospect(*queue_,
                                             {prediction, job.source.view, cell_figures_.data<float>()});
    download_cell_figures();
    queue_->wait();
    choose_mosaic(cell_figures(), job.source.view, job.effort.least_prospect, job.blocks);
  }

  void complete_picture(FrameJob& job) {
    clock_.enter("reconstruction");
    queue_->wait();
    if (!copies_after_coding(job)) return;
    choose_copies(cell_figures(), job.source.view, job.blocks);
    path_.copy_blocks(job);
    queue_->wait();
  }

  void code_motion(FrameJob& job) {
    clock_.enter("motion coding");
    job.coded.motion = encode_motion(path_.host_field(), job.field_format(layout_), engine_.host_threads());
  }

  void start_symbols(const FrameJob& job) {
    clock_.enter("entropy coding");
    // A frame that pays for bands of motion is in a hurry.
    if (!job.blocks.copies_all()) symbols_.start_coding(*queue_, job.coded.header.motion_bands > 1 ? 2 : 1);
  }

  void finish_symbols(FrameJob& job) {
    clock_.enter("entropy coding");
    job.coded.symbols = symbols_.finish(*queue_);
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
  // For each cell: its prospect before the network runs, and its improvement afterwards.
  Buffer cell_figures_;
  Buffer host_cell_figures_;
};

}  // namespace

std::unique_ptr<FrameCoder> make_frame_encoder(const Engine& engine, const FrameLayout& layout,
                                               StageSeconds* profile) {
  return std::make_unique<FrameEncoder>(engine, layout, profile);
}

}  // namespace nvc
