#include "codec/encoder/exact/exact_encoder.h"

#include "codec/encoder/bit_price.h"
#include "codec/encoder/exact/motion_hints.h"
#include "codec/encoder/exact/network_blocks.h"
#include "codec/encoder/exact/pointer_choice.h"

namespace nvc {
namespace {

// One way to code a frame, set aside while another is tried.
struct Attempt {
  Attempt(FrameJob& job, const CodedFrame& blank)
      : coded(std::exchange(job.coded, blank)), picture(*job.references.own) {}

  void restore(FrameJob& job) {
    job.coded = std::move(coded);
    static_cast<DecodedPicture&>(*job.references.own) = std::move(picture);
  }

  CodedFrame coded;
  DecodedPicture picture;
};

void start_without_networks(FrameJob& job) {
  job.coded.has_network = false;
  job.coded.header.weights = {};
  job.references.start(job.coded);
}

bool is_pan(const ExactMap& map) {
  const auto moves = [](const ExactBlock& block) {
    return block.has_vector() && block.vector.source != ExactSource::kOwn && block.vector.moves();
  };
  return 2 * std::ranges::count_if(map.blocks, moves) > std::ssize(map.blocks);
}

bool uses_long_term(const ExactMap& map) {
  return std::ranges::any_of(map.blocks, [](const ExactBlock& block) {
    return block.has_vector() && block.vector.source == ExactSource::kLongTerm;
  });
}

// In 8-bit values. A plane counts as much as in (6Y + U + V) / 8 if all have the same error.
double weighted_error(const HostPlanes& a, const HostPlanes& b, bool is_rgb) {
  double total = 0;
  for (std::size_t index = 0; index < a.size(); ++index) {
    const HostPlane& plane = a[index];
    const std::int64_t sum = squared_error(plane, b[index], BlockArea(plane));
    const double weight = is_rgb ? 4.0 / 9 : index == 0 ? 1 : (1 << (plane.shift_x + plane.shift_y)) / 6.0;
    total += weight * static_cast<double>(sum) / (1 << 2 * (plane.bit_depth - 8));
  }
  return total;
}

}  // namespace

ExactEncoder::ExactEncoder(const Engine& engine, const FrameLayout& layout, Queue& queue, StageClock& clock,
                           NetworkEncoder& networks)
    : engine_(engine), layout_(layout), queue_(queue), clock_(clock), networks_(networks) {}

void ExactEncoder::code(Job& job) {
  DecodedPicture& own = *job.references.own;
  const ExactFrames frames(networks_.converter(), job.references);
  ExactMemory memory;
  if (const auto& l0 = job.references.l0; l0 && l0->memory) memory = *l0->memory;
  memory.original = job.original;
  const CodedFrame blank = job.coded;
  job.lossless ? code_lossless(job, frames) : code_screen(job, frames, memory);
  try_linear(job, frames, blank);
  own.frame = host_frame(networks_.converter(), own);
  queue_.wait();
  if (layout_.alpha) code_alpha(job, frames, memory);
  if (job.lossless) memory.original = own.frame;
  own.memory = std::make_shared<const ExactMemory>(std::move(memory));
}

float ExactEncoder::palette_step(const Job& job) const {
  return engine_.model().step(minimum(job.palette_qp_code + job.raised_by, kQpCodes - 1));
}

// What is drawn tends to stay, so its errors have at least a keyframe's price.
float ExactEncoder::lasting_step(const Job& job) const {
  return minimum(engine_.model().step(job.coded.header.qp_code), palette_step(job));
}

ExactSources ExactEncoder::sources_of(const Job& job, const ExactFrames& frames, PlaneGroup group) const {
  ExactSources sources{.keeps_ends = group == kAlpha, .is_rgb = layout_.chroma == ChromaFormat::kRgb};
  const auto references = job.references.all();
  for (int source = 0; source < std::ssize(references); ++source) {
    if (references.at(source) == nullptr || !references.at(source)->memory) continue;
    sources.originals.at(source) = planes_of(references.at(source)->memory->original, group);
    sources.decoded.at(source) = frames.planes(source, group);
  }
  sources.originals.back() = planes_of(job.original, group);
  // A little more than coding it anew would leave.
  const float step = maximum(palette_step(job), engine_.model().step(job.coded.header.qp_code)) *
                     static_cast<float>(1 << (layout_.bit_depth - 8));
  sources.tolerance = job.lossless ? 0 : step * step / 6;
  return sources;
}

// What only seems to be a screen may be smaller as a camera's picture.
void ExactEncoder::code_lossless(Job& job, const ExactFrames& frames) {
  clock_.enter("exact search");
  const ExactSources sources = sources_of(job, frames, kColour);
  const CodedFrame blank = job.coded;
  const ExactMap map = choose_exact_modes(sources, ExactMode::kLinear, job.is_screen);
  code_losslessly(job, frames, map);
  if (!job.is_screen || map.count(ExactMode::kLinear) < map.count(ExactMode::kPalette) / 2 + 8) return;
  Attempt first(job, blank);
  code_losslessly(job, frames, choose_exact_modes(sources, ExactMode::kLinear, false));
  if (write_packet(first.coded).bytes.size() <= write_packet(job.coded).bytes.size()) first.restore(job);
}

void ExactEncoder::code_losslessly(Job& job, const ExactFrames& frames, const ExactMap& map) {
  // In 8-bit values. It sets what the search pays for a vector.
  constexpr float kSearchStep = 4;
  job.coded.has_network = false;
  job.coded.is_guided = !job.coded.is_intra() && map.count(ExactMode::kLinear) > 0;
  job.references.start(job.coded);
  if (job.coded.is_guided) {
    networks_.code_motion_alone(job, kSearchStep, [&](int x, int y) {
      constexpr int kCells = kExactBlock / kCellSize;
      const ExactMode mode = map.blocks[y / kCells * map.columns + x / kCells].mode;
      return mode == ExactMode::kLinear;
    });
  }
  code_exact(job, frames, kColour, map, nullptr);
  job.references.own->layers = job.source;
}

// The modes come from rules of thumb, and then from a trial. Where the palette model still takes many bits,
// the networks get a try at all its blocks.
void ExactEncoder::code_screen(Job& job, const ExactFrames& frames, ExactMemory& memory) {
  if (!job.is_screen || job.effort.skips_all) return networks_.code(job, {}, [] {});
  clock_.enter("exact search");
  const ExactSources sources = sources_of(job, frames, kColour);
  ExactMap map = choose_exact_modes(sources, ExactMode::kNetwork, true);
  if (follow_pointer(sources, map)) return code_mixed(job, frames, map, memory);
  hint_motion(job, map);
  align_with_networks(map);
  // With little else, an exact layer is not worth the references' fractional bits.
  const auto is_mostly_network = [&] {
    return map.count(ExactMode::kNetwork) * 10 > std::ssize(map.blocks) * 7;
  };
  if (is_mostly_network() && (!job.is_drawn || map.count(ExactMode::kNetwork) == std::ssize(map.blocks)))
    return networks_.code(job, {}, [] {});
  const CodedFrame blank = job.coded;
  if (map.count(ExactMode::kPalette) == 0 || !try_palette(job, frames, map, memory.quantisers[kColour])) {
    job.coded = blank;
    code_mixed(job, frames, map, memory);
  }
  // Text that the networks have coded once teaches the palette model nothing, and is coded again when it is
  // copied. So a choice of the palette model stands until much of the picture is new.
  const bool is_much = map.count(ExactMode::kPalette) * 4 > std::ssize(map.blocks);
  if (memory.prefers_palette.value_or(job.is_drawn) && !is_much && !job.rings && !job.coded.is_intra())
    return;
  // Their motion says a pan in fewer bytes, and where they run anyway, so may their skip blocks what is
  // copied.
  const bool tries_whole = job.coded.has_network || is_pan(map);
  const std::size_t bytes = job.coded.exact[kColour] ? job.coded.exact[kColour]->size() : 0;
  if (tries_whole ? bytes < 16 : map.count(ExactMode::kPalette) == 0 || bytes < 100) return;

  // What the palette model learns serves later frames too, so some of its bits do not count. But ringing
  // never repeats.
  const double invested_share = job.rings ? 0 : 0.5;
  const double cost = cost_of(job, frames) - invested_share * 8 * static_cast<double>(bytes);
  Attempt first(job, blank);
  for (ExactBlock& block : map.blocks) {
    if (block.mode == ExactMode::kPalette || block.vector.source == ExactSource::kOwn)
      block = {ExactMode::kNetwork};
  }
  tries_whole || is_mostly_network() ? networks_.code(job, {}, [] {}) : code_mixed(job, frames, map, memory);
  memory.prefers_palette = cost <= cost_of(job, frames);
  if (*memory.prefers_palette) first.restore(job);
}

// At the finest steps, the networks can take more for a screen's photos than coding them without loss does.
void ExactEncoder::try_linear(Job& job, const ExactFrames& frames, const CodedFrame& blank) {
  constexpr float kCoarsestStep = 3;
  if (!job.coded.has_network || !(job.is_drawn || job.coded.exact[kColour]) || job.effort.skips_all ||
      lasting_step(job) > kCoarsestStep)
    return;
  Attempt first(job, blank);
  start_without_networks(job);
  code_exact(job, frames, kColour,
             choose_exact_modes(sources_of(job, frames, kColour), ExactMode::kLinear, true), nullptr);
  if (write_packet(first.coded).bytes.size() < write_packet(job.coded).bytes.size()) first.restore(job);
}

void ExactEncoder::hint_motion(const Job& job, const ExactMap& map) {
  const Buffer& start = job.search_start;
  if (job.coded.is_intra() || start.size() == 0) return;
  std::vector<MotionCell> hints(start.size() / sizeof(MotionCell));
  queue_.copy(hints.data(), start.data(), start.size());
  queue_.wait();
  add_motion_hints(map, hints);
  queue_.copy(start.data(), hints.data(), start.size());
  queue_.wait();
}

// Codes the map with the source in place of the networks' blocks, and gives them what turns out costly. If
// they have none, that has coded the frame.
bool ExactEncoder::try_palette(Job& job, const ExactFrames& frames, ExactMap& map,
                               PaletteQuantiser& quantiser) {
  start_without_networks(job);
  job.references.own->frame = networks_.converter().duplicate(job.original);
  PaletteTrial trial{planes_of(job.references.own->frame, kColour), std::vector<int>(map.blocks.size())};
  PaletteQuantiser adapted = quantiser;
  code_exact(job, frames, kColour, map, &adapted, trial.spent);
  leave_costly_blocks(sources_of(job, frames, kColour), trial, lasting_step(job), map);
  if (map.count(ExactMode::kNetwork) > 0) return false;
  quantiser = std::move(adapted);
  return true;
}

void ExactEncoder::code_mixed(Job& job, const ExactFrames& frames, const ExactMap& map, ExactMemory& memory) {
  map.count(ExactMode::kNetwork) > 0 ? networks_.code(job, unneeded_blocks(map), [] {})
                                     : start_without_networks(job);
  code_exact(job, frames, kColour, map, &memory.quantisers[kColour]);
  job.references.own->layers.clear();
}

void ExactEncoder::code_alpha(Job& job, const ExactFrames& frames, ExactMemory& memory) {
  clock_.enter("exact search");
  const ExactSources sources = sources_of(job, frames, kAlpha);
  ExactMap map = choose_exact_modes(sources, job.lossless ? ExactMode::kLinear : ExactMode::kPalette, true);
  if (!job.lossless && job.coded.has_network) leave_soft_blocks(sources, map);
  if (map.count(ExactMode::kNetwork) > 0) networks_.code_soft_alpha(job, unneeded_blocks(map), field_of(job));
  code_exact(job, frames, kAlpha, map, job.lossless ? nullptr : &memory.quantisers[kAlpha]);
}

// From its picture or its bytes, since the last search may have been another attempt's.
std::vector<MotionCell> ExactEncoder::field_of(const Job& job) const {
  if (!job.coded.has_motion()) return {};
  const FieldFormat format = job.coded.field_format(layout_);
  std::vector<MotionCell> field(row_offset(format.rows, format.columns));
  if (const Buffer& resolved = job.references.own->field; resolved.size() > 0) {
    queue_.copy(field.data(), resolved.data(), resolved.size());
    queue_.wait();
  } else {
    decode_motion(job.coded.motion, format, field, engine_.host_threads());
  }
  return field;
}

void ExactEncoder::code_exact(Job& job, const ExactFrames& frames, PlaneGroup group, const ExactMap& map,
                              PaletteQuantiser* quantiser, std::span<int> spent) {
  clock_.enter("exact layers");
  const ExactSources sources = sources_of(job, frames, group);
  ExactTarget target = exactly(sources.own());
  if (quantiser != nullptr) {
    if (map.count(ExactMode::kPalette) > 0) quantiser->adapt(sources, map, palette_step(job));
    target = quantiser->target(sources, map, engine_.model().step(job.coded.header.qp_code));
  }
  target.spent = spent;
  const std::vector<MotionCell> field = field_of(job);
  const ExactPictures pictures = frames.pictures(group, field);
  job.coded.exact.at(group) = encode_exact_layer(map, target, pictures, job.references.own->exact.at(group),
                                                 slice_threads(engine_, queue_));
  if (uses_long_term(map))
    job.coded.header.long_term = static_cast<int>(job.place.index - job.place.long_term);
}

// In bits, with its errors at their price.
double ExactEncoder::cost_of(const Job& job, const ExactFrames& frames) const {
  const double step = lasting_step(job);
  const double error =
      weighted_error(planes_of(job.original, kColour), frames.pictures(kColour, {})[ExactSource::kOwn],
                     layout_.chroma == ChromaFormat::kRgb);
  return 8.0 * static_cast<double>(write_packet(job.coded).bytes.size()) +
         error / (kErrorPerBit * step * step);
}

}  // namespace nvc
