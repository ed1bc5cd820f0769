#include "tests/support/motion.h"

#include "tests/support/harness.h"

namespace nvc::test {
namespace {

struct Scene {
  int width;
  int height;
  std::vector<Sample> l0;
  std::vector<Sample> l1;
  std::vector<MotionCell> field;
};

struct Predictions {
  std::vector<Sample> from_l0;
  std::vector<Sample> from_l1;
};

Predictions compensate(Trial& trial, const Scene& scene) {
  const auto view = [&](Sample* samples) { return PictureView{samples, scene.width, scene.height}; };
  const std::size_t size = scene.l0.size();
  const CompensateArgs args{
      view(trial.input(scene.l0)),      view(trial.input(scene.l1)),
      trial.input(scene.field),         view(trial.output<Sample>(size)),
      view(trial.output<Sample>(size)), static_cast<int>(size / picture_samples(scene.width, scene.height))};
  trial.kernels().motion.compensate(trial.queue(), args);
  return {trial.read(args.from_l0.samples, size), trial.read(args.from_l1.samples, size)};
}

Scene noisy_scene(Random& random, int width, int height, int count, int range) {
  const std::size_t size = count * picture_samples(width, height);
  Scene scene{width, height, random.integers<Sample>(size, 0, kSampleMax),
              random.integers<Sample>(size, 0, kSampleMax),
              random_field(random, width / kCellSize, count * height / kCellSize, !random.one_in(4), range)};
  // Black and white alone drive the filters furthest.
  for (Sample& sample : scene.l1) sample = sample < kSampleGrey ? 0 : kSampleMax;
  return scene;
}

TEST(MotionCompensation, IsTheSameOnEveryBackEnd) {
  for (int seed = 0; seed < 40; ++seed) {
    check_all_backends(seed, [&](Trial& trial, Random& random) {
      const int width = random.pick({16, 32, 48, 80, 144});
      const int height = random.pick({16, 32, 80});
      const int count = random.between(1, 2);
      Scene scene = noisy_scene(random, width, height, count, random.pick({3, 40, 600, INT16_MAX}));
      if (seed % 4 == 0)
        scene.field.back() = {INT16_MIN, INT16_MAX, INT16_MAX, INT16_MIN, static_cast<MotionMode>(seed)};
      compensate(trial, scene);
    });
  }
}

// The filters and the overlap from their definitions, in floating point.
double tap(int plane, int distance) {
  // Both distances are in fractions of a sample: quarters for luma, eighths for chroma.
  constexpr double kLuma[] = {256, 230, 161, 74, 0, -42, -48, -28, 0, 19, 22, 13,
                              0,   -9,  -10, -6, 0, 4,   4,   2,   0, -1, -1};
  if (plane == 0) return std::abs(distance) < std::ssize(kLuma) ? kLuma[std::abs(distance)] / 256 : 0;
  const double t = std::abs(distance) / 8.0;
  if (t >= 2) return 0;
  return t < 1 ? (1.4 * t - 2.4) * t * t + 1 : -0.6 * (t - 1) * (t - 2) * (t - 2);
}

double interpolated(const PictureView& view, int plane, int x, int y, int vector_x, int vector_y) {
  const int unit = plane == 0 ? 4 : 8;
  double sum = 0;
  for (int down = vector_y / unit - 6; down <= vector_y / unit + 6; ++down) {
    const Sample* const row = view.row(plane, std::clamp(y + down, 0, view.plane_height(plane) - 1));
    for (int across = vector_x / unit - 6; across <= vector_x / unit + 6; ++across) {
      sum += tap(plane, across * unit - vector_x) * tap(plane, down * unit - vector_y) *
             row[std::clamp(x + across, 0, view.plane_width(plane) - 1)];
    }
  }
  return std::clamp<double>(sum, 0, kSampleMax);
}

double overlapped(Scene& scene, bool l1_side, int plane, int x, int y) {
  const double cell_size = plane == 0 ? kCellSize : kCellSize / 2;
  const int columns = scene.width / kCellSize;
  const int rows = scene.height / kCellSize;
  const auto weight = [&](int sample, int cell) {
    return std::max(0.0, 1 - std::abs((sample + 0.5) / cell_size - (cell + 0.5)));
  };
  double sum = 0;
  for (int row = -1; row <= rows; ++row) {
    for (int column = -1; column <= columns; ++column) {
      const double share = weight(x, column) * weight(y, row);
      if (share == 0) continue;
      const MotionCell cell =
          scene.field[std::clamp(row, 0, rows - 1) * columns + std::clamp(column, 0, columns - 1)];
      const bool l1 = cell.mode == MotionMode::kBoth ? l1_side : cell.mode == MotionMode::kL1;
      const PictureView view{(l1 ? scene.l1 : scene.l0).data(), scene.width, scene.height};
      sum += share * (l1 ? interpolated(view, plane, x, y, cell.l1_x, cell.l1_y)
                         : interpolated(view, plane, x, y, cell.l0_x, cell.l0_y));
    }
  }
  return sum;
}

double largest_error(Scene& scene, const PictureView& prediction, bool l1_side, int plane) {
  double largest = 0;
  for (int y = 0; y < prediction.plane_height(plane); ++y) {
    for (int x = 0; x < prediction.plane_width(plane); ++x) {
      largest =
          std::max(largest, std::abs(prediction.row(plane, y)[x] - overlapped(scene, l1_side, plane, x, y)));
    }
  }
  return largest;
}

TEST(MotionCompensation, FollowsItsDefinitionWithinRounding) {
  Random random(1);
  for (int round = 0; round < 6; ++round) {
    Scene scene = noisy_scene(random, 48, 32, 1, 30);
    Trial trial(*all_devices().front());
    Predictions got = compensate(trial, scene);
    for (int plane = 0; plane < 3; ++plane) {
      // In 64ths of a level. The chroma taps are themselves rounded.
      const double tolerance = plane == 0 ? 2 : 24;
      EXPECT_LE(largest_error(scene, {got.from_l0.data(), 48, 32}, false, plane), tolerance);
      EXPECT_LE(largest_error(scene, {got.from_l1.data(), 48, 32}, true, plane), tolerance);
    }
  }
}

TEST(MotionCompensation, StillCellsCopyTheirReferences) {
  check_all_backends(2, [](Trial& trial, Random& random) {
    Scene scene = noisy_scene(random, 48, 32, 1, 0);
    for (const MotionMode mode : {MotionMode::kBoth, MotionMode::kL0, MotionMode::kL1}) {
      scene.field.assign(scene.field.size(), {.mode = mode});
      const Predictions got = compensate(trial, scene);
      EXPECT_TRUE(got.from_l0 == (mode == MotionMode::kL1 ? scene.l1 : scene.l0));
      EXPECT_TRUE(got.from_l1 == (mode == MotionMode::kL0 ? scene.l0 : scene.l1));
    }
  });
}

// Each stage of the search, between guards, on arrays that all back ends must fill alike.
class SearchStages {
 public:
  SearchStages(Trial& trial, Random& random)
      : trial_(trial),
        random_(random),
        width_(random.pick({16, 48, 80, 144, 592})),
        height_(random.pick({16, 32, 80})) {
    std::vector<SearchSettings> settings(random.between(1, 2));
    for (SearchSettings& each : settings)
      each = {random.pick({0.0F, 2.0F, 30.0F, 1e30F}), random.one_in(3) ? 0 : 1};
    batch_ = {.count = static_cast<int>(settings.size()), .individual = trial.input(settings)};
    planes_ = make_planes(width_, height_, kQuarterPelPhases);
  }

  void run() {
    kernels().interpolate(trial_.queue(), {batch_, noise(), noise(), noise(), planes_});
    const SearchPlanes half = shrink(planes_);
    const SearchPlanes quarter = shrink(half);
    const Proposal* const top = propose(shrink(quarter), nullptr, kMaxProposalRadius);
    RefineArgs args{.batch = batch_,
                    .planes = planes_,
                    .proposals = propose(half, propose(quarter, top, 1), 2),
                    .rate_weight = 256,
                    .lasting_sixteenths = random_.pick({0, 13})};
    if (batch_.count == 1)
      args.derived = derived_ = {some_field(width_ / kCellSize, height_ / kCellSize),
                                 some_field(width_ / kCellSize, height_ / kCellSize)};
    const std::size_t memo_bytes = kernels().memo_bytes * batch_.count *
                                   ceil_div(width_, kLargestMotionBlock) *
                                   ceil_div(height_, kLargestMotionBlock);
    args.memos = static_cast<std::byte*>(trial_.scratch(memo_bytes));
    for (args.block_size = kLargestMotionBlock; args.block_size >= kCellSize; args.block_size /= 2)
      refine(args);
    rd_refine(args.blocks);
  }

 private:
  [[nodiscard]] const SearchKernels& kernels() const { return trial_.kernels().search; }

  PictureView noise() {
    const std::size_t size = batch_.count * picture_samples(width_, height_);
    return {trial_.input(random_.integers<Sample>(size, 0, kSampleMax)), width_, height_};
  }

  const MotionCell* some_field(int columns, int rows) {
    return trial_.input(random_field(random_, columns, rows, true, random_.pick({3, 60, kMaxVector})));
  }

  SearchPlanes make_planes(int width, int height, int phases) {
    SearchPlanes planes{nullptr, width, height, phases};
    planes.bytes = trial_.output<std::uint8_t>(batch_.count * planes.picture_bytes());
    return planes;
  }

  SearchPlanes shrink(const SearchPlanes& larger) {
    const SearchPlanes smaller = make_planes(larger.width / 2, larger.height / 2, 1);
    kernels().shrink(trial_.queue(), {batch_, larger, smaller});
    return smaller;
  }

  const Proposal* propose(const SearchPlanes& planes, const Proposal* parents, int radius) {
    const int blocks = ceil_div(planes.width, kProposalBlock) * ceil_div(planes.height, kProposalBlock);
    auto* const proposals = trial_.output<Proposal>(batch_.count * 2 * blocks);
    kernels().propose(trial_.queue(), {batch_, planes, parents, radius, proposals});
    return proposals;
  }

  void refine(RefineArgs& args) {
    args.parents = args.blocks;
    args.blocks = {nullptr, ceil_div(width_, args.block_size), ceil_div(height_, args.block_size)};
    const int blocks = batch_.count * args.blocks.columns * args.blocks.rows;
    args.blocks.cells = trial_.output<MotionCell>(blocks);
    args.hints =
        batch_.count == 1 && random_.one_in(2) ? some_field(args.blocks.columns, args.blocks.rows) : nullptr;
    args.states = trial_.output<BlockState>(blocks);
    kernels().inherit(trial_.queue(), {batch_, args.parents, args.blocks});
    if (random_.one_in(3)) {
      const MotionCell far = make_cell(MotionMode::kL0, kMaxVector, -kMaxVector, 0, 0);
      trial_.queue().copy(args.blocks.cells, trial_.input(std::vector{far}), sizeof far);
    }
    args.first_pass = true;
    for (const int reach : {random_.pick({2, 8, 512}), 1, 0}) {
      args.reach = reach;
      args.skip_settled = !args.first_pass;
      for (args.parity = 0; args.parity < 2; ++args.parity) kernels().refine(trial_.queue(), args);
      args.first_pass = false;
    }
  }

  void rd_refine(const BlockField& blocks) {
    const int cells = blocks.columns * blocks.rows;
    const bool two_references = random_.one_in(2);
    // L1's planes may not have been written, but all back ends have the same poison there.
    RdRefineArgs args{.planes = planes_,
                      .cells = trial_.input_and_output(random_field(
                          random_, blocks.columns, blocks.rows, two_references,
                          random_.pick({3, 60, kMaxVector}), batch_.count == 1 ? kMotionOrigins : 1)),
                      .field = {trial_.output<MotionKey>(cells), trial_.output<std::uint8_t>(cells),
                                blocks.columns, blocks.rows},
                      .choices = trial_.output<MotionKey>(cells),
                      .step = random_.pick({0.0F, 2.0F, 30.0F, 1e30F}),
                      .two_references = two_references,
                      .derived = derived_};
    kernels().update_tree(trial_.queue(), args);
    for (const int size : {1, 2, 4, 8, 1}) {
      args.size = size;
      args.strides = random_.between(0, 2);
      for (args.colour = 0; args.colour < 4; ++args.colour) {
        kernels().rd_refine(trial_.queue(), args);
        kernels().update_tree(trial_.queue(), args);
      }
    }
  }

  Trial& trial_;
  Random& random_;
  int width_;
  int height_;
  SearchBatch batch_;
  SearchPlanes planes_;
  DerivedFields derived_;
};

TEST(MotionSearchStages, AreTheSameOnEveryBackEnd) {
  for (int seed = 0; seed < 24; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) { SearchStages(trial, random).run(); });
  }
}

}  // namespace
}  // namespace nvc::test
