#include <cmath>

#include "codec/common/engine.h"
#include "nn/conditions.h"
#include "nn/frame_ports.h"
#include "nn/graph_json.h"
#include "nn/json_fields.h"
#include "nn/memory_plan.h"
#include "nn/model_file.h"
#include "tests/support/expect_error.h"
#include "tests/support/first_model.h"

namespace nvc::test {
namespace {

template <class Op>
Node& first_node(Model& model) {
  auto& nodes = model.graphs[0].nodes;
  return *std::find_if(nodes.begin(), nodes.end(),
                       [](const Node& n) { return std::holds_alternative<Op>(n.op); });
}

std::vector<float>& floats(Model& model, const std::string& name) {
  return std::get<std::vector<float>>(model.arrays.at(name));
}

testing::AssertionResult refuses(const char* words, const std::function<void(Model&)>& edit) {
  Model model = *first_model();
  edit(model);
  return fails_with(ErrorKind::kFailed, words, [&] { check_model(model); });
}

TEST(ModelFile, KeepsTheGraphAndTheArrays) {
  const Model& model = *default_model();
  const Model copy = parse_model(serialise_model(model));
  EXPECT_TRUE(copy.arrays == model.arrays);
  EXPECT_EQ(graph_to_json(copy.graphs[0]), graph_to_json(model.graphs[0]));

  Model changed = model;
  floats(changed, "steps")[0] *= 2;
  EXPECT_NE(parse_model(serialise_model(changed)).hash, copy.hash);
}

TEST(ModelFile, DamageIsNamed) {
  const auto good = serialise_model(*default_model());
  const auto refuses_bytes = [&](const char* words,
                                 const std::function<void(std::vector<std::uint8_t>&)>& edit) {
    auto bytes = good;
    edit(bytes);
    return fails_with(ErrorKind::kFailed, words, [&] { static_cast<void>(parse_model(bytes)); });
  };
  EXPECT_TRUE(refuses_bytes("not an nvc model", [](auto& bytes) { bytes.resize(10); }));
  EXPECT_TRUE(refuses_bytes("newer nvc", [](auto& bytes) { bytes[4] = 99; }));
  EXPECT_TRUE(refuses_bytes("hash", [](auto& bytes) { bytes.pop_back(); }));
  EXPECT_TRUE(refuses_bytes("hash", [](auto& bytes) { bytes[bytes.size() / 2] ^= 1; }));
}

TEST(Graph, UnknownOperationsAndFieldsAreRefusedByName) {
  const auto refuses_field = [](const char* words, const char* field, const char* value) {
    nlohmann::json nodes = graph_to_json(default_model()->graphs[0]);
    nodes["nodes"][0][field] = value;
    return fails_with(ErrorKind::kFailed, words, [&] { static_cast<void>(graph_from_json(nodes)); });
  };
  EXPECT_TRUE(refuses_field("attention", "operation", "attention"));
  EXPECT_TRUE(refuses_field("dilation", "dilation", "2"));
}

TEST(Graph, UnsoundOnesAreRefused) {
  EXPECT_TRUE(
      refuses("before it is made", [](Model& m) { m.graphs[0].nodes.erase(m.graphs[0].nodes.begin()); }));
  EXPECT_TRUE(refuses("made twice", [](Model& m) { m.graphs[0].nodes.push_back(m.graphs[0].nodes.back()); }));
  EXPECT_TRUE(refuses("groups", [](Model& m) { std::get<BlockOp>(first_node<BlockOp>(m).op).groups = 9; }));
  EXPECT_TRUE(refuses("what a decoder knows", [](Model& m) {
    std::get<LinearOp>(first_node<LinearOp>(m).op).inputs[0].tensor = kSourceResidualPort;
  }));
}

TEST(Graph, PortsThatTheCodecLacksAreRefusedByName) {
  EXPECT_TRUE(refuses("the input 'flow'", [](Model& m) { m.graphs[0].inputs["flow"] = kSidePort; }));
  EXPECT_TRUE(refuses("wrong shape", [](Model& m) { m.graphs[0].outputs["gates"] = kResidualPort; }));
  EXPECT_TRUE(refuses("no output 'residual'", [](Model& m) { m.graphs[0].outputs.erase("residual"); }));
  EXPECT_TRUE(refuses("the input 'fit'", [](Model& m) { m.graphs[0].inputs["fit"] = kFitPort; }));
}

TEST(Model, GraphsShareTheWeightsOfNodesOfOneNameAndShape) {
  Model model = *first_model();
  model.graphs.push_back(model.graphs[0]);
  EXPECT_EQ(parse_model(serialise_model(model)).layers().size(), model.graphs[0].nodes.size());
  EXPECT_TRUE(refuses("another shape in an earlier graph", [](Model& m) {
    m.graphs.push_back(m.graphs[0]);
    auto& inputs = std::get<LinearOp>(m.graphs[1].nodes[0].op).inputs;
    std::swap(inputs.front(), inputs.back());
  }));
  EXPECT_TRUE(refuses("1 to 8 graphs", [](Model& m) { m.graphs.clear(); }));
}

TEST(Model, ArraysThatCouldOverflowAreRefused) {
  const auto bias = [](Model & m) -> auto& {
    return floats(m, array_name(m.graphs[0], m.graphs[0].nodes[0], "bias"));
  };
  EXPECT_TRUE(refuses("outside", [&](Model& m) { bias(m)[0] = std::nanf(""); }));
  EXPECT_TRUE(refuses("outside", [&](Model& m) { bias(m)[0] = 1e30F; }));
  EXPECT_TRUE(refuses("values, not", [&](Model& m) { bias(m).pop_back(); }));
  EXPECT_TRUE(refuses("outside", [](Model& m) { floats(m, "steps")[9] = 0; }));
  EXPECT_TRUE(refuses("missing", [](Model& m) { m.arrays.erase("steps"); }));
}

TEST(Conditions, FollowTheFrameUpToTheModelsLimits) {
  const auto of = [](const FrameConditions& frame) { return compute_conditions(*default_model(), frame); };
  EXPECT_NE(of({99, 0, 0}), of({100, 0, 0}));
  EXPECT_NE(of({99, 1, 190}), of({99, 2, 190}));
  EXPECT_NE(of({99, 2, 190}), of({99, 2, 189}));
  EXPECT_EQ(of({kQpCodes - 1, 0, 0}), of({kQpCodes - 2, 0, 0}));
}

TEST(MemoryPlan, SharesMemoryButNeverOverwritesATensorInUse) {
  const Graph& graph = first_model()->graphs[0];
  for (const Direction direction : {Direction::kEncode, Direction::kDecode}) {
    const MemoryPlan plan = plan_memory(graph, direction, 80, 48);
    std::vector<TensorId> owners(plan.bytes, -1);
    std::size_t written = 0;
    const auto bytes_of = [&](TensorId id) {
      const TensorView shape = graph.tensors[id].shape(80, 48);
      return std::span(owners).subspan(plan.offsets[id], shape.size() * element_bytes(shape.element));
    };
    const auto write = [&](TensorId id) {
      written += bytes_of(id).size();
      std::fill_n(bytes_of(id).begin(), bytes_of(id).size(), id);
    };
    const auto is_intact = [&](TensorId id) {
      return std::all_of(bytes_of(id).begin(), bytes_of(id).end(),
                         [&](TensorId owner) { return owner == id; });
    };
    for (TensorId id = 0; id < (direction == Direction::kEncode ? kResidualPort : kSourceResidualPort); ++id)
      write(id);
    for (const int index : graph.schedule(direction)) {
      for (const TensorId id : Graph::writes(graph.nodes[index])) write(id);
      for (const TensorId id : Graph::reads(graph.nodes[index], direction))
        EXPECT_TRUE(is_intact(id)) << graph.tensors[id].name;
    }
    EXPECT_TRUE(is_intact(kResidualPort) && is_intact(kGatesPort));
    EXPECT_LT(2 * plan.bytes, written);
  }
}

}  // namespace
}  // namespace nvc::test
