#include "codec/encoder/exact/pointer_choice.h"

namespace nvc {
namespace {

// Of a block's samples in a plane, how far each is from its guide, and from the nearest of that and the
// unmoved references.
template <class Visit>
void for_each_distance(const HostPlane& plane, const BlockArea& area,
                       const std::array<HostPlane, 2>& references, const ExactVector& guide,
                       const Visit& visit) {
  for (int y = area.y; y < area.y + area.height; ++y) {
    std::array<int, kExactBlock> moved;
    read_copy(references.at(static_cast<int>(guide.source)), guide, area.x, y, area.width, moved.data());
    for (int x = area.x; x < area.x + area.width; ++x) {
      const auto from = [&](int value) { return std::abs(plane.at(x, y) - value); };
      const int guided = from(moved[x - area.x]);
      visit(guided, std::min({guided, from(references[0].at(x, y)), from(references[1].at(x, y))}));
    }
  }
}

// About the mean squared error that an overlay would leave.
float overlay_error(const ExactSources& sources, const ExactMap& map, int block, const ExactVector& vector) {
  std::int64_t error = 0;
  int samples = 0;
  for (std::size_t index = 0; index < sources.own().size(); ++index) {
    const HostPlane& plane = sources.own()[index];
    for_each_distance(plane, {plane, map, block}, {sources.decoded[0][index], sources.decoded[1][index]},
                      vector, [&](int /*guided*/, int least) {
                        error += std::int64_t{least} * least;
                        ++samples;
                      });
  }
  return static_cast<float>(error) / static_cast<float>(samples);
}

// A pointer's soft edge is new wherever it goes over a photo. What is new on a plain background is text.
bool has_new_text(const ExactSources& sources, const ExactMap& map, const std::vector<int>& blocks,
                  const ExactVector& vector) {
  const HostPlane& plane = sources.own()[0];
  bool has_new = false;
  int alike = 0;  // less the others
  for (const int block : blocks) {
    for_each_distance(plane, {plane, map, block}, {sources.originals[0][0], sources.originals[1][0]}, vector,
                      [&](int guided, int least) {
                        alike += guided == 0 ? 1 : -1;
                        has_new = has_new || least > 24 << (plane.bit_depth - 8);
                      });
  }
  return has_new && alike > 0;
}

}  // namespace

bool follow_pointer(const ExactSources& sources, ExactMap& map) {
  constexpr std::size_t kMostBlocks = 24;
  std::vector<int> blocks;
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    if (map.blocks[block].mode != ExactMode::kCopy) blocks.push_back(block);
  }
  if (blocks.size() > kMostBlocks || sources.originals[0].empty() || sources.originals[1].empty())
    return false;
  ExactVector best;
  float least = 0;
  for (const int candidate : blocks) {
    const ExactVector& vector = map.blocks[candidate].vector;
    if (!vector.moves() || vector.source > ExactSource::kL1 || vector == best) continue;
    float error = 0;
    for (const int block : blocks) error += overlay_error(sources, map, block, vector);
    if (best.moves() && error >= least) continue;
    best = vector;
    least = error;
  }
  if (!best.moves() || has_new_text(sources, map, blocks, best)) return false;
  for (const int block : blocks) {
    const bool fits = overlay_error(sources, map, block, best) <= 3 * sources.tolerance;
    map.blocks[block] = {fits ? ExactMode::kOverlay : ExactMode::kPalette, best};
  }
  return true;
}

}  // namespace nvc
