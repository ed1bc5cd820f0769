#include "codec/encoder/tpl.h"

#include "kernels/runtime/thread_pool.h"

namespace nvc {
namespace {

constexpr int kCellBits = 5;  // of a quarter-pel position
constexpr int kCellSpan = 1 << kCellBits;

// In 256ths. The way back is only approximate, so a reference never takes on all of a residual.
constexpr float kFullGain = 205;

// What one cell of a reference receives.
struct Receipt {
  float inherited = 0;
  float referenced = 0;
  float largest_share = 0;
  std::int16_t back_x = 0;
  std::int16_t back_y = 0;
};

std::vector<Receipt> scatter(const SourceFrame& frame, float boost, bool to_future) {
  const CellGrid grid = cell_grid(frame.picture.view);
  std::vector<Receipt> receipts(grid.size());
  for (int at = 0; at < grid.size(); ++at) {
    const MotionCell& cell = frame.field.data<MotionCell>()[at];
    if (cell.mode == (to_future ? MotionMode::kPast : MotionMode::kFuture)) continue;
    const std::int16_t move_x = to_future ? cell.future_x : cell.past_x;
    const std::int16_t move_y = to_future ? cell.future_y : cell.past_y;
    const int x = at % grid.width * kCellSpan + move_x;
    const int y = at / grid.width * kCellSpan + move_y;
    const float weight = frame.importance[at] * boost * (cell.mode == MotionMode::kBoth ? 0.5F : 1);
    const float inherited = frame.cells()[at].inherited * (1.0F / 65535);
    for (int corner = 0; corner < 4; ++corner) {
      const int column = (x >> kCellBits) + corner % 2;
      const int row = (y >> kCellBits) + corner / 2;
      if (column < 0 || column >= grid.width || row < 0 || row >= grid.height) continue;
      const int area =
          (kCellSpan - std::abs(column * kCellSpan - x)) * (kCellSpan - std::abs(row * kCellSpan - y));
      const float share = weight * static_cast<float>(area) * (1.0F / (kCellSpan * kCellSpan));
      Receipt& receipt = receipts[row * grid.width + column];
      receipt.referenced += share;
      receipt.inherited += share * inherited;
      if (share * inherited <= receipt.largest_share) continue;
      receipt.largest_share = share * inherited;
      receipt.back_x = static_cast<std::int16_t>(-move_x);
      receipt.back_y = static_cast<std::int16_t>(-move_y);
    }
  }
  return receipts;
}

// What one frame gives to one of its references.
struct Link {
  const Propagation* from;
  bool to_future;
  std::vector<Receipt> receipts;

  [[nodiscard]] SourceFrame* reference() const { return to_future ? from->frame->future : from->frame->past; }
};

void deliver(Link& link) {
  std::vector<float>& importance = link.reference()->importance;
  const ReturnPath& path = link.from->path;
  const std::vector<Receipt> receipts = std::move(link.receipts);
  for (std::size_t at = 0; at < receipts.size(); ++at) {
    const Receipt& receipt = receipts[at];
    // The reference moves towards the mean of all that it stands for, weighted by importance.
    const float pull = (receipt.inherited + receipt.referenced) / 2;
    (link.to_future ? path.future_gains : path.past_gains)[at] =
        static_cast<std::uint8_t>(kFullGain * pull / (importance[at] + pull));
    (link.to_future ? path.field[at].future_x : path.field[at].past_x) = receipt.back_x;
    (link.to_future ? path.field[at].future_y : path.field[at].past_y) = receipt.back_y;
    importance[at] += receipt.inherited;
  }
}

}  // namespace

// Only deeper frames refer to a frame, so those of one depth are independent. Each reference takes its links
// in the given order, whatever the threads do.
void propagate_importance(std::span<const Propagation> group, ThreadPool& threads) {
  std::vector<Link> links;
  int deepest = 0;
  for (const Propagation& from : group) {
    deepest = maximum(deepest, from.frame->plan.depth);
    for (int side = 0; side < from.frame->plan.references; ++side) links.push_back({&from, side == 1});
  }
  const auto receive = [&](const SourceFrame* reference) {
    for (Link& link : links) {
      if (link.reference() == reference) deliver(link);
    }
  };
  for (int depth = deepest; depth >= 0; --depth) {
    std::vector<const SourceFrame*> frames;
    std::vector<Link*> outgoing;
    for (Link& link : links) {
      if (link.from->frame->plan.depth != depth) continue;
      outgoing.push_back(&link);
      if (!link.to_future) frames.push_back(link.from->frame);
    }
    if (depth < deepest)
      threads.for_each(static_cast<int>(frames.size()), [&](int index) { receive(frames[index]); });
    threads.for_each(static_cast<int>(outgoing.size()), [&](int index) {
      Link* const link = outgoing[index];
      const Propagation& from = *link->from;
      if (!link->to_future) std::fill_n(from.path.field, from.frame->importance.size(), MotionCell{});
      link->receipts = scatter(*from.frame, from.boost, link->to_future);
    });
  }
  receive(group.back().frame->past);
}

}  // namespace nvc
