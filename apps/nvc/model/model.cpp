#include <fmt/core.h>

#include "apps/common/options.h"
#include "apps/nvc/commands.h"
#include "apps/nvc/json.h"
#include "apps/nvc/model/frame_shares.h"
#include "apps/nvc/model/model_compress.h"
#include "io/output_file.h"
#include "nn/compress/matrix_groups.h"
#include "nn/graph_json.h"
#include "nn/model_file.h"

namespace nvc::cli {
namespace {

// Every level divides a picture of this side.
constexpr int kWholeSide = 1 << kCoarsestLevel;

struct Size {
  std::int64_t weights = 0;  // of the matrices
  std::int64_t bits = 0;     // in the file, with scales, biases and depthwise taps
  double encode = 0;         // multiply-adds a pixel
  double decode = 0;
  StoredForm form;  // of its last matrix

  // `share` is of the frames that run it.
  void add(const Size& other, double share = 1) {
    weights += other.weights;
    bits += other.bits;
    encode += share * other.encode;
    decode += share * other.decode;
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
    if (!array->first.ends_with(".weights")) continue;
    size.form = form;
    size.weights += std::visit([](const auto& values) { return std::ssize(values); }, array->second);
  }
  return size;
}

// A hard DepthConv's mix_in and mix_out count by themselves if their form differs from the rest's.
std::optional<Size> split_off_mix(const Model& model, const Layer& layer, Size& rest) {
  const std::vector<ops::MatrixGroup> groups = ops::matrix_groups(layer);
  const auto group = std::ranges::find(groups, ops::MatrixGroup::Kind::kMix, &ops::MatrixGroup::kind);
  if (group == groups.end()) return std::nullopt;
  Size mix;
  for (const std::string& matrix : group->matrices) mix.add(stored_size(model, matrix + "."));
  mix.form = stored_form(model, group->matrices.back() + ".weights");
  if (mix.form.packing == rest.form.packing && mix.form.bits == rest.form.bits) return std::nullopt;
  mix.encode = group->block_multiply_adds(model, kWholeSide, kWholeSide) / (kWholeSide * kWholeSide);
  mix.decode = rest.decode > 0 ? mix.encode : 0;
  rest = {rest.weights - mix.weights, rest.bits - mix.bits, rest.encode - mix.encode,
          rest.decode - mix.decode, rest.form};
  return mix;
}

std::string kind_of(const StoredForm& form) {
  if (form.packing == Packing::kTrellis) return "trellis";
  if (form.packing == Packing::kSparse) return "2:4";
  if (form.bits > 8) return "float";
  return form.bits == 8 ? "dense int8" : "low-bit";
}

Json describe(const Model& model) {
  Json layers = Json::array();
  std::map<std::string, Size> kinds;
  std::map<std::string, double> shares = frame_shares(model);
  const auto add = [&](const std::string& name, const std::string& operation, const Size& size,
                       double share) {
    const std::string kind = kind_of(size.form);
    layers.push_back(size.after(
        {{"name", name}, {"operation", operation}, {"kind", kind}, {"value_bits", size.form.bits}}));
    kinds[kind].add(size, share);
  };
  add("condition", "conditions", stored_size(model, "condition."), 0);
  for (const Layer& layer : model.layers()) {
    Size size = stored_size(model, layer.name() + ".");
    size.encode = layer.graph->multiply_adds(*layer.node, kWholeSide, kWholeSide) / (kWholeSide * kWholeSide);
    size.decode = layer.graph->encoder_only()[layer.node->output] ? 0 : size.encode;
    if (size.encode == 0) continue;
    if (const std::optional<Size> mix = split_off_mix(model, layer, size))
      add(layer.name() + ".mix", operation_name(*layer.node), *mix, shares[layer.name()]);
    add(layer.name(), operation_name(*layer.node), size, shares[layer.name()]);
  }
  Json graphs = Json::array();
  for (const Graph& graph : model.graphs) {
    const auto work = [&](Direction side) {
      return graph.multiply_adds(side, kWholeSide, kWholeSide) / (kWholeSide * kWholeSide);
    };
    graphs.push_back({{"name", graph.name},
                      {"encode_multiply_adds_per_pixel", work(Direction::kEncode)},
                      {"decode_multiply_adds_per_pixel", work(Direction::kDecode)}});
  }
  Json by_kind = Json::array();
  Size total;
  for (const auto& [kind, size] : kinds) {
    by_kind.push_back(size.after({{"kind", kind}}));
    total.add(size);
  }
  return {{"hash", hash_text(model.hash)},
          {"graphs", graphs},
          {"layers", layers},
          {"kinds", by_kind},
          {"total", total.after(Json::object())}};
}

std::string layer_table(const Json& description) {
  const auto row = [](const Json& item, const std::string& name) {
    return fmt::format("{:<21} {:<15} {:<11} {:>4} {:>9} {:>11.2f} {:>8.0f} {:>8.0f}\n",
                       item.value("name", name), item.value("operation", ""), item.value("kind", ""),
                       item.contains("value_bits") ? item["value_bits"].dump() : "",
                       item["weights"].get<std::int64_t>(),
                       item["bits"].get<double>() / std::max(item["weights"].get<double>(), 1.0),
                       item["encode_multiply_adds_per_pixel"].get<double>(),
                       item["decode_multiply_adds_per_pixel"].get<double>());
  };
  std::string text = fmt::format("{:<21} {:<15} {:<11} {:>4} {:>9} {:>11} {:>8} {:>8}\n", "layer",
                                 "operation", "kind", "bits", "weights", "in the file", "encode", "decode");
  for (const Json& layer : description["layers"]) text += row(layer, "");
  text += '\n';
  for (const Json& kind : description["kinds"]) text += row(kind, "all");
  for (const Json& graph : description["graphs"]) {
    text += fmt::format("{:<21} {:<54} {:>8.0f} {:>8.0f}\n", graph["name"].get<std::string>(), "graph",
                        graph["encode_multiply_adds_per_pixel"].get<double>(),
                        graph["decode_multiply_adds_per_pixel"].get<double>());
  }
  const auto percent = [&](const char* kind, const char* key) {
    double part = 0;
    for (const Json& item : description["kinds"]) part += item["kind"] == kind ? item[key].get<double>() : 0;
    return 100 * part / std::max(description["total"][key].get<double>(), 1.0);
  };
  return text + row(description["total"], "total") +
         "\n'In the file' is bits a weight, with scales, biases and taps. Encode and decode are "
         "multiply-adds a pixel;\nthe totals are means over the frames.\n" +
         fmt::format(
             "{:.1f}% of the decode is in 2:4 layers, and {:.1f}% of the weights are trellis-coded. The hash "
             "is {}.\n",
             percent("2:4", "decode_multiply_adds_per_pixel"), percent("trellis", "weights"),
             description["hash"].get<std::string>());
}

class ModelCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    const auto set_action = [this](const std::string& text) {
      if (text != "info" && text != "compress") throw Error(ErrorKind::kUsage, "expected info or compress");
      compresses_ = text == "compress";
    };
    arguments.value("ACTION", "info|compress",
                    "List each layer's kind, bits and multiply-adds, or write a smaller model", set_action,
                    Count::kRequired);
    arguments.value("MODEL", "FILE", "A model in place of the built-in one", text_into(path_));
    declare_json(arguments, json_);
    Arguments compress = arguments.recorded_in(compress_flags_);
    declare_compress(compress);
  }

  void run() override {
    if (compresses_) return compress();
    if (!compress_flags_.empty())
      throw Error(ErrorKind::kUsage, compress_flags_.front() + " is for 'nvc model compress'");
    const Json description = describe(*load());
    json_ ? print_json(description) : print(layer_table(description));
  }

 private:
  void declare_compress(Arguments& arguments) {
    constexpr int kDefaultFrames = 17;
    arguments.value(
        "--calibrate", "CLIP", "Videos like those that the model will code; about eight",
        [this](const std::string& text) { text_into(options_.clips.emplace_back())(text); }, Count::kList);
    arguments.value("-o,--output", "FILE", "The smaller model", text_into(output_));
    declare_overwrite(arguments, overwrite_);
    arguments.value(
        "--kilobytes", "N",
        fmt::format("The most that the file may have (default: {} bits a weight, or {} if that is more)",
                    kDefaultBitsPerWeight, kLeastDefaultKilobytes),
        integer_into(options_.most_kilobytes, 1, kMaxModelFileBytes / 1000));
    arguments.value("--sparse", "PERCENT",
                    fmt::format("The least of the decode multiply-adds to prune to 2:4 (default: {})",
                                options_.sparse_percent),
                    integer_into(options_.sparse_percent, 0, 100));
    arguments.value(
        "--trellis", "PERCENT",
        fmt::format("The least of the weights to trellis-code (default: {})", options_.trellis_percent),
        integer_into(options_.trellis_percent, 0, 100));
    options_.reader.max_frames = kDefaultFrames;
    options_.reader.convert = kBasicFormat;
    declare_input(arguments, options_.reader);
    declare_device(arguments, "Where to compute", device_);
  }

  [[nodiscard]] std::shared_ptr<const Model> load() const {
    return path_.empty() ? default_model() : load_model(path_);
  }

  void compress() const {
    if (options_.clips.empty() || output_.empty())
      throw Error(ErrorKind::kUsage, "'nvc model compress' needs --calibrate CLIP... and -o FILE");
    if (!path_.empty()) refuse_same_file(path_, output_);
    for (const std::string& clip : options_.clips) {
      for (const std::string& file : input_files(clip)) refuse_same_file(file, output_);
    }
    if (json_) refuse_same_output(output_, "-");
    const auto model = load();
    OutputFile file(output_, {.overwrite = overwrite_});
    const std::vector<std::uint8_t> bytes = compress_model(open_device(device_), *model, options_);
    file.write(bytes);
    file.commit();
    if (json_) print_json(describe(parse_model(bytes)));
  }

  bool compresses_ = false;
  std::string path_;
  bool json_ = false;
  std::vector<std::string> compress_flags_;
  CompressOptions options_;
  DeviceOptions device_;
  std::string output_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> make_model_command() { return std::make_unique<ModelCommand>(); }

}  // namespace nvc::cli
