#include "codec/encoder/frame_encoder.h"

#include <bit>

#include "codec/decoder/picture_check.h"
#include "codec/encoder/keyframe_analysis.h"

namespace nvc {
namespace {

// Raises the QP by enough to fit, unless the size falls unusually slowly. Past the highest, the frame's
// colour is skipped.
void coarsen(FrameJob& job, std::size_t packet_bytes) {
  int& qp_code = job.coded.header.qp_code;
  job.effort.skips_all = qp_code == kQpCodes - 1;
  if (job.effort.skips_all) {
    // Both take bytes to name.
    job.coded.header.weights = {};
    job.coded.header.graph = 0;
  }
  const auto eighths = packet_bytes * 8 / (job.max_bytes + 1);
  const int raise = minimum(eighths < 10 ? 6 : 15 * (static_cast<int>(std::bit_width(eighths)) - 3),
                            kQpCodes - 1 - qp_code);
  qp_code += raise;
  job.raised_by += raise;
  if (qp_code == kQpCodes - 1) std::ranges::fill(job.blocks.offsets, 0);
}

}  // namespace

FrameEncoder::FrameEncoder(const Engine& engine, const FrameLayout& layout, bool halved,
                           StageSeconds* profile)
    : engine_(engine),
      queue_(engine.device().make_queue()),
      clock_(*queue_, profile),
      networks_(engine, layout, halved, *queue_, clock_),
      exact_(engine, layout, *queue_, clock_, networks_) {}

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
  job.coded = {job.coded.header};
  // It is named only if a block uses it.
  job.coded.header.long_term = 0;
  if (job.coded.is_intra() && !job.lossless) {
    clock_.enter("keyframe analysis");
    const Picture host = Picture::download(engine_.device(), *queue_, job.source[0].view);
    job.coded.keyframe =
        choose_keyframe_parameters(host.view, engine_.model().step(job.coded.header.qp_code));
  }
  DecodedPicture& own = *job.references.own;
  std::optional<std::uint64_t> hash;
  const auto hash_output = [&] {
    clock_.enter("output");
    hash = picture_hash(job.output);
  };
  if (!job.original.samples) {
    const auto on_layers = [&] {
      publish();
      clock_.enter("output");
      job.output = networks_.converter().join(own.layers);
    };
    networks_.code(job, {}, on_layers, hash_output);
  } else {
    exact_.code(job);
    publish();
    job.output = networks_.converter().duplicate(own.frame);
  }
  clock_.enter("output");
  queue_->wait();
  job.output.timestamp = job.place.timestamp;
  job.coded.picture_check =
      static_cast<std::uint16_t>(picture_check(job.place.age, hash ? *hash : picture_hash(job.output)));
  clock_.stop();
}

}  // namespace nvc
