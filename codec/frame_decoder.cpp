#include "codec/frame_coders.h"
#include "codec/motion_coding.h"
#include "codec/reconstructor.h"
#include "entropy/symbol_decoder.h"

namespace nvc {
namespace {

class FrameDecoder final : public FrameCoder {
 public:
  FrameDecoder(const Engine& engine, const FrameLayout& layout, StageSeconds* profile)
      : device_(engine.device()),
        layout_(layout),
        queue_(engine.device().make_queue()),
        clock_(*queue_, profile),
        path_(engine, layout, Direction::kDecode, *queue_, clock_),
        symbols_(engine.device(), engine.tables(), path_.pass_sizes()) {}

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
  void read_motion(FrameJob& job) {
    clock_.enter("motion coding");
    parse_motion(device_, layout_, job);
    queue_->copy(path_.field(), job.parsed_motion.data(), job.parsed_motion.size());
  }

  Device& device_;
  FrameLayout layout_;
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  Reconstructor path_;
  SymbolDecoder symbols_;
};

}  // namespace

void parse_motion(Device& device, const FrameLayout& layout, FrameJob& job) {
  if (job.kind() == FrameKind::kIntra || job.parsed_motion.size() > 0) return;
  const int columns = round_up(layout.width, kPictureAlignment) / kCellSize;
  const int rows = round_up(layout.height, kPictureAlignment) / kCellSize;
  const std::size_t cells = row_offset(rows, columns);
  Buffer field = device.allocate_host(cells * sizeof(MotionCell));
  decode_motion(job.coded.motion, columns, rows, job.references() == 2, {field.data<MotionCell>(), cells});
  job.parsed_motion = std::move(field);
}

std::unique_ptr<FrameCoder> make_frame_decoder(const Engine& engine, const FrameLayout& layout,
                                               StageSeconds* profile) {
  return std::make_unique<FrameDecoder>(engine, layout, profile);
}

}  // namespace nvc
