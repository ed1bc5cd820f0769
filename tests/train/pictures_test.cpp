#include "apps/train/network/network.h"
#include "kernels/table.h"
#include "tests/train/fixtures.h"

namespace nvc::train {
namespace {

constexpr int kWidth = 80;
constexpr int kHeight = 48;

TensorView second_of(const Tensor& batch) {
  const Grid grid = grid_of(batch[1]);
  return {grid.data, grid.width, grid.height, grid.channels, grid.element};
}

// The batch's second picture shows that each finds its own data.
TEST(Pictures, TheBatchedKernelsGiveTheCodecsBytes) {
  for (const auto& device : training_devices()) {
    at::manual_seed(3);
    const Compute compute(device);
    const auto cells = [](int channels) {
      return std::vector<std::int64_t>{2, kHeight / 8, kWidth / 8, channels};
    };
    // Source, L0, L1, the trainer's output and the codec's.
    const Tensor pictures = uniform(compute, {5, 2, kWidth * kHeight * 3 / 2}, at::kShort, 0, kSampleMax);
    const auto view = [&](int role, int picture) {
      return PictureView{data_of<Sample>(pictures[role][picture]), kWidth, kHeight};
    };
    const Tensor motion = uniform(compute, cells(sizeof(MotionCell) / 2), at::kShort, 0, 3);
    const Tensor steps = uniform(compute, {2, step_blocks(kWidth, kHeight)}, at::kFloat, 2, 30);
    const Tensor gates = uniform(compute, cells(kGateChannels), at::kFloat, -1.2, 1.2);
    const Settings settings(compute, 2);
    settings.assign({{.has_gates = 0}, {.chroma_gains = {1.25F, 2}}});
    const PictureBatch batch{view(0, 0), view(1, 0), view(2, 0), settings.data(), data_of(steps)};
    const Prediction prediction{view(1, 1), view(2, 1), 1, data_of(steps[1]), 1.25F, 2};

    std::vector<Tensor> ours;
    std::vector<Tensor> theirs;
    for (const TensorSpec& port : all_ports().tensors) {
      ours.push_back(
          compute.zeros(cells(port.channels), port.element == Element::kFloat ? at::kFloat : at::kBFloat16));
      theirs.push_back(ours.back().clone());
    }
    const auto our = [&](Port port) { return grid_of(ours[port]); };
    const auto their = [&](Port port) { return second_of(theirs[port]); };
    compute.run(Describe{batch, data_of<MotionCell>(motion), our(kDetailPort), our(kDifferencePort),
                         our(kSidePort), our(kSourceResidualPort), our(kFitPort)});
    const Tensor errors = compute.empty(cells(kGatedPatches));
    compute.run(Reconstruct{batch, our(kSourceResidualPort), data_of(gates), view(3, 0), data_of(errors),
                            data_of(ours[kResidualPort]), data_of(ours[kGatesPort])});
    const PictureKernels& codec = device->kernels().picture;
    codec.features(compute.queue(), {prediction, data_of<MotionCell>(motion[1]), their(kDetailPort),
                                     their(kDifferencePort), their(kSidePort)});
    codec.residual(compute.queue(), {prediction, view(0, 1), their(kSourceResidualPort), their(kFitPort)});
    codec.reconstruct(compute.queue(),
                      {prediction, their(kSourceResidualPort), second_of(gates), view(4, 1)});

    for (TensorId port = 0; port < kResidualPort; ++port)
      EXPECT_TRUE(ours[port][1].equal(theirs[port][1])) << port;
    EXPECT_TRUE(pictures[3][1].equal(pictures[4][1]));
    // Without gates, the whole residual restores the source.
    EXPECT_TRUE(pictures[3][0].equal(pictures[0][0]));
    EXPECT_FALSE(ours[kGatesPort][0].any().item<bool>());
  }
}

}  // namespace
}  // namespace nvc::train
