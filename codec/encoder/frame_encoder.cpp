#include "codec/encoder/frame_encoder.h"

#include <bit>

#include "codec/decoder/picture_check.h"
#include "codec/encoder/keyframe_analysis.h"
#include "codec/encoder/skip_decision.h"
#include "kernels/search/skip_costs.h"
#include "kernels/table.h"

namespace nvc {
namespace {

// Raises the QP by enough to fit, unless the size falls unusually slowly. Past the highest, the frame is
// skipped.
void coarsen(FrameEncoder::Job& job, std::size_t packet_bytes) {
  int& qp_code = job.coded.header.qp_code;
  job.effort.skips_all = qp_code == kQpCodes - 1;
  const auto eighths = packet_bytes * 8 / (job.max_bytes + 1);
  const int raise = minimum(eighths < 10 ? 6 : 15 * (static_cast<int>(std::bit_width(eighths)) - 3),
                            kQpCodes - 1 - qp_code);
  qp_code += raise;
  job.raised_by += raise;
  if (qp_code < kQpCodes - 1) return;
  std::ranges::fill(job.blocks.offsets, 0);
  // The vectors of intra block copy do not shrink with the QP.
  if (job.coded.is_intra()) job.effort.seeks_skips = false;
}

}  // namespace

FrameEncoder::FrameEncoder(const Engine& engine, const FrameLayout& layout, StageSeconds* profile)
    : engine_(engine),
      layout_(layout),
      queue_(engine.device().make_queue()),
      clock_(*queue_, profile),
      reconstructor_(engine, layout, Direction::kEncode, *queue_, clock_),
      search_(engine.device(), reconstructor_.width(), reconstructor_.height()),
      cell_figures_(engine.device().allocate(sizeof(float) * reconstructor_.host_field().size())),
      host_cell_figures_(engine.device().allocate_host(cell_figures_.size())) {}

void FrameEncoder::code(Job& job, const std::function<void()>& publish) {
  if (job.max_bytes == SIZE_MAX) return code_once(job, publish);
  while (true) {
    code_once(job, [] {});
    const std::size_t packet_bytes = write_packet(job.coded).bytes.size();
    if (packet_bytes <= job.max_bytes || job.effort.skips_all) break;
    coarsen(job, packet_bytes);
  }
  publish();
}

void FrameEncoder::code_once(Job& job, const std::function<void()>& publish) {
  job.coded.is_intra() ? prepare_keyframe(job) : search_motion(job);
  reconstruct(job);
  publish();

  job.output = reconstructor_.download(job.place.timestamp, false);
  start_symbols(job);
  // A GPU codes the symbols meanwhile.
  if (!job.coded.is_intra()) code_motion(job);
  finish_symbols(job);
  clock_.enter("output");
  queue_->wait();
  job.coded.picture_check =
      static_cast<std::uint16_t>(picture_check(job.place.age, picture_hash(job.output)));
  clock_.stop();
}

void FrameEncoder::prepare_keyframe(Job& job) {
  clock_.enter("keyframe analysis");
  job.references.l0 = job.references.l1 = nullptr;
  job.coded = {job.coded.header};
  const Picture host = Picture::download(engine_.device(), *queue_, job.source.view);
  const float step = engine_.model().step(job.coded.header.qp_code);
  job.coded.keyframe = choose_keyframe_parameters(host.view, step);
  if (!job.effort.seeks_skips) return;
  if (const std::optional<BlockCopies> copies = find_block_copies(host.view, step))
    code_base_layer(job, *copies, host);
}

void FrameEncoder::code_base_layer(Job& job, const BlockCopies& copies, const Picture& host) {
  Layer base{.coded = {.header = {.qp_code = job.coded.header.qp_code, .graph = job.coded.header.graph},
                       .keyframe = std::exchange(job.coded.keyframe, {})},
             .blocks = job.blocks,
             .source = Picture::allocate(engine_.device(), host.view.width, host.view.height),
             .references = {.own = std::make_shared<ReferencePicture>()},
             .effort = job.effort};
  favour_copy_sources(copies, host.view, base.coded.header.qp_code, base.blocks);
  flatten_copied_cells(copies, host.view);
  queue_->copy(base.source.view.samples, host.view.samples, host.memory.size());
  reconstruct(base);
  start_symbols(base);
  finish_symbols(base);
  job.coded.base_layer = write_base_layer(std::move(base.coded));
  job.references.l0 = job.references.l1 = base.references.own;
  std::ranges::copy(copies.field, reconstructor_.host_field().begin());
  code_motion(job);
}

void FrameEncoder::search_motion(const Job& job) {
  clock_.enter("motion search");
  const std::span<MotionCell> host_field = reconstructor_.host_field();
  if (job.effort.skips_all) {
    std::ranges::fill(host_field, still_cell(job.coded.reference_count() == 2));
    return queue_->copy(reconstructor_.field(), host_field.data(), host_field.size_bytes());
  }
  search_.search(*queue_, job.effort.motion, job.source.view, job.references.l0->picture.view,
                 job.references.l1->picture.view, job.coded.reference_count() == 2,
                 engine_.model().step(job.coded.header.qp_code), reconstructor_.field(),
                 job.search_start.data<MotionCell>());
  queue_->copy(host_field.data(), reconstructor_.field(), host_field.size_bytes());
}

// Chooses the skip blocks, before the network runs or after it, and waits for the picture.
void FrameEncoder::reconstruct(Layer& layer) {
  const KernelTable& kernels = engine_.device().kernels();
  const PictureView& source = layer.source.view;
  BlockMap& blocks = layer.blocks;
  const Prediction& prediction = reconstructor_.predict(layer.coded, blocks, layer.references);
  SymbolEncoder& symbols = symbols_
                               .try_emplace(layer.coded.header.graph, engine_.device(), engine_.tables(),
                                            reconstructor_.pass_sizes())
                               .first->second;
  std::ranges::fill(blocks.skips, layer.effort.skips_all ? 1 : 0);
  blocks.packed = false;
  if (layer.effort.least_coded_energy > 0 && !layer.effort.skips_all) {
    clock_.enter("features");
    kernels.analysis.coded_energy(*queue_, {prediction, source, cell_figures_.data<float>()});
    choose_active_blocks(download_cell_figures(), source, layer.effort.least_coded_energy, blocks);
  }
  if (!blocks.skips_all()) {
    reconstructor_.make_features();
    kernels.picture.residual(*queue_, {prediction, source, reconstructor_.port(kSourceResidualPort),
                                       reconstructor_.port(kFitPort)});
    reconstructor_.run_network(
        [&](const TensorView& parameters, const TensorView& latent, const PassMask& mask) {
          clock_.enter("latents");
          return symbols.quantise(*queue_, parameters, latent, mask);
        });
  }
  clock_.enter("reconstruction");
  if (layer.effort.seeks_skips && !blocks.skips_any()) {
    kernels.analysis.coding_gain(
        *queue_, {prediction, source, layer.references.own->picture.view, cell_figures_.data<float>()});
    choose_skips(download_cell_figures(), source, blocks);
  }
  reconstructor_.predict_skip_blocks();
  queue_->wait();
}

std::span<const float> FrameEncoder::download_cell_figures() {
  queue_->copy(host_cell_figures_.data(), cell_figures_.data(), cell_figures_.size());
  queue_->wait();
  return {host_cell_figures_.data<float>(), reconstructor_.host_field().size()};
}

void FrameEncoder::code_motion(Layer& layer) {
  clock_.enter("motion coding");
  layer.coded.motion =
      encode_motion(reconstructor_.host_field(), layer.coded.field_format(layout_), engine_.host_threads());
}

void FrameEncoder::start_symbols(const Layer& layer) {
  clock_.enter("entropy coding");
  // A frame that pays for slices is in a hurry, so it gets twice the lanes too.
  if (!layer.blocks.skips_all())
    symbols_.at(layer.coded.header.graph).start_coding(*queue_, layer.coded.header.motion_slices > 1 ? 2 : 1);
}

void FrameEncoder::finish_symbols(Layer& layer) {
  clock_.enter("entropy coding");
  layer.coded.symbols = symbols_.at(layer.coded.header.graph).finish(*queue_);
  layer.coded.block_map.reset();
  if (layer.blocks.is_needed()) layer.coded.block_map = encode_block_map(layer.blocks);
}

}  // namespace nvc
