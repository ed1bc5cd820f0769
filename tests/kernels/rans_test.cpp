#include <numeric>

#include "tests/support/harness.h"

namespace nvc::test {
namespace {

// Table 0 is all but certain, table 1 is ordinary and table 2 is wider than a warp.
FrequencyTables upload_tables(Trial& trial) {
  std::vector<std::uint32_t> bounds = {0, 65533, 65534, 65535, 65536, 0, 45056, 53248, 61440, 65536};
  for (std::uint32_t entry = 0; entry <= 128; ++entry) bounds.push_back(entry * 512);
  const std::vector<std::uint32_t> firsts = {0, 5, 10, static_cast<std::uint32_t>(bounds.size())};
  return {trial.input(bounds), trial.input(firsts)};
}

SymbolPass listed_pass(Trial& trial, const std::vector<std::uint8_t>& indexes,
                       const std::vector<std::int16_t>& symbols) {
  const auto size = static_cast<std::uint32_t>(indexes.size());
  const SymbolPass pass{trial.input(indexes), trial.input_and_output(symbols), size,
                        trial.output<std::uint32_t>(size), trial.output<std::uint32_t>(1)};
  trial.kernels().rans.list_coded(trial.queue(), pass,
                                  static_cast<std::uint32_t*>(trial.scratch(4 * ceil_div(size, kListChunk))));
  return pass;
}

struct Symbols {
  std::vector<std::uint8_t> indexes;
  std::vector<std::int16_t> values;
};

Symbols random_symbols(Random& random) {
  const int size = 32 * random.pick({1, 3, 128, 300});
  const int coded_one_in = random.pick({1, 2, 50, 100000});
  const int nonzero_one_in = random.pick({1, 5, 1000});
  Symbols symbols{std::vector(size, kSkipped), std::vector<std::int16_t>(size)};
  for (int at = 0; at < size; ++at) {
    if (!random.one_in(coded_one_in)) continue;
    symbols.indexes[at] = random.between(0, 2);
    const int reach = random.pick({1, 2, 70, kMaxSymbol});
    if (random.one_in(nonzero_one_in))
      symbols.values[at] = random.integers<std::int16_t>(1, -reach, reach)[0];
  }
  return symbols;
}

struct Coded {
  const std::uint8_t* payload;
  std::vector<std::uint32_t> lengths;
};

Coded encode(Trial& trial, const std::vector<Symbols>& passes, int lanes) {
  RansEncodeArgs args{.tables = upload_tables(trial), .lanes = lanes, .lane_capacity = kMaxFlushBytes};
  for (const Symbols& symbols : passes) {
    args.passes[args.pass_count++] = listed_pass(trial, symbols.indexes, symbols.values);
    args.lane_capacity += kMaxBytesPerSymbol * ceil_div<int>(static_cast<int>(symbols.indexes.size()), lanes);
  }
  args.scratch = static_cast<std::uint8_t*>(trial.scratch(row_offset(lanes, args.lane_capacity)));
  args.lengths = trial.output<std::uint32_t>(lanes);
  args.payload = trial.output<std::uint8_t>(row_offset(lanes, args.lane_capacity));
  trial.kernels().rans.encode(trial.queue(), args);
  return {args.payload, trial.read(args.lengths, lanes)};
}

RansDecodeArgs start_decoding(Trial& trial, const Coded& coded) {
  std::vector<RansLane> lanes;
  for (const std::uint32_t length : coded.lengths) {
    const std::uint32_t start = lanes.empty() ? 0 : lanes.back().end;
    lanes.push_back({0, start, start + length});
  }
  return {.tables = upload_tables(trial),
          .payload = coded.payload,
          .lanes = trial.input_and_output(lanes),
          .lane_count = static_cast<int>(lanes.size())};
}

std::vector<std::int16_t> decode(Trial& trial, RansDecodeArgs args,
                                 const std::vector<std::uint8_t>& indexes) {
  args.pass = listed_pass(trial, indexes, std::vector<std::int16_t>(indexes.size()));
  trial.kernels().rans.decode(trial.queue(), args);
  return trial.read(args.pass.symbols, indexes.size());
}

TEST(Rans, RoundTripsWithTheSameBytesEverywhere) {
  for (int seed = 0; seed < 40; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      std::vector<Symbols> passes(random.between(1, 5));
      for (Symbols& symbols : passes) symbols = random_symbols(random);
      const RansDecodeArgs args = start_decoding(trial, encode(trial, passes, random.pick({1, 2, 7, 300})));
      for (const Symbols& symbols : passes) ASSERT_EQ(decode(trial, args, symbols.indexes), symbols.values);
      for (const RansLane& lane : trial.read(args.lanes, args.lane_count)) {
        ASSERT_EQ(lane.state, 0);
        ASSERT_EQ(lane.next, lane.end);
      }
    });
  }
}

TEST(Rans, SpendsTheEntropy) {
  check_all_backends(0, [](Trial& trial, Random& random) {
    const Symbols seven_bits_each{std::vector<std::uint8_t>(8000, 2),
                                  random.integers<std::int16_t>(8000, -63, 63)};
    EXPECT_NEAR(encode(trial, {seven_bits_each}, 1).lengths[0], 7000, 3);
    const Symbols zeros{std::vector<std::uint8_t>(8000, 1), std::vector<std::int16_t>(8000)};
    EXPECT_EQ(encode(trial, {zeros}, 1).lengths[0], 0);
  });
}

TEST(Rans, AnyBytesDecodeAlikeEverywhere) {
  for (int seed = 0; seed < 12; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const auto lengths = random.integers<std::uint32_t>(3, 0, 3000);
      const auto bytes = random.integers<std::uint8_t>(std::accumulate(lengths.begin(), lengths.end(), 1U),
                                                       random.pick({0, 255}), 255);
      const auto symbols =
          decode(trial, start_decoding(trial, {trial.input(bytes), lengths}), random_symbols(random).indexes);
      EXPECT_GE(*std::min_element(symbols.begin(), symbols.end()), -kMaxSymbol);
    });
  }
}

}  // namespace
}  // namespace nvc::test
