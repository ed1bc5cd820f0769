#include "codec/syntax/exact/overlay.h"

#include "codec/syntax/exact/exact_layer.h"
#include "kernels/runtime/error.h"

namespace nvc {
namespace {

// The flags of a luma sample.
constexpr int kCovers = 1;
constexpr int kSecond = 2;
constexpr int kShades = 4;

// What a sample can be made of.
struct Ingredients {
  int l0;
  int l1;
  int moved;
  int relief;  // by how much that stands out from the other reference at the same place

  [[nodiscard]] int value(int flags) const {
    if ((flags & kCovers) != 0) return moved;
    return ((flags & kSecond) != 0 ? l1 : l0) + ((flags & kShades) != 0 ? relief : 0);
  }
};

class OverlaySyntax {
 public:
  OverlaySyntax(BitCoder& coder, OverlayContexts& contexts, const ExactPictures& pictures,
                const ExactTarget& target)
      : coder_(coder),
        contexts_(contexts),
        pictures_(pictures),
        target_(target),
        own_(pictures[ExactSource::kOwn]),
        stride_(own_[0].width + 2),
        mask_(row_offset(own_[0].height + 1, stride_)) {}

  void code_block(int left, int top, const ExactVector& vector) {
    if (vector.source > ExactSource::kL1 || pictures_[ExactSource::kL0].empty())
      throw Error(ErrorKind::kDamaged, "an overlay needs a picture that it lacks");
    for (std::size_t index = 0; index < own_.size(); ++index) {
      const HostPlane& plane = own_[index];
      for (int y = top >> plane.shift_y; y < minimum((top + kExactBlock) >> plane.shift_y, plane.height);
           ++y) {
        for (int x = left >> plane.shift_x; x < minimum((left + kExactBlock) >> plane.shift_x, plane.width);
             ++x) {
          const Ingredients from = ingredients(index, x, y, vector);
          if (index == 0) code_flags(x, y, vector, from);
          plane.set(x, y, blend(plane, x, y, from));
        }
      }
    }
  }

 private:
  [[nodiscard]] std::uint8_t* flags_at(int x, int y) { return &mask_[row_offset(y + 1, stride_) + x + 1]; }

  [[nodiscard]] Ingredients ingredients(std::size_t index, int x, int y, const ExactVector& vector) const {
    const std::array planes = {pictures_[ExactSource::kL0][index], pictures_[ExactSource::kL1][index]};
    std::array<int, 2> moved{};
    for (int side = 0; side < 2; ++side) read_copy(planes[side], vector, x, y, 1, &moved[side]);
    const int side = static_cast<int>(vector.source);
    return {planes[0].at(x, y), planes[1].at(x, y), moved[side], moved[side] - moved[1 - side]};
  }

  // The mean over the luma samples that it stands for.
  [[nodiscard]] int blend(const HostPlane& plane, int x, int y, const Ingredients& from) {
    int sum = 2;
    for (int corner = 0; corner < 4; ++corner) {
      sum += from.value(
          *flags_at(minimum((x << plane.shift_x) + (corner & plane.shift_x), own_[0].width - 1),
                    minimum((y << plane.shift_y) + (corner >> 1 & plane.shift_y), own_[0].height - 1)));
    }
    return clamped(sum >> 2, 0, plane.max_value());
  }

  [[nodiscard]] int neighbours_with(const std::uint8_t* own, int flag, int count) const {
    const std::array places = {-1, -stride_, -stride_ - 1, -stride_ + 1};
    int context = 0;
    for (int i = 0; i < count; ++i) context |= (own[places[i]] & flag) != 0 ? 1 << i : 0;
    return context;
  }

  // What each set of a luma sample's flags costs in the other planes, which follow them.
  [[nodiscard]] std::array<std::int64_t, 2 * kShades> colour_costs(int luma_x, int luma_y,
                                                                   const ExactVector& vector) const {
    std::array<std::int64_t, 2 * kShades> costs{};
    for (std::size_t index = 1; index < own_.size(); ++index) {
      const HostPlane& plane = own_[index];
      const int x = luma_x >> plane.shift_x;
      const int y = luma_y >> plane.shift_y;
      SampleChoice choice;
      target_.choose(index, x, y, {&choice, 1});
      const Ingredients from = ingredients(index, x, y, vector);
      for (int flags = 0; flags < 2 * kShades; ++flags)
        costs[flags] += choice.cost(from.value(flags), 0) >> (plane.shift_x + plane.shift_y);
    }
    return costs;
  }

  void code_flags(int x, int y, const ExactVector& vector, const Ingredients& from) {
    SampleChoice choice;
    std::array<std::int64_t, 2 * kShades> colour{};
    if (coder_.writes()) {
      target_.choose(0, x, y, {&choice, 1});
      colour = colour_costs(x, y, vector);
    }
    std::uint8_t* const own = flags_at(x, y);
    // An encoder weighs the best that can follow a one against the best that can follow a zero.
    int flags = 0;
    const auto code = [&](int flag, Counter& counter) {
      std::array<std::int64_t, 2> costs{INT64_MAX, INT64_MAX};
      for (int rest = 0; rest < 2 * kShades && coder_.writes(); rest += flag) {
        const int bit = (rest & flag) != 0 ? 1 : 0;
        costs[bit] =
            minimum(costs[bit], choice.cost(from.value(flags | rest), bit != 0 ? -counter.logit() : 0) +
                                    colour[flags | rest]);
      }
      if (coder_.code(costs[1] < costs[0], counter)) flags |= flag;
    };
    const int height = std::abs(from.relief) >> (own_[0].bit_depth - 8);
    const int relief = (height > 0 ? 1 : 0) + (height > 8 ? 1 : 0) + (height > 32 ? 1 : 0);
    code(kCovers, contexts_.covers[relief][neighbours_with(own, kCovers, 4)]);
    if (flags == 0) {
      if (from.l0 != from.l1) {
        code(kSecond, contexts_.second[neighbours_with(own, kSecond, 2)]);
      } else {
        flags |= (own[-1] | own[-stride_]) & kSecond;
      }
      if (from.relief != 0) code(kShades, contexts_.shades[relief][neighbours_with(own, kShades, 2)]);
    }
    *own = static_cast<std::uint8_t>(flags);
  }

  BitCoder& coder_;
  OverlayContexts& contexts_;
  const ExactPictures& pictures_;
  const ExactTarget& target_;
  const HostPlanes& own_;
  int stride_;
  std::vector<std::uint8_t> mask_;  // with a margin above and at both sides
};

}  // namespace

// A frame has few samples to learn from. What stood out where it was, or has covered its neighbours, is
// likely to cover.
OverlayContexts::OverlayContexts() {
  constexpr std::array kLogits = {-1500, -1000, -700, -200};
  for (int relief = 0; relief < std::ssize(kLogits); ++relief) {
    for (unsigned near = 0; near < 16; ++near)
      covers[relief][near] = {squash(kLogits[relief] + 300 * (std::popcount(near) + std::popcount(near & 3))),
                              4};
  }
}

void code_overlays(BitCoder& coder, OverlayContexts& contexts, const ExactMap& map,
                   const ExactPictures& pictures, const ExactTarget& target) {
  if (map.count(ExactMode::kOverlay) == 0) return;
  OverlaySyntax syntax(coder, contexts, pictures, target);
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    if (map.blocks[block].mode == ExactMode::kOverlay)
      syntax.code_block(block % map.columns * kExactBlock, block / map.columns * kExactBlock,
                        map.blocks[block].vector);
  }
}

}  // namespace nvc
