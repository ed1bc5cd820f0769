#include "apps/train/network/batch_coder.h"

#include "kernels/table.h"

namespace nvc::train {
namespace {

// Rates fall about as the step to this power.
constexpr double kRateExponent = 0.8;
constexpr double kNeutralStep = 16;
// Past this cost a picture counts by its logarithm, so that none can drown the batch.
constexpr double kCostKnee = 1.5;

}  // namespace

BatchCoder::BatchCoder(const Parameters& parameters, int width, int height, int count, int slots,
                       int keyframes)
    : parameters_(parameters),
      compute_(parameters.compute()),
      width_(width),
      height_(height),
      keyframes_(keyframes),
      settings_(compute_, count),
      search_(compute_.device(), width, height, count - keyframes),
      sources_(compute_.zeros({count, PictureView{nullptr, width, height}.sample_count()}, at::kShort)),
      store_(compute_.zeros({slots, sources_.size(1)}, at::kShort)) {}

Tensor BatchCoder::dc_predictors() const {
  const PictureView picture = view(sources_);
  Tensor dc_predictors = at::empty_like(sources_);
  for (int plane = 0; plane < 3; ++plane) {
    const auto plane_of = [&](const Tensor& pictures) {
      return pictures.narrow(1, picture.row(plane, 0) - picture.samples,
                             row_offset(picture.plane_height(plane), picture.plane_width(plane)));
    };
    const int side = cell_side(plane);
    const Tensor corners = plane_of(sources_)
                               .unflatten(1, {height_ / kCellSize, side, width_ / kCellSize, side})
                               .select(4, 0)
                               .select(2, 0);
    plane_of(dc_predictors).copy_(std::get<0>(corners.flatten(1).median(1, true)));
  }
  return dc_predictors;
}

Compensated BatchCoder::compensate(const MotionPlan& plan) {
  const int count = settings_.count() - keyframes_;
  const Settings settings = settings_.part(keyframes_, count);
  const auto searched = [&](const Tensor& all) { return all.narrow(0, keyframes_, count); };
  const Tensor dc = dc_predictors();
  const Tensor references = settings.field(offsetof(FrameSetting, references), at::kInt);
  const auto reference = [&](std::size_t offset) {
    return at::where(references == 0, searched(dc), store_.index_select(0, searched(integers(offset))));
  };
  const Tensor l0 = reference(offsetof(FrameSetting, l0));
  const Tensor l1 = reference(offsetof(FrameSetting, l1));
  const Tensor searches = settings.field(offsetof(FrameSetting, search), at::kInt, 2).contiguous();
  const std::int64_t cells = row_offset(height_ / kCellSize, width_ / kCellSize);
  Compensated result{
      compute_.zeros({settings_.count(), cells * static_cast<int>(sizeof(MotionCell) / 4)}, at::kInt), dc,
      dc.clone()};
  auto* field = data_of<MotionCell>(searched(result.field));
  search_.search(compute_.queue(), plan, view(searched(sources_)), view(l0), view(l1),
                 data_of<SearchSettings>(searches), field);
  searched(result.field).mul_(references.clamp_max(1));
  compute_.device().kernels().motion.compensate(
      compute_.queue(),
      {view(l0), view(l1), field, view(searched(result.l0)), view(searched(result.l1)), count});
  return result;
}

CodedBatch BatchCoder::code(const Compensated& motion, const BatchPart& part, const float* block_steps) {
  const Settings settings = settings_.part(part.first, part.count);
  const auto own = [&](const Tensor& all) { return all.narrow(0, part.first, part.count); };
  if (block_steps != nullptr) block_steps += row_offset(part.first, step_blocks(width_, height_));
  const PictureBatch batch{view(own(sources_)), view(own(motion.l0)), view(own(motion.l1)), settings.data(),
                           block_steps};
  NetworkRun run(parameters_, parameters_.start().graphs.at(part.graph), settings, width_, height_);
  const auto port = [&](Port id) { return grid_of(run.port(id)); };
  compute_.run(Describe{batch, data_of<MotionCell>(own(motion.field)), port(kDetailPort),
                        port(kDifferencePort), port(kSidePort), port(kSourceResidualPort), port(kFitPort)});
  CodedBatch coded{.pictures = at::empty_like(own(sources_)), .bits = run.forward()};
  const Tensor errors =
      reconstruct(compute_, batch, run.port(kResidualPort), run.port(kGatesPort), view(coded.pictures));
  store_.index_copy_(0, own(integers(offsetof(FrameSetting, output))).to(at::kLong), coded.pictures);

  const Tensor steps = settings.field(offsetof(FrameSetting, search), at::kFloat).squeeze(1);
  const Tensor costs =
      (coded.bits + errors / kErrorPerBit) * (steps / kNeutralStep).pow(kRateExponent) / (width_ * height_);
  coded.costs = costs.clamp_max(kCostKnee) + kCostKnee * (costs / kCostKnee).clamp_min(1).log();
  coded.loss =
      (coded.costs * settings.field(offsetof(FrameSetting, loss_weight), at::kFloat).squeeze(1)).sum() /
      settings_.count();
  return coded;
}

}  // namespace nvc::train
