// A model with a graph for each class of frame.
#include "codec/decoder/graph_set.h"
#include "codec/encoder/gop.h"
#include "codec/syntax/packet_syntax.h"
#include "nn/model_file.h"
#include "tests/support/coding.h"
#include "tests/support/expect_error.h"
#include "tests/support/tiny_model.h"

namespace nvc::test {
namespace {

// The second graph shares all its layers with the first, but has no gates, and only the inputs that it reads.
std::shared_ptr<const Model> with_second_graph(const std::string& name) {
  Model model = random_tiny_model();
  Graph second = model.graphs[0];
  second.name = name;
  second.nodes.pop_back();
  second.outputs.erase("gates");
  second.inputs = {{"detail", kDetailPort}};
  second.encoder_inputs.erase("fit");
  model.graphs.push_back(second);
  return load_model(serialise_model(model));
}

TEST(Graphs, EachFrameTakesTheGraphOfItsClassOnEveryBackEnd) {
  Random random(1);
  const Clip clip = make_clip(random, {72, 40}, 9);
  const std::map<std::string, std::string> expected = {
      {"keyframe", "100000000"}, {"anchor", "000000001"}, {"middle", "000010000"}, {"leaf", "011101110"}};
  for (const auto& [name, uses] : expected) {
    const std::vector<Engine> engines = make_engines(with_second_graph(name));
    const Encoding encoding = encode(engines.back(), clip, {.preset = Preset::kPlain});
    const auto inspect = make_packet_inspector(clip.format);
    std::string used(uses.size(), '?');
    for (const Packet& packet : encoding.packets) {
      const FrameInfo frame = inspect(packet);
      used.at(frame.index) = static_cast<char>('0' + frame.graph);
    }
    EXPECT_EQ(used, uses) << name;
    for (const Engine& engine : engines)
      EXPECT_TRUE(decode(engine, clip.format, encoding.packets) == encoding.pictures) << name;
  }
}

TEST(Graphs, TheClassFollowsTheReferencesAndFastMovesItDown) {
  Model model;
  for (const char* name : {"keyframe", "anchor", "middle", "leaf"}) model.graphs.emplace_back().name = name;
  const auto graphs = [&](FrameKind kind, int layer, int span) {
    const PlannedFrame frame{.kind = kind, .layer = layer, .l1 = span};
    return std::pair(graph_for(model, frame), graph_for(model, frame, Preset::kFast));
  };
  EXPECT_EQ(graphs(FrameKind::kIntra, 0, 0), std::pair(0, 0));
  EXPECT_EQ(graphs(FrameKind::kPredicted, 0, 0), std::pair(1, 2));
  EXPECT_EQ(graphs(FrameKind::kPredicted, 1, 0), std::pair(2, 3));
  EXPECT_EQ(graphs(FrameKind::kPredicted, 2, 0), std::pair(3, 3));
  EXPECT_EQ(graphs(FrameKind::kBidirectional, 1, 17), std::pair(1, 2));
  EXPECT_EQ(graphs(FrameKind::kBidirectional, 1, 16), std::pair(2, 3));
  EXPECT_EQ(graphs(FrameKind::kBidirectional, 1, 5), std::pair(2, 3));
  EXPECT_EQ(graphs(FrameKind::kBidirectional, 1, 4), std::pair(3, 3));
}

TEST(Graphs, ShareOneWorkersMemory) {
  const int both = GraphSet::bytes_per_pixel(*with_second_graph("leaf"), Direction::kDecode);
  EXPECT_EQ(both, GraphSet::bytes_per_pixel(random_tiny_model(), Direction::kDecode));
  EXPECT_LT(both, GraphSet::bytes_per_pixel(*default_model(), Direction::kDecode));
}

TEST(Graphs, AGraphWithoutGatesCodesLikeOneWhoseGatesAreZero) {
  Random random(2);
  const Clip clip = make_clip(random, {72, 40}, 3);
  Model gateless = *with_second_graph("only");
  Model zeroed = random_tiny_model();
  gateless.graphs.erase(gateless.graphs.begin());
  const auto pictures = [&](const Model& model) {
    return encode(Engine(all_devices().back(), std::make_shared<Model>(model)), clip,
                  {.preset = Preset::kPlain})
        .pictures;
  };
  EXPECT_FALSE(pictures(gateless) == pictures(zeroed));
  for (const char* name : {"gates.bias", "gates.0.scales"})
    std::ranges::fill(std::get<std::vector<float>>(zeroed.arrays[name]), 0);
  EXPECT_TRUE(pictures(gateless) == pictures(zeroed));
}

TEST(Graphs, APacketThatNamesAMissingOneIsDamaged) {
  Random random(3);
  const Clip clip = make_clip(random, {16, 16}, 1);
  CodedFrame frame = parse_packet(encode(fastest_engine(), clip).packets[0]);
  frame.header.graph = 1;
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "graph that the model lacks", [&] {
    static_cast<void>(decode(fastest_engine(), clip.format, std::vector{write_packet(frame)}));
  }));
}

}  // namespace
}  // namespace nvc::test
