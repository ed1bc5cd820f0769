#include <nlohmann/json.hpp>

#include "codec/engine.h"
#include "nn/model_file.h"
#include "tests/cli/cli.h"

namespace nvc::test {
namespace {

TEST_F(Cli, ModelInfoAccountsForTheFileAndTheWork) {
  const auto model = default_model();
  const std::vector<std::uint8_t> file = serialise_model(*model);
  write("m.nvm", {file.begin(), file.end()});
  const auto info = nlohmann::json::parse(output_of("nvc model info --json m.nvm"));
  const auto sum = [&](const char* list, const char* key) {
    double total = 0;
    for (const auto& item : info[list]) total += item[key].get<double>();
    return total;
  };
  for (const char* list : {"layers", "kinds"}) {
    // The rest is the description and the tables.
    EXPECT_NEAR(sum(list, "bits") / 8 / static_cast<double>(file.size()), 0.99, 0.01);
    EXPECT_DOUBLE_EQ(sum(list, "decode_multiply_adds_per_pixel") * 256 * 256,
                     model->graph.multiply_adds(Direction::kDecode, 256, 256));
  }
  EXPECT_THAT(output_of("nvc model info"), testing::ContainsRegex("dec8.0 +block +dense int8 +98304 "));
  fails("nvc model list", 2, "expected info");
  fails("nvc model info in.y4m", 1, "not an nvc model file");
}

}  // namespace
}  // namespace nvc::test
