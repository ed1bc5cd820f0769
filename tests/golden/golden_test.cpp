// The streams in data/golden pin the format: every back end, compiler and processor decodes them alike.
#include <gmock/gmock.h>

#include <set>

#include "codec/decoder/decoder.h"
#include "codec/syntax/block_map.h"
#include "codec/syntax/exact/exact_map.h"
#include "codec/syntax/packet_syntax.h"
#include "entropy/bytes.h"
#include "kernels/runtime/thread_pool.h"
#include "nn/model.h"
#include "tests/golden/digest.h"

namespace nvc::test {
namespace {

// By the name of their stream.
std::map<std::string, std::string> expected_digests() {
  std::map<std::string, std::string> lines;
  std::ifstream file(kGoldenFolder / "hashes.txt");
  for (std::string line; std::getline(file, line);) lines[line.substr(line.rfind(' ') + 1)] = line;
  return lines;
}

TEST(Golden, EveryBackEndGivesTheHashes) {
  const auto digests = expected_digests();
  ASSERT_FALSE(digests.empty());
  for (const auto& device : open_all_devices(2)) {
    for (const auto& [name, expected] : digests) EXPECT_EQ(digest(name, device), expected) << device->name();
  }
}

TEST(Golden, MetadataIsReadAsItWasWritten) {
  const Bytes cut = read_golden("v2_cut.nvc");
  EXPECT_TRUE(ContainerReader(memory_source(cut)).header().metadata == golden_metadata());
  EXPECT_EQ(find_stream_end(cut).value().hidden, 2);
  const Bytes old = read_golden("audio.nvc");
  EXPECT_EQ(ContainerReader(memory_source(old)).header().metadata.tracks.at(0).properties.tag("language"),
            "fra");
}

// Follows the maps of the exact layers, of which only the contexts pass from frame to frame.
void note_exact_maps(const std::string& name, std::set<std::string>& seen) {
  const Bytes stream = read_golden(name);
  ContainerReader reader(memory_source(stream));
  const FrameLayout& layout = reader.header().format.layout;
  ExactMapContexts contexts;
  while (const auto packet = reader.read()) {
    const CodedFrame frame = parse_packet(*packet);
    // A B frame may start from either reference.
    if (!frame.exact[kColour] || frame.header.kind == FrameKind::kBidirectional) return;
    ByteReader in(*frame.exact[kColour]);
    for (auto slices = in.varint(); slices > 0; --slices) {
      in.take(in.varint());
      seen.insert("slices");
    }
    BitCoder coder(in.take(in.remaining()));
    ExactMap map(layout.width, layout.height);
    if (packet->keyframe) contexts = {};
    code_exact_map(coder, contexts, map);
    if (packet->keyframe) contexts = {};
    for (const ExactBlock& block : map.blocks) {
      seen.insert(
          std::array{"copy", "palette", "linear", "network", "overlay"}.at(static_cast<int>(block.mode)));
      seen.insert(std::array{"L0", "L1", "long-term", "own"}.at(static_cast<int>(block.vector.source)));
      if (block.vector.y != 0 && block.vector.source == ExactSource::kL0) seen.insert("vector");
    }
  }
}

TEST(Golden, TheStreamsCoverTheExactLayers) {
  std::set<std::string> seen;
  for (const auto& entry : expected_digests()) note_exact_maps(entry.first, seen);
  EXPECT_THAT(seen, testing::IsSupersetOf({"slices", "copy", "palette", "linear", "network", "overlay",
                                           "long-term", "own", "vector"}));
}

TEST(Golden, TheStreamsCoverTheDerivedFields) {
  std::set<std::string> seen;
  ThreadPool threads(1);
  for (const char* const name : {"v2_zoom.nvc", "v2_zoom_low_delay.nvc"}) {
    const Bytes stream = read_golden(name);
    ContainerReader reader(memory_source(stream));
    while (const auto packet = reader.read()) {
      const CodedFrame frame = parse_packet(*packet);
      const FieldFormat format = frame.field_format(reader.header().format.layout);
      std::vector<MotionCell> field(row_offset(format.rows, format.columns));
      const Derivation derivation = decode_motion(frame.motion, format, field, threads);
      const std::string kind = frame.header.kind == FrameKind::kBidirectional ? "B" : "P";
      if (derivation.temporal)
        seen.insert(kind + (derivation.matches && kind == "B" ? " matched" : " temporal"));
      if (derivation.global) seen.insert(kind + " global");
    }
  }
  EXPECT_THAT(seen, testing::IsSupersetOf({"B matched", "P temporal", "B global", "P global"}));
}

TEST(Golden, TheStreamsCoverTheDefaultModelsGraphs) {
  const auto model = default_model();
  std::set<int> seen;
  for (const auto& entry : expected_digests()) {
    const Bytes stream = read_golden(entry.first);
    ContainerReader reader(memory_source(stream));
    if (reader.header().model_hash != model->hash) continue;
    while (const auto packet = reader.read()) {
      const CodedFrame frame = parse_packet(*packet);
      if (!frame.symbols.payload.empty()) seen.insert(frame.header.graph);
    }
  }
  EXPECT_EQ(seen.size(), model->graphs.size());
}

TEST(Golden, TheStreamsCoverTheSyntax) {
  std::set<std::string> seen;
  const auto note = [&](bool holds, const char* feature) {
    if (holds) seen.insert(feature);
  };
  for (const auto& entry : expected_digests()) {
    const Bytes stream = read_golden(entry.first);
    ContainerReader reader(memory_source(stream));
    const FrameLayout& layout = reader.header().format.layout;
    seen.insert(std::to_string(layout.bit_depth) + " bits");
    seen.insert(std::array{"grey", "4:2:0", "4:2:2", "4:4:4", "RGB"}.at(static_cast<int>(layout.chroma)));
    note(layout.width % 2 == 1, "odd size");
    note(!reader.header().metadata.tracks.empty(), "audio");
    note(reader.header().has_model, "model");
    const auto inspect = make_packet_inspector(reader.header().format);
    while (const auto packet = reader.read()) {
      const CodedFrame frame = parse_packet(*packet);
      const bool halved = inspect(*packet).halved;
      const FrameLayout coded = layout.halved(halved);
      note(halved && !packet->keyframe, "half size");
      note(packet->hidden, "hidden frame");
      note(true, frame.header.version == 1 ? "packet version 1" : "packet version 2");
      note(packet->keyframe && reader.frames_passed() > 1, "later keyframe");
      note(frame.header.kind == FrameKind::kBidirectional, "B frame");
      note(frame.header.second.has_value(), "second reference");
      note(!packet->keyframe && frame.header.timestamp_offset != 0, "uneven times");
      note(frame.header.motion_slices > 1, "slices");
      note(!frame.hidden_layer.empty(), "intra block copy");
      note((frame.hidden_layer.empty() ? frame : parse_hidden_layer(frame)).keyframe.chroma_qp_offsets[0] > 0,
           "chroma QP offset");
      if (frame.block_map) {
        const BlockMap map = decode_block_map(*frame.block_map, padded(coded.width), padded(coded.height));
        note(map.varies_qp(), "QPs of blocks");
        note(map.skips_any() && !map.packed, map.skips_all() ? "skipped frame" : "skip blocks");
        note(map.packed, "packed active blocks");
      }
      note(!frame.details[1].block_map.empty() && !packet->keyframe, "detail layer");
      note(frame.exact[kAlpha].has_value(), "alpha");
      note(frame.soft_alpha && !packet->keyframe, "soft alpha");
      note(frame.is_guided, "lossless motion");
      note(frame.header.weights != ReferenceWeights(), "weights");
      note(frame.symbols.lane_bytes.size() > 1, "lanes");
    }
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAreArray({"8 bits",
                                                        "10 bits",
                                                        "12 bits",
                                                        "16 bits",
                                                        "grey",
                                                        "4:2:0",
                                                        "4:2:2",
                                                        "4:4:4",
                                                        "RGB",
                                                        "detail layer",
                                                        "alpha",
                                                        "soft alpha",
                                                        "lossless motion",
                                                        "weights",
                                                        "odd size",
                                                        "audio",
                                                        "model",
                                                        "later keyframe",
                                                        "B frame",
                                                        "second reference",
                                                        "uneven times",
                                                        "intra block copy",
                                                        "chroma QP offset",
                                                        "slices",
                                                        "QPs of blocks",
                                                        "skipped frame",
                                                        "skip blocks",
                                                        "packed active blocks",
                                                        "lanes",
                                                        "hidden frame",
                                                        "half size",
                                                        "packet version 1",
                                                        "packet version 2"}));
}

}  // namespace
}  // namespace nvc::test
