#include "codec/encoder/network_encoder.h"

#include <cmath>
#include <numeric>

#include "codec/encoder/bit_price.h"
#include "codec/encoder/global_motion.h"
#include "codec/encoder/skip_decision.h"
#include "kernels/search/padding.h"
#include "kernels/search/skip_costs.h"
#include "kernels/table.h"

namespace nvc {
namespace {

// A frame that pays for slices has no others beside it to hide its serial parts.
bool is_hurried(const CodedFrame& coded) { return coded.header.motion_slices > 1; }

}  // namespace

NetworkEncoder::NetworkEncoder(const Engine& engine, const FrameLayout& layout, bool halved, Queue& queue,
                               StageClock& clock)
    : engine_(engine),
      layout_(layout.halved(halved)),
      queue_(queue),
      clock_(clock),
      reconstructor_(engine, layout, halved, Direction::kEncode, queue, clock),
      cell_figures_(engine.device().allocate(sizeof(float) * reconstructor_.host_field().size())),
      host_cell_figures_(engine.device().allocate_host(cell_figures_.size())) {}

void NetworkEncoder::code(FrameJob& job, std::span<const std::uint8_t> unneeded,
                          const std::function<void()>& on_layers, const std::function<void()>& meanwhile) {
  CodedFrame& coded = job.coded;
  unneeded_ = unneeded;
  blocks_ = job.blocks;
  reconstructor_.start(coded, job.references);
  if (!coded.is_intra()) {
    std::function<bool(int, int)> is_needed;
    if (!unneeded.empty())
      is_needed = [&](int x, int y) { return unneeded[step_block_of(job.source[0].view, x, y)] == 0; };
    search_motion(job, reconstructor_.reference(0), reconstructor_.reference(1),
                  engine_.model().step(coded.header.qp_code), is_needed);
    reconstructor_.resolve_motion();
    // For the field's copy on the host.
    if (is_hurried(coded)) queue_.wait();
  }
  reconstruct_base(job);
  if (job.source.size() == 1) on_layers();

  clock_.enter("entropy coding");
  if (!blocks_.skips_all()) {
    // More lanes cost bytes, but each is shorter.
    symbols().start_coding(queue_, is_hurried(coded) ? 2 : 1);
    if (meanwhile && job.source.size() == 1) meanwhile();
  }
  if (!coded.is_intra() && !is_hurried(coded)) code_motion(job);
  clock_.enter("entropy coding");
  coded.symbols = symbols().finish(queue_);
  if (blocks_.is_needed()) coded.block_map = encode_block_map(blocks_);

  // Such a map has lost its offsets.
  if (blocks_.skips_all()) std::ranges::fill(blocks_.offsets, 0);
  for (int layer = 1; layer < std::ssize(job.source); ++layer) {
    // It holds halves at four times as many samples, so the step of the base layer's chroma would suit it.
    // Held-out photos prefer a little more.
    constexpr int kCoarserBy = 2 * kCodesPerQp;
    const auto finer_by =
        static_cast<int>(std::lround(2 * tpl_qp_codes(job.references.own->keyframe.gain(layer))));
    coded.details.at(layer - 1) = code_detail(
        job, layer, job.source[layer], coded.header.qp_code - finer_by + kCoarserBy, job.effort.detail_share);
  }
  if (job.source.size() > 1) on_layers();
  reconstructor_.finish();
}

void NetworkEncoder::code_soft_alpha(FrameJob& job, std::span<const std::uint8_t> unneeded,
                                     std::span<const MotionCell> field) {
  unneeded_ = unneeded;
  blocks_ = BlockMap(reconstructor_.width(), reconstructor_.height());
  if (!field.empty()) queue_.copy(reconstructor_.field(), field.data(), field.size_bytes());
  alpha_source_ = converter().split_alpha(job.original);
  reconstructor_.start_alpha(job.references, soft_alpha_);
  job.coded.soft_alpha = code_detail(job, 1, alpha_source_, job.coded.header.qp_code, 1);
  converter().join_alpha(soft_alpha_.layers[1], job.references.own->frame);
  queue_.wait();
  reconstructor_.finish();
}

void NetworkEncoder::code_motion_alone(FrameJob& job, float step,
                                       const std::function<bool(int, int)>& is_needed) {
  search_motion(job, job.references.l0->layers[0].view, job.references.l1->layers[0].view, step, is_needed);
  code_motion(job);
}

void NetworkEncoder::search_motion(const FrameJob& job, const PictureView& l0, const PictureView& l1,
                                   float step, const std::function<bool(int, int)>& is_needed) {
  clock_.enter("motion search");
  const std::span<MotionCell> host_field = reconstructor_.host_field();
  const bool two_references = job.coded.reference_count() == 2;
  derivation_ = {};
  if (job.effort.skips_all) {
    std::ranges::fill(host_field, still_cell(two_references));
  } else {
    find_motion(job, l0, l1, step);
    queue_.copy(host_field.data(), reconstructor_.field(), host_field.size_bytes());
    if (!is_needed) return;
    queue_.wait();
    const int columns = cell_grid(l0).width;
    for (int at = 0; at < std::ssize(host_field); ++at) {
      if (!is_needed(at % columns, at / columns)) host_field[at] = still_cell(two_references);
    }
  }
  queue_.copy(reconstructor_.field(), host_field.data(), host_field.size_bytes());
}

void NetworkEncoder::find_motion(const FrameJob& job, const PictureView& l0, const PictureView& l1,
                                 float step) {
  const FrameEffort& effort = job.effort;
  const PictureView& source = job.source[0].view;
  const bool two_references = job.coded.reference_count() == 2;
  // The networks' memory is idle during a search, but a lossless frame needs none.
  if (!search_)
    search_.emplace(engine_.device(), source.width, source.height, 1,
                    job.lossless ? Buffer() : reconstructor_.graphs().arena());
  search_->load(queue_, {.shared = {step, two_references ? 1 : 0}}, source, l0, l1);
  Buffer hints = job.search_start;
  if (effort.seeks_global_motion) {
    if (hints.size() == 0) {
      search_->find(queue_, MotionPlan::rough(), reconstructor_.field());
      if (own_hints_.size() == 0) own_hints_ = engine_.device().allocate(search_->result_bytes());
      hints = own_hints_;
      search_->save_result(queue_, hints.data<MotionCell>());
    }
    derivation_.global =
        estimate_global_motion(engine_.device(), queue_, search_->cells_of(hints.data<MotionCell>()), source,
                               l0, l1, two_references);
  }
  DerivedFields derived;
  if (job.coded.has_network) {
    derivation_.temporal = effort.projects_motion && MotionDeriver::has_temporal_field(job.references);
    derivation_.matches = effort.matches_references;
    derived = reconstructor_.derive_motion(job.coded, job.references, derivation_);
    clock_.enter("motion search");
  }
  search_->find(queue_, effort.motion, reconstructor_.field(), hints.data<MotionCell>(), derived);
  if (is_padded(layout_))
    engine_.device().kernels().analysis.extend_field(queue_,
                                                     {reconstructor_.field(), layout_.width, layout_.height});
}

void NetworkEncoder::code_motion(FrameJob& job) {
  clock_.enter("motion coding");
  job.coded.motion = encode_motion(reconstructor_.host_field(), job.coded.field_format(layout_),
                                   engine_.host_threads(), derivation_);
}

// Where nothing is needed the source becomes the prediction, which costs no bits.
PictureView NetworkEncoder::without_unneeded(const FrameJob& job, const Prediction& prediction,
                                             const Picture& source) {
  // A sudden end to the residual would cost more. Tuned on held-out clips.
  constexpr int kPaddingFade = 8;
  const bool predicts_padding = is_padded(layout_) && !job.coded.is_intra();
  if (unneeded_.empty() && !predicts_padding) return source.view;
  if (masked_source_.memory.size() == 0) {
    unneeded_flags_ = engine_.device().allocate(blocks_.skips.size());
    masked_source_ = Picture::allocate(engine_.device(), source.view.width, source.view.height);
  }
  const KernelTable& kernels = engine_.device().kernels();
  const PictureView& masked = masked_source_.view;
  queue_.copy(masked.samples, source.view.samples, masked_source_.memory.size());
  if (!unneeded_.empty()) {
    queue_.copy(unneeded_flags_.data(), unneeded_.data(), unneeded_.size());
    kernels.skip.predict(queue_, {prediction, unneeded_flags_.data<std::uint8_t>(), masked});
  }
  if (predicts_padding)
    kernels.analysis.blend_padding(
        queue_, {masked, prediction.l0, prediction.l1, layout_.width, layout_.height, kPaddingFade});
  return masked;
}

SymbolEncoder& NetworkEncoder::symbols() {
  return symbols_
             ? *symbols_
             : symbols_.emplace(engine_.device(), engine_.tables(), reconstructor_.graphs().pass_sizes());
}

void NetworkEncoder::fill_ports(const Prediction& prediction, const PictureView& source) {
  reconstructor_.make_features();
  engine_.device().kernels().picture.residual(
      queue_, {prediction, source, reconstructor_.port(kSourceResidualPort), reconstructor_.port(kFitPort)});
}

bool NetworkEncoder::refine(const FrameJob& job, const Prediction& prediction, const PictureView& source) {
  if (job.effort.refinement == 0 || blocks_.packed ||
      !job.refinement->backward.graphs().contains(job.coded.header.graph))
    return false;
  clock_.enter("latent refinement");
  if (!refiner_)
    refiner_.emplace(engine_, *job.refinement, queue_, reconstructor_.width(), reconstructor_.height());
  return refiner_->refine({job.coded.header.graph, reconstructor_.executor(), reconstructor_.conditions(),
                           prediction, source, job.effort.refinement});
}

void NetworkEncoder::run_network(bool is_refined) {
  reconstructor_.run_network(
      [&](const TensorView& parameters, const TensorView& latent, const PassMask& mask) {
        clock_.enter("latents");
        return is_refined ? symbols().quantise(queue_, parameters, refiner_->next_latent(), {})
                          : symbols().quantise(queue_, parameters, latent, mask);
      });
}

// Chooses the skip blocks, before the network runs or after it, and waits for the picture.
void NetworkEncoder::reconstruct_base(FrameJob& job) {
  const KernelTable& kernels = engine_.device().kernels();
  const FrameEffort& effort = job.effort;
  const Prediction& prediction = reconstructor_.predict(job.coded, 0, {}, blocks_);
  const PictureView source = without_unneeded(job, prediction, job.source[0]);
  if (effort.skips_all) {
    std::ranges::fill(blocks_.skips, 1);
  } else if (std::ranges::count(unneeded_, 1) * 2 > std::ssize(unneeded_)) {
    blocks_.skips.assign(unneeded_.begin(), unneeded_.end());
    blocks_.packed = true;
  } else if (effort.least_coded_energy > 0) {
    clock_.enter("features");
    kernels.analysis.coded_energy(queue_, {prediction, source, cell_figures_.data<float>()});
    choose_active_blocks(download_cell_figures(), source, effort.least_coded_energy, blocks_);
  }
  if (!blocks_.skips_all()) {
    fill_ports(prediction, source);
    run_network(refine(job, prediction, source));
  }
  // A GPU runs the network meanwhile.
  if (is_hurried(job.coded)) code_motion(job);
  clock_.enter("reconstruction");
  if (effort.seeks_skips && !blocks_.skips_any()) {
    kernels.analysis.coding_gain(queue_,
                                 {prediction, source, reconstructor_.picture(), cell_figures_.data<float>()});
    choose_skips(download_cell_figures(), source, blocks_);
  }
  reconstructor_.predict_skip_blocks();
  queue_.wait();
}

// Most blocks have no detail worth its bits, so the network sees only the others. It waits for the picture.
CodedDetail NetworkEncoder::code_detail(const FrameJob& job, int layer, const Picture& original, int qp_code,
                                        float share) {
  const KernelTable& kernels = engine_.device().kernels();
  CodedDetail detail{clamped(qp_code, 0, kQpCodes - 1), job.coded.header.graph};
  const Prediction& prediction = reconstructor_.predict(job.coded, layer, detail, blocks_);
  const PictureView source = without_unneeded(job, prediction, original);
  if (!job.effort.skips_all) {
    clock_.enter("features");
    kernels.analysis.coded_energy(queue_, {prediction, source, cell_figures_.data<float>()});
    choose_detail_blocks(download_cell_figures(), source, share, blocks_);
  }
  if (!blocks_.skips_all()) {
    fill_ports(prediction, source);
    run_network();
    reconstructor_.predict_skip_blocks();
    kernels.analysis.coding_gain(queue_,
                                 {prediction, source, reconstructor_.picture(), cell_figures_.data<float>()});
    const std::span<const float> gains = download_cell_figures();
    clock_.enter("entropy coding");
    symbols().start_coding(queue_);
    detail.symbols = symbols().finish(queue_);
    BlockMap own = blocks_;
    std::ranges::fill(own.offsets, 0);
    detail.block_map = encode_block_map(own);
    constexpr std::size_t kFramingBytes = 6;
    const auto bits =
        static_cast<float>(8 * (detail.symbols.payload.size() + detail.block_map.size() + kFramingBytes));
    if (std::accumulate(gains.begin(), gains.end(), 0.0F) > kErrorPerBit * bits) return detail;
    std::ranges::fill(blocks_.skips, 1);
    reconstructor_.predict(job.coded, layer, detail, blocks_);
  }
  reconstructor_.predict_skip_blocks();
  queue_.wait();
  return {};
}

std::span<const float> NetworkEncoder::download_cell_figures() {
  queue_.copy(host_cell_figures_.data(), cell_figures_.data(), cell_figures_.size());
  queue_.wait();
  return {host_cell_figures_.data<float>(), reconstructor_.host_field().size()};
}

}  // namespace nvc
