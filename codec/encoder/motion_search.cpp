#include "codec/encoder/motion_search.h"

#include <algorithm>
#include <utility>

#include "kernels/runtime/error.h"
#include "kernels/table.h"

namespace nvc {
namespace {

constexpr std::size_t kFewestLevels = 3;
constexpr int kLargestTopLevel = 128;
constexpr int kMaxReach = 1024;
constexpr int kMaxRateWeight = 4096;
constexpr int kMaxStrides = 8;
constexpr int kMaxCount = 4096;

void check_pictures(int width, int height, int count) {
  if (width <= 0 || height <= 0 || width % kPictureAlignment != 0 || height % kPictureAlignment != 0 ||
      count < 1 || count > kMaxCount) {
    throw Error(ErrorKind::kUsage, "a motion search needs 1 to 4096 pictures, padded to a multiple of 16");
  }
}

void check_plan(const MotionPlan& plan, int count) {
  bool valid = plan.rate_weight >= 0 && plan.rate_weight <= kMaxRateWeight && plan.lasting_sixteenths >= 0 &&
               plan.lasting_sixteenths <= 16;
  for (const std::vector<int>& reaches : plan.reaches) {
    for (const int reach : reaches) valid = valid && reach >= 0 && reach <= kMaxReach;
  }
  if (!valid)
    throw Error(
        ErrorKind::kUsage,
        "a motion plan needs reaches of 0 to 1024, a rate weight of 0 to 4096, and 0 to 16 sixteenths");
  if (plan.reaches.front().empty())
    throw Error(ErrorKind::kUsage, "a motion plan needs a pass of the largest blocks");
  for (const MotionPlan::RdPass& pass : plan.rd_refine) {
    if (count > 1 || pass.size < 1 || kRootCells % pass.size != 0 || pass.strides < 0 ||
        pass.strides > kMaxStrides)
      throw Error(ErrorKind::kUsage,
                  "RD refinement needs a single picture, nodes of 1, 2, 4 or 8 cells and 0 to 8 strides");
  }
}

// Whether a pass of the earlier reach takes every stride that one of the later reach does.
bool covers(int earlier, int later) {
  while (earlier > later) earlier /= 2;
  return earlier == later;
}

}  // namespace

template <class T>
T* MotionSearch::allocate(Device& device, std::ptrdiff_t per_picture) {
  return memory_.emplace_back(device.allocate(static_cast<std::size_t>(per_picture * count_) * sizeof(T)))
      .template data<T>();
}

MotionSearch::MotionSearch(Device& device, int width, int height, int count, const Buffer& spare)
    : kernels_(device.kernels().search),
      count_(count),
      planes_{.width = width, .height = height, .phases = kQuarterPelPhases} {
  check_pictures(width, height, count);
  planes_.bytes = std::cmp_less(spare.size(), count * planes_.picture_bytes())
                      ? allocate<std::uint8_t>(device, planes_.picture_bytes())
                      : memory_.emplace_back(spare).data<std::uint8_t>();
  SearchPlanes level = planes_;
  while (pyramid_.size() < kFewestLevels || std::max(level.width, level.height) > kLargestTopLevel) {
    level = {.width = ceil_div(level.width, 2), .height = ceil_div(level.height, 2)};
    level.bytes = allocate<std::uint8_t>(device, level.picture_bytes());
    const std::ptrdiff_t blocks =
        row_offset(ceil_div(level.height, kProposalBlock), ceil_div(level.width, kProposalBlock));
    pyramid_.push_back({level, allocate<Proposal>(device, 2 * blocks)});
  }
  for (int size = kLargestMotionBlock; size >= kCellSize; size /= 2) {
    BlockField& field =
        fields_.emplace_back(BlockField{.columns = ceil_div(width, size), .rows = ceil_div(height, size)});
    if (size > kCellSize) field.cells = allocate<MotionCell>(device, row_offset(field.rows, field.columns));
  }
  states_ = allocate<BlockState>(device, row_offset(fields_.back().rows, fields_.back().columns));
  memos_ = device.allocate(kernels_.memo_bytes * cells_in(fields_.front()));
  const int cells = fields_.back().rows * fields_.back().columns;
  tree_ = {allocate<MotionKey>(device, cells), allocate<std::uint8_t>(device, cells), fields_.back().columns,
           fields_.back().rows};
  choices_ = allocate<MotionKey>(device, cells);
}

void MotionSearch::search(Queue& queue, const MotionPlan& plan, const PictureView& source,
                          const PictureView& l0, const PictureView& l1, bool two_references, float step,
                          MotionCell* field) {
  load(queue, {.shared = {.step = step, .two_references = two_references ? 1 : 0}}, source, l0, l1);
  find(queue, plan, field);
}

void MotionSearch::search(Queue& queue, const MotionPlan& plan, const PictureView& source,
                          const PictureView& l0, const PictureView& l1, const SearchSettings* settings,
                          MotionCell* field) {
  load(queue, {.individual = settings}, source, l0, l1);
  find(queue, plan, field);
}

std::size_t MotionSearch::cells_in(const BlockField& field) const {
  return row_offset(field.rows, field.columns) * count_;
}

std::size_t MotionSearch::result_bytes() const {
  std::size_t cells = 0;
  for (const BlockField& field : fields_) cells += cells_in(field);
  return cells * sizeof(MotionCell);
}

void MotionSearch::save_result(Queue& queue, MotionCell* result) const {
  for (const BlockField& field : fields_) {
    queue.copy(result, field.cells, cells_in(field) * sizeof(MotionCell));
    result += cells_in(field);
  }
}

const MotionCell* MotionSearch::cells_of(const MotionCell* result) const {
  return result + result_bytes() / sizeof(MotionCell) - cells_in(fields_.back());
}

void MotionSearch::load(Queue& queue, const SearchBatch& batch, const PictureView& source,
                        const PictureView& l0, const PictureView& l1) {
  for (const PictureView& view : {source, l0, l1}) {
    if (view.width != planes_.width || view.height != planes_.height) {
      throw Error(ErrorKind::kUsage, "a picture differs in size from what its motion search was made for");
    }
  }
  batch_ = batch;
  batch_.count = count_;
  kernels_.interpolate(queue, {batch_, source, l0, l1, planes_});
}

void MotionSearch::find(Queue& queue, const MotionPlan& plan, MotionCell* field, const MotionCell* hints,
                        const DerivedFields& derived) {
  check_plan(plan, count_);
  if (hints == nullptr) propose(queue);
  fields_.back().cells = field;
  RefineArgs args{.batch = batch_,
                  .planes = planes_,
                  .proposals = hints == nullptr ? pyramid_.front().proposals : nullptr,
                  .states = states_,
                  .memos = memos_.data<std::byte>(),
                  .rate_weight = plan.rate_weight,
                  .lasting_sixteenths = plan.lasting_sixteenths,
                  .hints = hints,
                  .derived = derived};
  for (std::size_t depth = 0; depth < fields_.size(); ++depth) {
    args.parents = std::exchange(args.blocks, fields_[depth]);
    args.block_size = kLargestMotionBlock >> depth;
    kernels_.inherit(queue, {batch_, args.parents, args.blocks});
    refine(queue, args, plan.reaches.at(depth));
    if (hints != nullptr) args.hints += cells_in(args.blocks);
  }
  if (!plan.rd_refine.empty()) rd_refine(queue, plan, field, derived);
}

void MotionSearch::propose(Queue& queue) {
  SearchPlanes larger = planes_;
  for (const PyramidLevel& level : pyramid_) {
    kernels_.shrink(queue, {batch_, std::exchange(larger, level.planes), level.planes});
  }
  const Proposal* parents = nullptr;
  const int top_radius = pyramid_.back().planes.width <= 32 ? 8 : 14;
  for (std::size_t index = pyramid_.size(); index-- > 0;) {
    const PyramidLevel& level = pyramid_[index];
    kernels_.propose(queue,
                     {batch_, level.planes, parents, parents == nullptr ? top_radius : 1, level.proposals});
    parents = level.proposals;
  }
}

void MotionSearch::refine(Queue& queue, RefineArgs args, const std::vector<int>& reaches) const {
  for (std::size_t pass = 0; pass < reaches.size(); ++pass) {
    args.reach = reaches[pass];
    args.first_pass = pass == 0;
    args.skip_settled = pass > 0 && covers(reaches[pass - 1], args.reach);
    for (args.parity = 0; args.parity < 2; ++args.parity) kernels_.refine(queue, args);
  }
}

void MotionSearch::rd_refine(Queue& queue, const MotionPlan& plan, MotionCell* field,
                             const DerivedFields& derived) const {
  RdRefineArgs args{planes_, field, tree_, choices_, batch_.shared.step, batch_.shared.two_references != 0};
  args.derived = derived;
  kernels_.update_tree(queue, args);
  for (const MotionPlan::RdPass& pass : plan.rd_refine) {
    args.size = pass.size;
    args.strides = pass.strides;
    for (args.colour = 0; args.colour < 4; ++args.colour) {
      kernels_.rd_refine(queue, args);
      kernels_.update_tree(queue, args);
    }
  }
}

}  // namespace nvc
