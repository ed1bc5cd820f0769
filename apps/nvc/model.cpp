#include <fmt/core.h>

#include "apps/nvc/command.h"
#include "apps/nvc/json.h"
#include "apps/nvc/options.h"
#include "nn/graph_json.h"
#include "nn/model_file.h"

namespace nvc::cli {
namespace {

// Every level divides a picture of this side.
constexpr int kSide = 1 << kCoarsestLevel;

struct Size {
  std::int64_t weights = 0;  // of the matrices
  std::int64_t bits = 0;     // in the file, with scales, biases and depthwise taps
  double encode = 0;         // multiply-adds a pixel
  double decode = 0;
  std::string packing;  // of its last packed matrix

  void operator+=(const Size& other) {
    weights += other.weights;
    bits += other.bits;
    encode += other.encode;
    decode += other.decode;
  }

  [[nodiscard]] Json after(Json fields) const {
    fields.update({{"weights", weights},
                   {"bits", bits},
                   {"encode_multiply_adds_per_pixel", encode},
                   {"decode_multiply_adds_per_pixel", decode}});
    return fields;
  }
};

Size stored_size(const Model& model, const std::string& prefix) {
  Size size;
  for (auto array = model.arrays.lower_bound(prefix);
       array != model.arrays.end() && array->first.starts_with(prefix); ++array) {
    const StoredForm form = stored_form(model, array->first);
    size.bits += 8 * static_cast<std::int64_t>(form.bytes);
    if (!form.packing.empty()) size.packing = form.packing;
    if (array->first.ends_with(".weights"))
      size.weights += std::visit([](const auto& values) { return std::ssize(values); }, array->second);
  }
  return size;
}

std::string kind_of(const Node& node, const Size& size) {
  if (!size.packing.empty()) return size.packing;
  const auto* linear = std::get_if<LinearOp>(&node.op);
  return linear != nullptr && linear->float_weights ? "float" : "dense int8";
}

Json describe(const Model& model) {
  const Graph& graph = model.graph;
  const std::vector<bool> encoder_only = graph.encoder_only();
  Json layers = Json::array();
  std::map<std::string, Size> kinds;
  const auto add = [&](const std::string& name, const std::string& operation, const std::string& kind,
                       const Size& size) {
    layers.push_back(size.after({{"name", name}, {"operation", operation}, {"kind", kind}}));
    kinds[kind] += size;
  };
  add("condition", "conditions", "float", stored_size(model, "condition."));
  for (const Node& node : graph.nodes) {
    Size size = stored_size(model, array_name(graph, node, ""));
    size.encode = graph.multiply_adds(node, kSide, kSide) / (kSide * kSide);
    size.decode = encoder_only[node.output] ? 0 : size.encode;
    if (size.encode > 0)
      add(graph.tensors[node.output].name, operation_name(node), kind_of(node, size), size);
  }
  Json by_kind = Json::array();
  Size total;
  for (const auto& [kind, size] : kinds) {
    by_kind.push_back(size.after({{"kind", kind}}));
    total += size;
  }
  return {{"hash", hash_text(model.hash)},
          {"layers", layers},
          {"kinds", by_kind},
          {"total", total.after(Json::object())}};
}

std::string table_text(const Json& description) {
  const auto row = [](const Json& item, const std::string& name) {
    return fmt::format("{:<14} {:<13} {:<11} {:>9} {:>11.2f} {:>8.0f} {:>8.0f}\n", item.value("name", name),
                       item.value("operation", ""), item.value("kind", ""),
                       item["weights"].get<std::int64_t>(),
                       item["bits"].get<double>() / std::max(item["weights"].get<double>(), 1.0),
                       item["encode_multiply_adds_per_pixel"].get<double>(),
                       item["decode_multiply_adds_per_pixel"].get<double>());
  };
  std::string text = fmt::format("{:<14} {:<13} {:<11} {:>9} {:>11} {:>8} {:>8}\n", "layer", "operation",
                                 "kind", "weights", "bits each", "encode", "decode");
  for (const Json& layer : description["layers"]) text += row(layer, "");
  text += '\n';
  for (const Json& kind : description["kinds"]) text += row(kind, "all");
  return text + row(description["total"], "total") +
         "\nEncode and decode are multiply-adds a pixel. The hash is " +
         description["hash"].get<std::string>() + ".\n";
}

class ModelCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    const auto check_action = [](const std::string& text) {
      if (text != "info") throw Error(ErrorKind::kUsage, "expected info");
    };
    arguments.value("ACTION", "info", "List each layer's kind, bits and multiply-adds", check_action,
                    Count::kRequired);
    arguments.value("MODEL", "FILE", "A model in place of the built-in one", text_into(path_));
    declare_json(arguments, json_);
  }

  void run() override {
    const Json description = describe(*(path_.empty() ? default_model() : load_model(path_)));
    json_ ? print_json(description) : print(table_text(description));
  }

 private:
  std::string path_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_model_command() { return std::make_unique<ModelCommand>(); }

}  // namespace nvc::cli
