#include "codec/encoder/tpl.h"

#include "kernels/runtime/thread_pool.h"

namespace nvc {
namespace {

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

std::vector<Receipt> scatter(const SourceFrame& frame, float boost, bool to_l1) {
  const CellGrid grid = cell_grid(frame.picture.view);
  std::vector<Receipt> receipts(grid.size());
  for (int at = 0; at < grid.size(); ++at) {
    const MotionCell& cell = frame.field.data<MotionCell>()[at];
    if (cell.mode == (to_l1 ? MotionMode::kL0 : MotionMode::kL1)) continue;
    const std::int16_t move_x = to_l1 ? cell.l1_x : cell.l0_x;
    const std::int16_t move_y = to_l1 ? cell.l1_y : cell.l0_y;
    const int x = at % grid.width * kCellSpan + move_x;
    const int y = at / grid.width * kCellSpan + move_y;
    const float weight = frame.tpl_weights[at] * boost * (cell.mode == MotionMode::kBoth ? 0.5F : 1);
    const float inherited = frame.cells()[at].inherited * (1.0F / 65535);
    for (int corner = 0; corner < 4; ++corner) {
      const int column = (x >> kCellSpanBits) + corner % 2;
      const int row = (y >> kCellSpanBits) + corner / 2;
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
  bool to_l1;
  std::vector<Receipt> receipts;

  [[nodiscard]] SourceFrame* reference() const { return to_l1 ? from->frame->l1 : from->frame->l0; }
};

void deliver(Link& link) {
  std::vector<float>& tpl_weights = link.reference()->tpl_weights;
  const ReturnPath& path = link.from->path;
  const std::vector<Receipt> receipts = std::move(link.receipts);
  for (std::size_t at = 0; at < receipts.size(); ++at) {
    const Receipt& receipt = receipts[at];
    // The reference moves towards the mean of all that it stands for, by their TPL weights.
    const float pull = (receipt.inherited + receipt.referenced) / 2;
    (link.to_l1 ? path.l1_gains : path.l0_gains)[at] =
        static_cast<std::uint8_t>(kFullGain * pull / (tpl_weights[at] + pull));
    (link.to_l1 ? path.field[at].l1_x : path.field[at].l0_x) = receipt.back_x;
    (link.to_l1 ? path.field[at].l1_y : path.field[at].l0_y) = receipt.back_y;
    tpl_weights[at] += receipt.inherited;
  }
}

}  // namespace

// Only higher temporal layers refer to a frame, so those of one layer are independent. Each reference takes
// its links in the given order, whatever the threads do.
void propagate_tpl(std::span<const Propagation> mini_gop, ThreadPool& threads) {
  std::vector<Link> links;
  int highest = 0;
  for (const Propagation& from : mini_gop) {
    highest = maximum(highest, from.frame->plan.layer);
    for (int side = 0; side < from.frame->plan.references; ++side) links.push_back({&from, side == 1});
  }
  const auto receive = [&](const SourceFrame* reference) {
    for (Link& link : links) {
      if (link.reference() == reference) deliver(link);
    }
  };
  for (int layer = highest; layer >= 0; --layer) {
    std::vector<const SourceFrame*> frames;
    std::vector<Link*> outgoing;
    for (Link& link : links) {
      if (link.from->frame->plan.layer != layer) continue;
      outgoing.push_back(&link);
      if (!link.to_l1) frames.push_back(link.from->frame);
    }
    if (layer < highest)
      threads.for_each(static_cast<int>(frames.size()), [&](int index) { receive(frames[index]); });
    threads.for_each(static_cast<int>(outgoing.size()), [&](int index) {
      Link* const link = outgoing[index];
      const Propagation& from = *link->from;
      if (!link->to_l1) std::fill_n(from.path.field, from.frame->tpl_weights.size(), MotionCell{});
      link->receipts = scatter(*from.frame, from.boost, link->to_l1);
    });
  }
  receive(mini_gop.back().frame->l0);
}

}  // namespace nvc
