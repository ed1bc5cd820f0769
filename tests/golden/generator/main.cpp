// Adds what is missing to data/golden, from generated pictures. What is there was released, and stays.
#include <cstdio>

#include "codec/container/stream_writer.h"
#include "codec/encoder/encoder.h"
#include "codec/syntax/exact/exact_layer.h"
#include "codec/syntax/packet_syntax.h"
#include "nn/model_file.h"
#include "tests/golden/digest.h"
#include "tests/golden/generator/tiny_model.h"
#include "tests/support/motion.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

struct Recipe {
  const char* name;
  FrameLayout layout;
  int frames;
  EncoderOptions options;
  int noise = 0;            // in 8-bit levels
  bool is_still = false;    // and without noise, but for the patch
  bool has_extras = false;  // uneven times, tags and audio
  bool has_model = false;
  bool has_bands = false;
  bool is_screen = false;       // text, in which every second frame is like the one before
  bool is_cut = false;          // with extras: all kinds of metadata, and the first packets hidden
  bool has_depth_conv = false;  // its model, which is not kept as a file
  std::function<Clip(Random&, const Recipe&)> make;  // in place of the usual pictures
};

Clip scene(Random& random, const Recipe& recipe) {
  return make_scene(random, recipe.layout, recipe.frames, recipe.noise);
}

Clip zoom(Random& random, const Recipe& recipe) {
  return make_clip(random, recipe.layout, recipe.frames, recipe.noise, 0.02);
}

Clip pointer(Random& random, const Recipe& recipe) {
  return make_pointer_over_photo(random, recipe.layout, recipe.frames);
}

Clip sharpening(Random& /*random*/, const Recipe& recipe) {
  return make_soft_clip(recipe.layout, recipe.frames, 5, 6);
}

// It fades to black, and its alpha is soft but for a strip.
Clip fade(Random& random, const Recipe& recipe) {
  const Clip clip = scene(random, recipe);
  return draw_clip(recipe.layout, recipe.frames, [&](int frame, int plane, int x, int y) {
    const int value = sample_of(recipe.layout, clip.frames[frame].data(), plane % 3, x, y);
    if (plane == 3) return x < 8 ? 0 : clamped(value, 1, 254);
    return value * (6 - frame) / 6;
  });
}

// Text that scrolls, beside a video. Another page hides it for a while.
Clip desktop(Random& random, const Recipe& recipe) {
  const FrameLayout& layout = recipe.layout;
  const FrameLayout page{layout.width, 2 * layout.height, 8, ChromaFormat::kGrey};
  const std::array pages = {make_screen(random, page, 1), make_screen(random, page, 1)};
  const Clip video = scene(random, recipe);
  return draw_clip(layout, recipe.frames, [&](int frame, int plane, int x, int y) {
    const int across = x << layout.shift_x(plane);
    const int down = y << layout.shift_y(plane);
    if (across < 32 && down < 32 && frame < 3)
      return sample_of(layout, video.frames[frame].data(), plane, x, y);
    const int value = sample_of(page, pages.at(frame >= 7 && frame < 11 ? 1 : 0).frames[0].data(), 0, across,
                                down + 7 * std::min(frame, 3));
    return plane == 0 ? value : 100 + value / (2 + plane);
  });
}

std::vector<Recipe> recipes() {
  using enum ChromaFormat;
  return {
      {"pyramid.nvc", {64, 48}, 9, {.quality = 60}, 2},
      {"low_delay.nvc", {48, 32}, 11, {.quality = 40, .low_delay = true}},
      {.name = "bands.nvc",
       .layout = {32, 144},
       .frames = 3,
       .options = {.low_delay = true},
       .has_bands = true},
      {"odd_10bit.nvc", {35, 19, 10}, 5, {.quality = 80, .preset = Preset::kSlow}, 3},
      {"one_pixel.nvc", {1, 1}, 3, {}},
      {"still.nvc", {128, 64}, 9, {.quality = 40}, 30, true},
      {"mosaic.nvc", {144, 112}, 5, {.quality = 55, .preset = Preset::kFast}, 40, true},
      {"lanes.nvc", {80, 48}, 2, {.quality = 100}, 20},
      {"audio.nvc", {16, 16}, 7, {.quality = 20, .keyint = 4}, 0, false, true},
      {"embedded.nvc", {40, 24}, 5, {.quality = 70}, 2, false, false, true},
      {.name = "screen.nvc",
       .layout = {256, 192},
       .frames = 4,
       .options = {.quality = 85, .low_delay = true},
       .is_screen = true},
      {"v2_pyramid.nvc", {32, 16}, 70, {.quality = 40, .keyint = 66}},
      {"v2_low_delay.nvc", {48, 32}, 11, {.quality = 40, .low_delay = true}},
      {.name = "v2_cut.nvc",
       .layout = {16, 16},
       .frames = 9,
       .options = {.quality = 20, .keyint = 4, .low_delay = true},
       .has_extras = true,
       .is_cut = true},
      {.name = "v2_depth_conv.nvc",
       .layout = {40, 24},
       .frames = 3,
       .options = {.quality = 70},
       .noise = 2,
       .has_depth_conv = true},
      {.name = "v2_zoom.nvc", .layout = {80, 64}, .frames = 12, .options = {.quality = 35}, .make = zoom},
      {.name = "v2_zoom_low_delay.nvc",
       .layout = {64, 48},
       .frames = 11,
       .options = {.quality = 35, .low_delay = true},
       .make = zoom},
      {.name = "v2_grey.nvc", .layout = {19, 17, 12, kGrey, true}, .frames = 3, .make = scene},
      {.name = "v2_422.nvc",
       .layout = {35, 18, 10, k422},
       .frames = 3,
       .options = {.quality = 75},
       .noise = 60,
       .make = scene},
      {.name = "v2_fade.nvc",
       .layout = {64, 32, 8, kRgb, true},
       .frames = 3,
       .options = {.quality = 65},
       .noise = 9,
       .make = fade},
      {.name = "v2_desktop.nvc",
       .layout = {128, 80},
       .frames = 12,
       .options = {.low_delay = true},
       .noise = 2,
       .make = desktop},
      {.name = "v2_pointer.nvc",
       .layout = {320, 48},
       .frames = 9,
       .options = {.quality = 40},
       .make = pointer},
      {.name = "v2_lossless.nvc",
       .layout = {45, 35},
       .frames = 3,
       .options = {.lossless = true},
       .noise = 2,
       .make = scene},
      {.name = "v2_lossless_16bit.nvc",
       .layout = {17, 33, 16, kRgb, true},
       .frames = 2,
       .options = {.keyint = 1, .lossless = true},
       .noise = 40,
       .has_bands = true,
       .make = scene},
      {.name = "classes_pyramid.nvc", .layout = {48, 32}, .frames = 17, .noise = 9, .make = zoom},
      {"classes_packed.nvc", {144, 112}, 5, {.quality = 55, .preset = Preset::kFast}, 40, true},
      {"classes_low_delay.nvc", {35, 19, 10}, 9, {.quality = 100, .low_delay = true}, 9},
      {.name = "classes_half_size.nvc",
       .layout = {75, 37, 10},
       .frames = 6,
       .options = {.quality = 40, .keyint = 5, .least_pixels_to_halve = 0},
       .make = sharpening},
      {.name = "classes_444.nvc",
       .layout = {35, 18, 8, k444},
       .frames = 3,
       .options = {.quality = 75},
       .noise = 60,
       .make = scene},
  };
}

// A patch moves one way, over a background that pans the other.
Frame draw(const Recipe& recipe, int index, const Texture& texture, Random& random) {
  const FrameLayout& layout = recipe.layout;
  const PictureView shape{nullptr, round_up(layout.width, 2), round_up(layout.height, 2)};
  const int pan = recipe.is_still ? 0 : index;
  std::vector<Sample> background = texture.picture(shape.width, shape.height, 5 * pan, 3 * pan);
  std::vector<Sample> patch = texture.picture(shape.width, shape.height, 900 - 7 * index, -2 * index);
  Frame frame = Frame::allocate(layout);
  for (int plane = 0; plane < 3; ++plane) {
    const int width = layout.plane_width(plane);
    for (int at = 0; at < width * layout.plane_height(plane); ++at) {
      const bool in_patch = 3 * (at % width) < width && 2 * (at / width) < layout.plane_height(plane);
      const PictureView view{(in_patch ? patch : background).data(), shape.width, shape.height};
      const int noise = in_patch || !recipe.is_still ? 64 * random.between(-recipe.noise, recipe.noise) : 0;
      const int sample = view.row(plane, at / width)[at % width] + noise;
      const int level = clamped(sample, 0, kSampleMax) >> (kSampleBits - layout.bit_depth);
      std::memcpy(frame.plane(plane) + at * layout.sample_bytes(), &level, layout.sample_bytes());
    }
  }
  return frame;
}

StreamHeader make_header(const Recipe& recipe, const Engine& engine) {
  if (!recipe.has_extras) return {engine.model_hash(), {recipe.layout}};
  const VideoFormat format{.layout = recipe.layout,
                           .time_base = {1, 1000},
                           .sample_aspect = {4, 3},
                           .color = {ColorRange::kLimited, 9, 16, 9},
                           .orientation = {1, true},
                           .content_light = ContentLight{1000, 400}};
  const Metadata metadata = golden_metadata();
  return {engine.model_hash(), format, recipe.is_cut ? metadata : Metadata{.tracks = {metadata.tracks[0]}}};
}

// The encoder only does this for large pictures in low delay.
Packet with_motion_in_bands(const Packet& packet, const FrameLayout& layout, ThreadPool& threads) {
  if (packet.keyframe) return packet;
  CodedFrame coded = parse_packet(packet);
  const FieldFormat whole = coded.field_format(layout);
  std::vector<MotionCell> field(row_offset(whole.rows, whole.columns));
  const Derivation derivation = decode_motion(coded.motion, whole, field, threads);
  coded.header.motion_slices = 2;
  coded.motion = encode_motion(field, coded.field_format(layout), threads, derivation);
  return write_packet(coded);
}

// And this only for large pictures. Later frames could not follow it, since their models would start
// elsewhere.
Packet with_exact_slices(const Packet& packet, const Frame& frame) {
  CodedFrame coded = parse_packet(packet);
  ExactMap map(frame.layout.width, frame.layout.height);
  map.slices = 2;
  for (ExactBlock& block : map.blocks)
    block.mode = (&block - map.blocks.data()) % 3 == 0 ? ExactMode::kPalette : ExactMode::kLinear;
  const Frame own = Frame::allocate(frame.layout);
  ExactState state;
  coded.exact[kColour] =
      encode_exact_layer(map, exactly(planes_of(frame, kColour)), {{{{}, {}, {}, planes_of(own, kColour)}}},
                         state, [](int count, const auto& body) {
                           for (int index = 0; index < count; ++index) body(index);
                         });
  return write_packet(coded);
}

Bytes encode(const Recipe& recipe, const Engine& engine, std::span<const std::uint8_t> model) {
  Random random(recipe.frames);
  const Texture texture(random);
  const StreamHeader header = make_header(recipe, engine);
  Bytes stream;
  StreamWriter writer([&](auto bytes) { stream.insert(stream.end(), bytes.begin(), bytes.end()); }, header,
                      model);
  const Clip made = recipe.make ? recipe.make(random, recipe) : Clip();
  Encoder encoder(engine, header.format, recipe.options, [&](const Packet& packet) {
    if (recipe.has_bands && recipe.options.lossless)
      return writer.write(with_exact_slices(packet, made.frames.at(writer.container().frames_written())));
    writer.write(
        recipe.has_bands ? with_motion_in_bands(packet, recipe.layout, engine.host_threads()) : packet,
        recipe.is_cut && writer.container().frames_written() < 2);
  });
  const Clip screen = make_screen(random, recipe.layout, recipe.is_screen ? 5 * recipe.frames : 0);
  for (int index = 0; index < recipe.frames; ++index) {
    if (recipe.has_extras) writer.add({0, 40 * index, 40, 0, 0, random.integers<std::uint8_t>(40, 100, 150)});
    Frame frame = recipe.make        ? made.frames[index]
                  : recipe.is_screen ? screen.frames[index / 2 * 5]
                                     : draw(recipe, index, texture, random);
    frame.timestamp = recipe.has_extras ? 40 * index + index % 3 * 7 : index;
    if (recipe.is_cut) writer.add({.track = 2, .timestamp = frame.timestamp, .side_data = {{"afd", {8}}}});
    encoder.send(frame);
  }
  encoder.finish();
  writer.finish(0);
  return stream;
}

void write_golden(const std::string& name, const Bytes& bytes) {
  std::ofstream file(kGoldenFolder / name, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush())
    throw Error(ErrorKind::kFailed, name + ": cannot write");
  fmt::print("{}: {} bytes\n", name, bytes.size());
}

void make_all() {
  const auto device = open_device({DeviceChoice::kCpu});
  if (!std::filesystem::exists(kGoldenFolder / "tiny.nvm"))
    write_golden("tiny.nvm", serialise_model(make_tiny_model()));
  const Bytes model = read_golden("tiny.nvm");
  Bytes hashes = read_golden("hashes.txt");
  for (const Recipe& recipe : recipes()) {
    if (std::filesystem::exists(kGoldenFolder / recipe.name)) continue;
    const Bytes own = recipe.has_depth_conv ? serialise_model(make_tiny_model(true))
                      : recipe.has_model    ? model
                                            : Bytes();
    write_golden(recipe.name,
                 encode(recipe, Engine(device, own.empty() ? default_model() : load_model(own)), own));
    std::ranges::copy(digest(recipe.name, device) + "\n", std::back_inserter(hashes));
  }
  write_golden("hashes.txt", hashes);
}

}  // namespace
}  // namespace nvc::test

int main() {
  try {
    nvc::test::make_all();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
