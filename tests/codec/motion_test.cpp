#include "tests/support/motion.h"

#include "codec/encoder/global_motion.h"
#include "codec/encoder/motion_search.h"
#include "codec/syntax/packet_syntax.h"
#include "kernels/motion/derivation.h"
#include "kernels/runtime/error.h"
#include "kernels/runtime/thread_pool.h"
#include "tests/support/coding.h"

namespace nvc::test {
namespace {

constexpr int kWidth = 208;
constexpr int kHeight = 144;
constexpr int kColumns = kWidth / kCellSize;
constexpr int kRows = kHeight / kCellSize;

struct Pictures {
  std::vector<Sample> source;
  std::vector<Sample> l0;
  std::vector<Sample> l1;
};

Pictures moving_texture(Random& random, const MotionCell& motion) {
  const Texture texture(random);
  return {texture.picture(kWidth, kHeight, 0, 0),
          texture.picture(kWidth, kHeight, -motion.l0_x, -motion.l0_y),
          texture.picture(kWidth, kHeight, -motion.l1_x, -motion.l1_y)};
}

// The settings are on the device if there are several.
std::vector<MotionCell> search(Trial& trial, const Pictures& pictures,
                               const std::vector<SearchSettings>& settings,
                               const MotionPlan& plan = MotionPlan::thorough()) {
  const auto view = [&](const std::vector<Sample>& samples) {
    return PictureView{trial.input(samples), kWidth, kHeight};
  };
  const std::size_t cells = settings.size() * kColumns * kRows;
  auto* const field = trial.output<MotionCell>(cells);
  MotionSearch search(trial.device(), kWidth, kHeight, static_cast<int>(settings.size()));
  if (settings.size() == 1) {
    search.search(trial.queue(), plan, view(pictures.source), view(pictures.l0), view(pictures.l1),
                  settings[0].two_references != 0, settings[0].step, field);
  } else {
    search.search(trial.queue(), plan, view(pictures.source), view(pictures.l0), view(pictures.l1),
                  trial.input(settings), field);
  }
  return trial.read(field, cells);
}

// Near the edges, part of the source is missing from the references.
double share_inside(const std::vector<MotionCell>& field, const MotionCell& expected) {
  constexpr int kMargin = 4;
  int count = 0;
  for (int row = kMargin; row < kRows - kMargin; ++row) {
    for (int column = kMargin; column < kColumns - kMargin; ++column)
      count += field[row * kColumns + column] == expected ? 1 : 0;
  }
  return count / static_cast<double>((kRows - 2 * kMargin) * (kColumns - 2 * kMargin));
}

TEST(MotionSearch, FindsAKnownShift) {
  for (const auto& [x, y] : {std::pair{0, 0}, {5, -2}, {-83, 46}}) {
    check_all_backends(1, [shift = make_cell(MotionMode::kL0, x, y, 0, 0)](Trial& trial, Random& random) {
      EXPECT_EQ(share_inside(search(trial, moving_texture(random, shift), {{4, 0}}), shift), 1);
    });
  }
}

TEST(MotionSearch, AveragesNoisyReferencesAndAvoidsAnUnrelatedOne) {
  check_all_backends(2, [](Trial& trial, Random& random) {
    const MotionCell both = make_cell(MotionMode::kBoth, 22, -9, -30, 13);
    Pictures pictures = moving_texture(random, both);
    const std::vector<Sample> clean_l1 = pictures.l1;
    for (std::vector<Sample>* reference : {&pictures.l0, &pictures.l1}) {
      for (Sample& sample : *reference)
        sample = static_cast<Sample>(std::clamp(sample + random.between(-100, 100), 0, kSampleMax));
    }
    // Small errors in opposite senses cancel in the mean, so only the vectors' sum is certain.
    const MotionCell found = search(trial, pictures, {{4, 1}})[kRows / 2 * kColumns + kColumns / 2];
    EXPECT_EQ(found.mode, MotionMode::kBoth);
    EXPECT_EQ(found.l0_x + found.l1_x, both.l0_x + both.l1_x);
    EXPECT_EQ(found.l0_y + found.l1_y, both.l0_y + both.l1_y);
    EXPECT_LE(std::abs(found.l0_x - both.l0_x) + std::abs(found.l0_y - both.l0_y), 2);
    pictures = {pictures.source, Texture(random).picture(kWidth, kHeight, 0, 0), clean_l1};
    EXPECT_GT(share_inside(search(trial, pictures, {{4, 1}}), make_cell(MotionMode::kL1, 0, 0, -30, 13)),
              0.9);
  });
}

TEST(MotionSearch, ABatchGivesEachPictureItsOwnField) {
  check_all_backends(3, [](Trial& trial, Random& random) {
    const std::vector<SearchSettings> settings = {{2, 1}, {9, 0}, {40, 1}};
    Pictures batch;
    std::vector<MotionCell> expected;
    const auto append = [](auto& to, const auto& from) { to.insert(to.end(), from.begin(), from.end()); };
    for (const SearchSettings& each : settings) {
      const Pictures pictures =
          moving_texture(random, make_cell(MotionMode::kBoth, random.between(-99, 99), 7, 3, -50));
      append(expected, search(trial, pictures, {each}, MotionPlan::quick()));
      append(batch.source, pictures.source);
      append(batch.l0, pictures.l0);
      append(batch.l1, pictures.l1);
    }
    EXPECT_TRUE(search(trial, batch, settings, MotionPlan::quick()) == expected);
  });
}

TEST(MotionSearch, RefusesBadRequests) {
  Device& device = *all_devices().front();
  EXPECT_THROW(MotionSearch(device, 24, 16), Error);
  MotionSearch search(device, 16, 16);
  const auto queue = device.make_queue();
  EXPECT_THROW(search.find(*queue, {.reaches = {{{-1}}}}, nullptr), Error);
  EXPECT_THROW(search.find(*queue, {.reaches = {{{}, {1}}}}, nullptr), Error);
  EXPECT_THROW(search.find(*queue, {.reaches = {{{1}}}, .lasting_sixteenths = 17}, nullptr), Error);
  EXPECT_THROW(search.find(*queue, {.reaches = {{{1}}}, .rd_refine = {{3, 1}}}, nullptr), Error);
  const PictureView picture{nullptr, 32, 32};
  EXPECT_THROW(search.load(*queue, {}, picture, picture, picture), Error);
}

TEST(GlobalMotion, FitsAZoomAndIgnoresAnObject) {
  check_all_backends(6, [](Trial& trial, Random& random) {
    constexpr double kSpread = 0.03;
    const Texture texture(random);
    const Pictures pictures{texture.picture(kWidth, kHeight, -9, -7, kSpread),
                            texture.picture(kWidth, kHeight, 0, 0), texture.picture(kWidth, kHeight, 0, 0)};
    std::vector<MotionCell> field = search(trial, pictures, {{16, 0}}, MotionPlan::quick());
    std::fill_n(field.begin() + row_offset(6, kColumns), 3 * kColumns,
                make_cell(MotionMode::kL0, -70, 55, 0, 0));
    const PictureView reference{trial.input(pictures.l0), kWidth, kHeight};
    const GlobalMotion motion =
        estimate_global_motion(trial.device(), trial.queue(), trial.input(field),
                               {trial.input(pictures.source), kWidth, kHeight}, reference, reference, false)
            .value_or(GlobalMotion());
    for (int at = 0; at < kColumns * kRows; ++at) {
      const MotionCell cell = global_cell(motion, false, {kColumns, kRows}, at % kColumns, at / kColumns);
      const auto spread = [](int position) { return 4 * kSpread * (kCellSize * position + 3.5); };
      ASSERT_NEAR(cell.l0_x, spread(at % kColumns) - 9, 1);
      ASSERT_NEAR(cell.l0_y, spread(at / kColumns) - 7, 1);
    }
    std::ranges::fill(field, field[0]);
    EXPECT_FALSE(estimate_global_motion(trial.device(), trial.queue(), trial.input(field), reference,
                                        reference, reference, false));
  });
}

ThreadPool& threads(int count) {
  static ThreadPool one(1);
  static ThreadPool three(3);
  return count == 1 ? one : three;
}

std::vector<MotionCell> parse_field(std::span<const std::uint8_t> bytes, const FieldFormat& format,
                                    int thread_count) {
  std::vector<MotionCell> field(row_offset(format.rows, format.columns),
                                {1, 2, 3, 4, MotionMode::kL1, MotionOrigin::kGlobal});
  decode_motion(bytes, format, field, threads(thread_count));
  return field;
}

TEST(MotionCoding, RoundTrips) {
  Random random(4);
  for (int trial = 0; trial < 400; ++trial) {
    const int columns = random.between(1, 27);
    const int rows = random.between(1, 19);
    const bool two = !random.one_in(3);
    const int origins = random.between(1, kMotionOrigins);
    const std::vector<MotionCell> field =
        random_field(random, columns, rows, two, random.pick({1, 20, kMaxVector}), origins);
    const FieldFormat format{columns, rows, two, random.pick({1, 1, 2, 3, 16}),
                             origins > 1 || random.one_in(2)};
    const std::vector<MotionCell> decoded =
        parse_field(encode_motion(field, format, threads(random.pick({1, 3})), {true, false, GlobalMotion()}),
                    format, random.pick({1, 3}));
    ASSERT_EQ(std::memcmp(decoded.data(), field.data(), field.size() * sizeof(MotionCell)), 0)
        << "trial " << trial;
  }
}

TEST(MotionCoding, CarriesJustTheDerivedFieldsThatAreUsed) {
  constexpr FieldFormat kFormat{1, 1, true, 1, true};
  Derivation offered{true, true,
                     GlobalMotion{{{1, -2, 300}, {}, {GlobalMotion::kLargest}, {0, 0, 0, 0, 0, -7}}}};
  for (const MotionOrigin origin : {MotionOrigin::kZero, MotionOrigin::kTemporal, MotionOrigin::kGlobal}) {
    std::vector field{still_cell(true, origin)};
    const Derivation parsed =
        decode_motion(encode_motion(field, kFormat, threads(1), offered), kFormat, field, threads(1));
    EXPECT_EQ(parsed.temporal && parsed.matches, origin == MotionOrigin::kTemporal);
    EXPECT_TRUE(parsed.global == (origin == MotionOrigin::kGlobal ? offered.global : std::nullopt));
  }
  EXPECT_THROW((void)encode_motion(std::vector{still_cell(true, MotionOrigin::kGlobal)}, kFormat, threads(1)),
               Error);
}

TEST(MotionCoding, AStillFieldTakesNoBytes) {
  for (const bool two : {false, true})
    EXPECT_TRUE(
        encode_motion(std::vector(240 * 136, still_cell(two)), {240, 136, two, 1, true}, threads(1)).empty());
}

TEST(MotionCoding, AZoomFollowsTheDerivedFields) {
  Random random(9);
  const Clip clip = make_clip(random, {96, 64}, 9, 0, 0.02);
  const Encoding encoding = encode(one_thread_engine(), clip);
  std::vector<MotionCell> cells;
  for (const Packet& packet : std::span(encoding.packets).subspan(1)) {
    const CodedFrame frame = parse_packet(packet);
    std::ranges::copy(parse_field(frame.motion, frame.field_format(clip.format.layout), 1),
                      std::back_inserter(cells));
  }
  EXPECT_LT(std::ranges::count(cells, MotionOrigin::kZero, &MotionCell::origin), std::ssize(cells) / 4);
  EXPECT_TRUE(decode(one_thread_engine(), clip.format, encoding.packets) == encoding.pictures);
}

TEST(MotionCoding, AnyBytesGiveAValidFieldOrAnError) {
  Random random(5);
  int damaged = 0;
  constexpr int kTrials = 2000;
  for (int trial = 0; trial < kTrials; ++trial) {
    const bool two = random.one_in(2);
    try {
      const auto bytes = random.integers<std::uint8_t>(random.between(0, 300), random.pick({0, 0, 255}), 255);
      for (const MotionCell& cell :
           parse_field(bytes, {18, 10, two, random.between(1, 2), trial % 2 == 0}, 3)) {
        ASSERT_TRUE(within_vector_range(cell) && (two || cell.mode == MotionMode::kL0));
        ASSERT_TRUE(cell == in_mode(cell, cell.mode));
      }
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::kDamaged);
      ++damaged;
    }
  }
  EXPECT_GT(damaged, 0);
  EXPECT_LT(damaged, kTrials);
}

}  // namespace
}  // namespace nvc::test
