#include <nlohmann/json.hpp>

#include "codec/common/engine.h"
#include "nn/model_file.h"
#include "tests/cli/cli.h"
#include "tests/support/first_model.h"
#include "tests/support/tiny_model.h"

namespace nvc::test {
namespace {

void expect_usual_shares(const nlohmann::json& info) {
  const auto share = [&](const char* kind, const char* key) {
    double part = 0;
    for (const auto& item : info["kinds"]) part += item["kind"] == kind ? item[key].get<double>() : 0;
    return part / info["total"][key].get<double>();
  };
  EXPECT_GE(share("2:4", "decode_multiply_adds_per_pixel"), 0.2);
  EXPECT_GE(share("trellis", "weights"), 0.5);
}

TEST_F(Cli, TheBuiltInModelIsCompressed) {
  expect_usual_shares(nlohmann::json::parse(output_of("nvc model info --json")));
  EXPECT_LE(default_model_file().size(), 16'000'000);
}

TEST_F(Cli, ModelInfoAccountsForTheFileAndTheWork) {
  const auto model = first_model();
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
                     model->graphs[0].multiply_adds(Direction::kDecode, 256, 256));
  }
  EXPECT_THAT(output_of("nvc model info m.nvm"),
              testing::ContainsRegex("synthesis +float_linear +float +16 +147456 "));
  fails("nvc model list", 2, "expected info");
  fails("nvc model info in.y4m", 1, "not an nvc model file");
}

TEST_F(Cli, ModelInfoWeighsEachGraphByItsFrames) {
  const std::vector<std::uint8_t> file = serialise_model(*with_second_graph("leaf"));
  write("m.nvm", {file.begin(), file.end()});
  const auto info = nlohmann::json::parse(output_of("nvc model info --json m.nvm"));
  const auto work = [](const nlohmann::json& item) {
    return item["decode_multiply_adds_per_pixel"].get<double>();
  };
  ASSERT_LT(work(info["graphs"][1]), work(info["graphs"][0]));
  EXPECT_NEAR(work(info["total"]), (65 * work(info["graphs"][0]) + 192 * work(info["graphs"][1])) / 257,
              1e-6);
}

TEST_F(Cli, ACompressedModelMeetsItsGoalsAndCodes) {
  const std::vector<std::uint8_t> file = serialise_model(random_tiny_model());
  write("m.nvm", {file.begin(), file.end()});
  const std::size_t kilobytes = file.size() / 1000 - 12;
  const std::string compress = "nvc model compress m.nvm --calibrate in.y4m in.y4m --frames 3 --kilobytes " +
                               std::to_string(kilobytes);
  const auto info = nlohmann::json::parse(output_of(compress + " -o small.nvm --json"));
  expect_usual_shares(info);
  EXPECT_LE(std::filesystem::file_size(path("small.nvm")), 1000 * kilobytes);
  EXPECT_THAT(output_of("nvc model info small.nvm"), testing::ContainsRegex("block +2:4 +8 +4096 "));
  succeeds(
      "nvc encode in.y4m -o out.nvc --model small.nvm; NVC_CPU=scalar nvc verify out.nvc --model small.nvm");
  succeeds(compress + " -o again.nvm --threads 1; cmp small.nvm again.nvm");
}

TEST_F(Cli, AHardDepthConvIsSparseOnlyWhereAKernelGainsByIt) {
  const std::vector<std::uint8_t> file = serialise_model(random_tiny_model(true));
  write("m.nvm", {file.begin(), file.end()});
  succeeds("nvc model compress m.nvm --calibrate in.y4m --frames 2 --sparse 30 -o small.nvm --kilobytes " +
           std::to_string(file.size() / 1000 - 12));
  const auto small = load_model(path("small.nvm"));
  EXPECT_EQ(stored_form(*small, "late.expand.weights").packing, Packing::kSparse);
  EXPECT_NE(stored_form(*small, "late.mix_in.weights").packing, Packing::kSparse);
  std::size_t sparse_weights = 0;
  for (const auto& [name, array] : small->arrays) {
    if (stored_form(*small, name).packing == Packing::kSparse)
      sparse_weights += small->array<std::int8_t>(name).size();
  }
  const auto info = nlohmann::json::parse(output_of("nvc model info --json small.nvm"));
  const auto dense = nlohmann::json::parse(output_of("nvc model info --json m.nvm"));
  EXPECT_EQ(info["kinds"][0]["kind"], "2:4");
  EXPECT_EQ(info["kinds"][0]["weights"], sparse_weights);
  for (const char* key : {"weights", "decode_multiply_adds_per_pixel"})
    EXPECT_EQ(info["total"][key], dense["total"][key]);
  succeeds(
      "nvc encode in.y4m -o out.nvc --model small.nvm; NVC_CPU=scalar nvc verify out.nvc --model small.nvm");
}

TEST_F(Cli, ModelCompressTriesTrellisCodesOnlyIfAGoalNeedsThem) {
  const std::vector<std::uint8_t> file = serialise_model(random_tiny_model());
  write("m.nvm", {file.begin(), file.end()});
  const auto trials = [&](std::size_t kilobytes) {
    return output_of("nvc model compress m.nvm --calibrate in.y4m --frames 2 --trellis 0 -o small.nvm -y " +
                     ("--kilobytes " + std::to_string(kilobytes)) + " 2>&1");
  };
  EXPECT_THAT(trials(file.size() / 1000 + 10),
              testing::AllOf(testing::HasSubstr("as 2:4"), testing::Not(testing::HasSubstr("at 2 bits"))));
  const std::uintmax_t pruned_bytes = std::filesystem::file_size(path("small.nvm"));
  EXPECT_THAT(trials(pruned_bytes / 1000 - 2), testing::HasSubstr("at 2 bits"));
  EXPECT_LT(std::filesystem::file_size(path("small.nvm")), pruned_bytes);
}

TEST_F(Cli, ASecondCompressKeepsThePrunedBlocksUnlessNoneIsWanted) {
  const std::vector<std::uint8_t> file = serialise_model(random_tiny_model());
  write("m.nvm", {file.begin(), file.end()});
  const std::string compress = "nvc model compress --calibrate in.y4m --frames 2 --trellis 0 ";
  succeeds(compress + "-o pruned.nvm --sparse 30 m.nvm");
  // At the least size, a pruned block would be smaller as trellis codes.
  const std::string least =
      output_of(compress + "-o no.nvm --sparse 1 --kilobytes 1 pruned.nvm 2>&1 | tr -dc 0-9 || true");
  const std::string again = compress + "--kilobytes " + least;
  succeeds(again + " -o kept.nvm --sparse 1 pruned.nvm; " + again + " -o free.nvm --sparse 0 pruned.nvm");
  const auto sparse_arrays = [&](const char* file_name) {
    const auto model = load_model(path(file_name));
    auto arrays = model->arrays;
    std::erase_if(arrays, [&](const auto& entry) {
      return stored_form(*model, entry.first).packing != Packing::kSparse;
    });
    return arrays;
  };
  const auto pruned = sparse_arrays("pruned.nvm");
  EXPECT_TRUE(sparse_arrays("kept.nvm") == pruned);
  EXPECT_LT(sparse_arrays("free.nvm").size(), pruned.size());
}

TEST_F(Cli, ModelCompressSaysWhatItCannotDo) {
  const std::string compress = "nvc model compress -o small.nvm --calibrate in.y4m ";
  fails(compress + "--kilobytes 100", 2, "needs --kilobytes");
  fails(compress + "--sparse 100", 2, "allow --sparse");
  fails(compress + "--trellis 100", 2, "allow --trellis");
  fails(compress + "missing.y4m", 1, "missing.y4m");
  fails("nvc model compress -o small.nvm", 2, "needs --calibrate");
  fails("nvc model info --sparse 5", 2, "is for 'nvc model compress'");
  EXPECT_FALSE(std::filesystem::exists(path("small.nvm")));
}

}  // namespace
}  // namespace nvc::test
