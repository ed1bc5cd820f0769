#include "apps/train/model/weights.h"
#include "codec/common/engine.h"
#include "tests/support/expect_error.h"

namespace nvc::train {
namespace {

TEST(WeightLayout, RefusesByNameTheOperationsThatCannotBeTrained) {
  Model model = *default_model();
  const auto lay_out = [&] { static_cast<void>(WeightLayout(model)); };
  model.graph.nodes.back().op = DepthConvOp{};
  EXPECT_TRUE(test::fails_with(ErrorKind::kFailed, "is a depth_conv", lay_out));
  model.graph.nodes.back().op = SubpelConvOp{};
  EXPECT_TRUE(test::fails_with(ErrorKind::kFailed, "is a subpel_conv_2x", lay_out));
}

}  // namespace
}  // namespace nvc::train
