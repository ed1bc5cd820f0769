#include "apps/train/model/architecture.h"

#include <fstream>

#include "apps/train/model/graph_builder.h"
#include "nn/json_fields.h"

namespace nvc::train {
namespace {

constexpr int kMaxConfigBytes = 65536;
constexpr int kMaxStageBlocks = 32;

int bounded(JsonFields& fields, const std::string& key, int low, int high, int multiple = 1) {
  const nlohmann::json& value = fields.at(key);
  if (value.is_number_integer() && value >= low && value <= high && value.get<int>() % multiple == 0)
    return value;
  throw Error(ErrorKind::kFailed,
              quote_name(key) + " must be " +
                  (multiple == 1 ? "a whole number" : "a multiple of " + std::to_string(multiple)) +
                  " from " + std::to_string(low) + " to " + std::to_string(high));
}

int width(JsonFields& fields, const std::string& key) { return bounded(fields, key, 32, 256, 32); }

std::vector<Band> parse_bands(JsonFields& top, int latent) {
  if (!top.has("bands")) return {{latent}};
  std::vector<Band> bands;
  for (const nlohmann::json& item : top.at("bands")) {
    JsonFields fields(item);
    const int passes = bounded(fields, "passes", 1, 4);
    if (passes == 3) throw Error(ErrorKind::kFailed, "a band needs 1, 2 or 4 passes");
    bands.push_back({bounded(fields, "channels", 32, 384, 32 * passes), passes});
    fields.finish();
    latent -= bands.back().channels;
  }
  if (latent != 0) throw Error(ErrorKind::kFailed, "the bands' channels must add up to the latent's");
  return bands;
}

void add_graph(Architecture& architecture, JsonFields top, const std::string& name) {
  JsonFields channels(top.at("channels"));
  JsonFields groups(top.at("groups"));
  JsonFields blocks(top.at("blocks"));
  GraphSizes sizes{.name = name,
                   .trunk = top.has("trunk") ? top.text("trunk") : name,
                   .finest = channels.has("finest") ? width(channels, "finest") : 0,
                   .fine = width(channels, "fine"),
                   .coarse = width(channels, "coarse"),
                   .bands = parse_bands(top, bounded(channels, "latent", 128, 384, 128)),
                   .hyper = width(channels, "hyper"),
                   .hyper_latent = width(channels, "hyper_latent"),
                   .block_groups = bounded(groups, "block", 1, 8),
                   .coarse_groups = bounded(groups, groups.has("coarse") ? "coarse" : "block", 1, 8),
                   .refine_groups = bounded(groups, "refine", 1, 8),
                   .hard_depth_conv = top.flag("hard_depth_conv"),
                   .depth_conv = top.flag("depth_conv")};
  std::vector stages = {"context8", "context16", "enc8",   "enc16", "hyper16", "hyper32",
                        "prior32",  "prior",     "refine", "dec16", "dec8"};
  if (sizes.finest > 0) stages.insert(stages.end(), {"enc4", "dec4"});
  for (const char* stage : stages) sizes.blocks[stage] = bounded(blocks, stage, 0, kMaxStageBlocks);
  if (top.has("subpel_kernel")) sizes.subpel_kernel = bounded(top, "subpel_kernel", 1, 5);
  architecture.condition = std::max(architecture.condition, width(channels, "condition"));
  for (const JsonFields* fields : {&top, &channels, &groups, &blocks}) fields->finish();
  architecture.graphs.push_back(sizes);
}

Architecture parse_architecture(const nlohmann::json& config) {
  Architecture architecture;
  JsonFields top(config);
  if (!top.has("keyframe")) {
    add_graph(architecture, top, "");
    return architecture;
  }
  // A packet names the first graph for free, so that is the one with the most and the smallest frames.
  for (const char* name : {"leaf", "middle", "anchor", "keyframe"})
    add_graph(architecture, JsonFields(top.at(name)), name);
  top.finish();
  return architecture;
}

}  // namespace

int Architecture::condition_count() const {
  int count = 0;
  for (const GraphSizes& graph : graphs) count += graph.condition_count();
  return count;
}

Architecture read_architecture(const std::string& path) {
  try {
    std::string text(kMaxConfigBytes + 1, ' ');
    std::ifstream file(path);
    if (!file || file.read(text.data(), std::ssize(text)).bad())
      throw Error(ErrorKind::kFailed, "cannot read the config: " + std::generic_category().message(errno));
    if (file.gcount() > kMaxConfigBytes) throw Error(ErrorKind::kFailed, "a config may have at most 64 KiB");
    Architecture architecture = parse_architecture(nlohmann::json::parse(text));
    static_cast<void>(build_graphs(architecture));
    return architecture;
  } catch (const nlohmann::json::exception&) {
    throw Error(ErrorKind::kFailed, path + ": the config is not JSON");
  } catch (const Error& error) {
    throw Error(ErrorKind::kFailed, path + ": " + error.what());
  }
}

}  // namespace nvc::train
