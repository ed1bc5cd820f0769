#include "codec/encoder/exact/long_term_choice.h"

namespace nvc {
namespace {

// How many of the runs that are not flat pass the test, which takes their index.
template <class Test>
int count_runs(const std::vector<std::uint32_t>& runs, const Test& test) {
  int count = 0;
  for (std::size_t at = 0; at < runs.size(); ++at) count += runs[at] != 0 && test(at) ? 1 : 0;
  return count;
}

}  // namespace

void LongTermChoice::choose(const PlannedFrame& plan, ScreenTraits traits, FrameHeader& header) {
  if (plan.kind == FrameKind::kIntra) slots_.clear();
  if (!traits.is_screen()) return;
  const Runs& runs = traits.runs;
  const auto lacks = [&](std::int64_t index, std::size_t at) {
    const auto found = recent_.find(index);
    return found == recent_.end() || found->second[at] != runs[at];
  };
  // Fewer runs may agree by chance.
  int most = 3;
  for (const Kept& kept : slots_) {
    const int gained = count_runs(runs, [&](std::size_t at) {
      return kept.runs[at] == runs[at] && lacks(plan.l0, at) && lacks(plan.l1, at);
    });
    if (gained <= most || plan.index - kept.index > kMaxLongTermDistance) continue;
    most = gained;
    header.long_term = static_cast<int>(plan.index - kept.index);
  }
  // What has moved, or is as small as a pointer, escapes the probe.
  for (const Kept& kept : slots_) {
    if (header.long_term == 0 && kept.index != plan.l0 && kept.index != plan.l1 &&
        plan.index - kept.index <= kMaxLongTermDistance)
      header.long_term = static_cast<int>(plan.index - kept.index);
  }
  if (plan.kind == FrameKind::kIntra || (plan.kind == FrameKind::kPredicted && traits.is_still()))
    keep(plan, traits, header);
  recent_[plan.index] = std::move(traits.runs);
  recent_.erase(recent_.begin(), recent_.lower_bound(plan.index - kMaxMiniGop));
}

// A screen that differs from all that are kept takes a free slot, or else that of the one most like it.
void LongTermChoice::keep(const PlannedFrame& plan, const ScreenTraits& traits, FrameHeader& header) {
  const Runs& runs = traits.runs;
  const auto shared = [&](const Kept& kept) {
    return count_runs(runs, [&](std::size_t at) { return kept.runs[at] == runs[at]; });
  };
  auto slot = std::ranges::max_element(slots_, {}, shared);
  if (slot != slots_.end() && shared(*slot) * 16 >= 15 * count_runs(runs, [](std::size_t) { return true; }))
    return;
  if (slots_.size() < kLongTermSlots) slot = slots_.insert(slots_.end(), Kept());
  *slot = {plan.index, runs};
  header.kept_in = static_cast<int>(slot - slots_.begin());
}

}  // namespace nvc
