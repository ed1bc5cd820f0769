#include "nn/model_file.h"

#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "nn/graph_json.h"
#include "nn/json_fields.h"

namespace nvc {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "the header and the arrays are copied as they lie");

constexpr std::array<char, 4> kMagic = {'N', 'V', 'C', 'M'};
constexpr std::uint32_t kVersion = 2;
constexpr std::size_t kMaxDescriptionBytes = std::size_t{1} << 20;
constexpr int kMaxDescriptionDepth = 10;
constexpr int kHalfBits = 16;
constexpr int kMaxPackedCount = 1 << 22;
// In the order of Model::Array's alternatives.
constexpr std::array<std::string_view, 4> kArrayTypes = {"int8", "uint8", "uint32", "float"};

struct Header {
  std::array<char, 4> magic = kMagic;
  std::uint32_t version = kVersion;
  std::uint64_t hash = 0;  // XXH3 of all that follows it
  std::uint64_t description_bytes = 0;
};
static_assert(sizeof(Header) == 24);

std::uint64_t hash_of(std::span<const std::uint8_t> file) {
  const auto hashed = file.subspan(offsetof(Header, description_bytes));
  return XXH3_64bits(hashed.data(), hashed.size());
}

[[noreturn]] void refuse(const std::string& why) { throw Error(ErrorKind::kFailed, why); }

Header read_header(std::span<const std::uint8_t> file) {
  Header header{.magic = {}};
  if (file.size() >= sizeof header) std::memcpy(&header, file.data(), sizeof header);
  if (header.magic != kMagic) refuse("it is not an nvc model file");
  if (header.version < 1 || header.version > kVersion)
    refuse(fmt::format("it is in model format {}, which needs a newer nvc", header.version));
  if (header.hash != hash_of(file)) refuse("it is damaged or cut short: its hash does not match");
  if (header.description_bytes > std::min(kMaxDescriptionBytes, file.size() - sizeof header))
    refuse("its description is too long");
  return header;
}

std::span<const std::uint8_t> take(std::span<const std::uint8_t>& data, std::size_t bytes) {
  if (bytes > data.size()) refuse("an array runs past its end");
  const auto front = data.first(bytes);
  data = data.subspan(bytes);
  return front;
}

// `room` is how many more weights may be unpacked, as they take more memory than the file does.
Model::Array read_packed(JsonFields& fields, std::span<const std::uint8_t>& data, std::size_t& room,
                         Model& model) {
  if (fields.text("type") == kArrayTypes[3]) {
    if (fields.integer("bits") != kHalfBits) refuse("a packed float array has 16 bits");
    model.halves.insert(fields.text("name"));
    return unpack_halves(take(data, std::size_t{kHalfBits / 8} * fields.integer("count")));
  }
  if (fields.text("type") != kArrayTypes[0]) refuse("only int8 and float arrays can be packed");
  const int count = json_integer(fields.at("count"), 0, kMaxPackedCount);
  if (std::cmp_greater(count, room)) refuse("its arrays unpack to more than 256 MiB");
  room -= count;
  WeightPacking packing{json_integer(fields.at("bits"), 1, 8)};
  if (!fields.has("trellis")) {
    packing.sparse = fields.flag("sparse");
    return packing.unpack(take(data, packing.bytes(count)), count);
  }
  JsonFields trellis(fields.at("trellis"));
  TrellisArray& coded = model.trellises[fields.text("name")];
  coded = {trellis.integer("rows"), trellis.integer("columns"), packing.bits, trellis.integer("divisor"),
           unpack_values(take(data, packing.bytes(count)), count, packing.bits)};
  trellis.finish();
  return coded.decode();
}

// Returns nothing, and adds no fields, if the array is smallest as it is.
std::vector<std::uint8_t> write_packed(const Model& model, const std::string& name, json& fields) {
  if (const auto* floats = std::get_if<std::vector<float>>(&model.arrays.at(name))) {
    if (floats->empty() || !model.halves.contains(name)) return {};
    std::vector<std::uint8_t> packed = pack_halves(*floats);
    if (unpack_halves(packed) != *floats) return {};
    fields["bits"] = kHalfBits;
    return packed;
  }
  const auto* weights = std::get_if<std::vector<std::int8_t>>(&model.arrays.at(name));
  if (weights == nullptr || weights->size() > kMaxPackedCount) return {};
  if (const auto found = model.trellises.find(name);
      found != model.trellises.end() && found->second.decode() == *weights) {
    const TrellisArray& coded = found->second;
    fields["bits"] = coded.bits;
    fields["trellis"] = {{"rows", coded.rows}, {"columns", coded.columns}, {"divisor", coded.divisor}};
    return pack_values(coded.steps, coded.bits);
  }
  const WeightPacking packing = WeightPacking::best_for(*weights);
  if (packing.bytes(weights->size()) >= weights->size()) return {};
  fields["bits"] = packing.bits;
  if (packing.sparse) fields["sparse"] = true;
  return packing.pack(*weights);
}

// Takes the array from the front of `data`.
Model::Array read_array(JsonFields& fields, std::span<const std::uint8_t>& data) {
  std::array<Model::Array, 4> empty = {std::vector<std::int8_t>(), std::vector<std::uint8_t>(),
                                       std::vector<std::uint32_t>(), std::vector<float>()};
  Model::Array array = empty.at(fields.choice("type", kArrayTypes));
  std::visit(
      [&](auto& values) {
        const std::size_t count = fields.integer("count");
        const auto bytes = take(data, count * sizeof values[0]);
        values.resize(count);
        if (count != 0) std::memcpy(values.data(), bytes.data(), bytes.size());
      },
      array);
  return array;
}

Model read_contents(std::uint32_t version, std::span<const std::uint8_t> text,
                    std::span<const std::uint8_t> data) {
  const json description = json::parse(text.begin(), text.end(), [](int depth, json::parse_event_t, json&) {
    if (depth > kMaxDescriptionDepth) refuse("its description is nested too deeply");
    return true;
  });
  JsonFields fields(description);
  Model model;
  if (version == 1) {
    model.graphs = {graph_from_nodes(fields.at("graph"))};
  } else {
    for (const json& graph : fields.at("graphs")) model.graphs.push_back(graph_from_json(graph));
  }
  std::size_t room = kMaxModelFileBytes;
  for (const json& item : fields.at("arrays")) {
    JsonFields array(item);
    const std::string name = array.text("name");
    if (!model.arrays
             .emplace(name,
                      array.has("bits") ? read_packed(array, data, room, model) : read_array(array, data))
             .second)
      refuse("it has two arrays called " + quote_name(name));
    array.finish();
  }
  fields.finish();
  if (!data.empty()) refuse("it has bytes after its last array");
  return model;
}

}  // namespace

Model parse_model(std::span<const std::uint8_t> file) {
  const Header header = read_header(file);
  const auto contents = file.subspan(sizeof header);
  try {
    Model model = read_contents(header.version, contents.first(header.description_bytes),
                                contents.subspan(header.description_bytes));
    model.hash = header.hash;
    check_model(model);
    return model;
  } catch (const json::exception& error) {
    refuse(std::string("its description is malformed: ") + error.what());
  }
}

StoredForm stored_form(const Model& model, const std::string& array) {
  json fields;
  const std::size_t packed_bytes = write_packed(model, array, fields).size();
  if (packed_bytes == 0) {
    return std::visit(
        [](const auto& values) {
          return StoredForm{values.size() * sizeof values[0], Packing::kNone, 8 * sizeof values[0]};
        },
        model.arrays.at(array));
  }
  const Packing packing = fields.contains("trellis")  ? Packing::kTrellis
                          : fields.contains("sparse") ? Packing::kSparse
                                                      : Packing::kNarrow;
  return {packed_bytes, packing, fields["bits"]};
}

std::vector<std::uint8_t> serialise_model(const Model& model) {
  json arrays = json::array();
  std::vector<std::uint8_t> data;
  for (const auto& entry : model.arrays) {
    std::visit(
        [&](const auto& values) {
          arrays.push_back({{"name", entry.first},
                            {"type", kArrayTypes.at(entry.second.index())},
                            {"count", values.size()}});
          const std::vector<std::uint8_t> packed = write_packed(model, entry.first, arrays.back());
          const std::span plain(reinterpret_cast<const std::uint8_t*>(values.data()),
                                values.size() * sizeof values[0]);
          const auto bytes = packed.empty() ? plain : std::span(packed);
          data.insert(data.end(), bytes.begin(), bytes.end());
        },
        entry.second);
  }
  json graphs = json::array();
  for (const Graph& graph : model.graphs) graphs.push_back(graph_to_json(graph));
  const std::string text = json{{"graphs", graphs}, {"arrays", arrays}}.dump();
  Header header{.description_bytes = text.size()};
  std::vector<std::uint8_t> file(sizeof header + text.size() + data.size());
  std::copy(data.begin(), data.end(), std::copy(text.begin(), text.end(), file.begin() + sizeof header));
  std::memcpy(file.data(), &header, sizeof header);
  header.hash = hash_of(file);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace nvc
