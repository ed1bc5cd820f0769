// A model with a graph for each class of frame.
#include "codec/decoder/graph_set.h"
#include "codec/encoder/graph_choice.h"
#include "codec/syntax/packet_syntax.h"
#include "nn/model_file.h"
#include "tests/support/coding.h"
#include "tests/support/expect_error.h"
#include "tests/support/tiny_model.h"

namespace nvc::test {
namespace {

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
    return std::pair(graph_for(model, frame), choose_graphs(model, {&frame, 1}, {}, Preset::kFast).at(0));
  };
  EXPECT_EQ(graphs(FrameKind::kIntra, 0, 0), std::pair(0, 0));
  EXPECT_EQ(graphs(FrameKind::kPredicted, 0, 0), std::pair(1, 2));
  EXPECT_EQ(graphs(FrameKind::kPredicted, 1, 0), std::pair(2, 3));
  EXPECT_EQ(graphs(FrameKind::kPredicted, 2, 0), std::pair(2, 3));
  EXPECT_EQ(graphs(FrameKind::kBidirectional, 1, 17), std::pair(1, 2));
  EXPECT_EQ(graphs(FrameKind::kBidirectional, 1, 16), std::pair(2, 3));
  EXPECT_EQ(graphs(FrameKind::kBidirectional, 1, 5), std::pair(2, 3));
  EXPECT_EQ(graphs(FrameKind::kBidirectional, 1, 4), std::pair(3, 3));
}

TEST(Graphs, LowDelayHasLeavesOnlyAtFast) {
  Model model;
  for (const char* name : {"anchor", "middle", "leaf"}) model.graphs.emplace_back().name = name;
  const std::vector<PlannedFrame> frames = {{.kind = FrameKind::kPredicted, .layer = 0},
                                            {.kind = FrameKind::kPredicted, .layer = 1},
                                            {.kind = FrameKind::kPredicted, .layer = 2},
                                            {.kind = FrameKind::kBidirectional, .layer = 2, .l1 = 2}};
  EXPECT_EQ(choose_graphs(model, frames, {}, Preset::kMedium), (std::vector{0, 1, 1, 2}));
  EXPECT_EQ(choose_graphs(model, frames, {}, Preset::kFast), (std::vector{1, 2, 2, 2}));
}

TEST(Graphs, TheCostliestFramesMoveUpAsFarAsThePresetAllows) {
  // Its leaves do a quarter of the others' work.
  Model model{.graphs = {all_ports(), all_ports()}};
  model.graphs[1].name = "leaf";
  for (Graph& graph : model.graphs)
    graph.nodes.assign(graph.name == "leaf" ? 1 : 4, {kResidualPort, LinearOp{{{kDetailPort}}}});
  FramePlanner planner({}, {});
  static_cast<void>(planner.take_mini_gop(0));
  const std::vector<PlannedFrame> mini_gop = planner.take_mini_gop(16);
  std::vector<double> bits;
  bits.reserve(mini_gop.size());
  for (const PlannedFrame& frame : mini_gop)
    bits.push_back(frame.index < 5 ? 1 : static_cast<double>(100 + frame.index));
  const auto graphs = [&](Preset preset) {
    std::string text(mini_gop.size(), '?');
    auto frame = mini_gop.begin();
    for (const int graph : choose_graphs(model, mini_gop, bits, preset))
      text.at(frame++->index - 1) = "#-"[graph];
    return text;
  };
  EXPECT_EQ(graphs(Preset::kMedium), "---#---#---#--##");
  EXPECT_EQ(graphs(Preset::kSlow), "---#---#--######");
  EXPECT_EQ(graphs(Preset::kSlower), "---#############");
}

TEST(Graphs, AnEncoderMovesABusyLeafUp) {
  Random random(4);
  Clip clip = make_clip(random, {64, 48}, 5);
  clip.frames[3] = make_clip(random, {64, 48}, 4, 30).frames[3];
  const Engine engine(all_devices().back(), with_second_graph("leaf"));
  const auto inspect = make_packet_inspector(clip.format);
  std::map<std::int64_t, int> graphs;
  for (const Packet& packet : encode(engine, clip).packets) {
    const FrameInfo frame = inspect(packet);
    graphs[frame.index] = frame.graph;
  }
  EXPECT_EQ(graphs.at(1), 1);
  EXPECT_EQ(graphs.at(3), 0);
}

TEST(Graphs, AFrameThatIsSkippedToFitTheBufferNamesNone) {
  Random random(5);
  const Clip clip = make_clip(random, {48, 32}, 1, 30);
  const Engine engine(all_devices().back(), with_second_graph("keyframe"));
  const auto graph = [&](const EncoderOptions& options) {
    return parse_packet(encode(engine, clip, options).packets.at(0)).header.graph;
  };
  EXPECT_EQ(graph({}), 1);
  EXPECT_EQ(graph({.max_bitrate = 100, .buffer_bits = 100}), 0);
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
  frame.header.graph = static_cast<int>(default_model()->graphs.size());
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "graph that the model lacks", [&] {
    static_cast<void>(decode(fastest_engine(), clip.format, std::vector{write_packet(frame)}));
  }));
}

}  // namespace
}  // namespace nvc::test
