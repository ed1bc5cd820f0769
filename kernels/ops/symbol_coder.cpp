#include "kernels/ops/symbol_coder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/runtime/error.h"
#include "kernels/runtime/float_environment.h"

namespace nvc::ops {
namespace {

constexpr int kStateBytes = 4;

double normal_cdf(double x) {
  if (std::abs(x) > 9) return x < 0 ? 0 : 1;
  double term = x;
  double sum = x;
  for (int n = 3; n < 400; n += 2) sum += term *= x * x / n;
  return 0.5 + sum * portable_exp(-x * x / 2) * 0.3989422804014327;
}

Frequencies gaussian_table(double deviation) {
  int reach = 2;
  while (reach < 8 && normal_cdf(reach / deviation) <= 0.9999) ++reach;
  Frequencies counts;
  const auto add = [&](double mass) {
    counts.push_back(static_cast<std::uint32_t>(std::lround(mass * kFrequencyTotal)));
  };
  for (int symbol = -reach; symbol <= reach; ++symbol)
    add(normal_cdf((symbol + 0.5) / deviation) - normal_cdf((symbol - 0.5) / deviation));
  add(2 * normal_cdf(-(reach + 0.5) / deviation));

  const auto total = [&] { return std::accumulate(counts.begin(), counts.end(), 0U); };
  const std::uint32_t rounded_total = total();
  for (std::uint32_t& count : counts) count = std::uint64_t{count} * kFrequencyTotal / rounded_total;
  counts.back() += kFrequencyTotal - total();
  const auto as_donor = [](std::uint32_t count) { return count > 1 ? count : ~0U; };
  for (std::uint32_t& count : counts) {
    if (count != 0) continue;
    --*std::min_element(counts.begin(), counts.end(),
                        [&](auto a, auto b) { return as_donor(a) < as_donor(b); });
    count = 1;
  }
  return counts;
}

int checked_coders(int coders) {
  Checker("rANS").that(coders == 1 || coders == 2, "a stream has 1 or 2 coders");
  return coders;
}

std::size_t coder_of(std::size_t at, std::size_t count, std::size_t coders) {
  return at < count / 2 ? 0 : coders - 1;
}

[[noreturn]] void refuse_stream() { throw Error(ErrorKind::kDamaged, "the rANS stream is cut or damaged"); }

std::int8_t take_symbol(RansDecoder& coder, const std::vector<std::uint32_t>& bounds) {
  const auto entry =
      static_cast<int>(std::upper_bound(bounds.begin(), bounds.end(), coder.slot()) - bounds.begin()) - 1;
  coder.take(bounds[entry], bounds[entry + 1]);
  const int escape = static_cast<int>(bounds.size()) - 2;
  const int symbol = entry < escape ? entry - escape / 2 : symbol_of(escape + coder.take_escape());
  if (symbol < -128 || symbol > 127 || coder.lane().state < kRansLowerBound) refuse_stream();
  return static_cast<std::int8_t>(symbol);
}

}  // namespace

std::vector<Frequencies> gaussian_frequencies(const ScaleLevels& levels) {
  const DefaultFloatEnvironment environment;
  std::vector<Frequencies> tables;
  for (const double deviation : levels.starts()) tables.push_back(gaussian_table(deviation));
  return tables;
}

SymbolTables::SymbolTables(const std::vector<Frequencies>& tables) {
  for (const Frequencies& counts : tables) {
    Checker("rANS").that(
        counts.size() % 2 == 0 && std::count(counts.begin(), counts.end(), 0U) == 0 &&
            std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}) == kFrequencyTotal,
        "a table needs positive frequencies for -r to r and the escape, with a sum of 65536");
    bounds_.emplace_back(1, 0);
    std::partial_sum(counts.begin(), counts.end(), std::back_inserter(bounds_.back()));
  }
}

const std::vector<std::uint32_t>& SymbolTables::bounds(int table) const {
  if (table < 0 || table >= std::ssize(bounds_))
    Checker("rANS").refuse("there is no table " + std::to_string(table));
  return bounds_[table];
}

SymbolEncoder::SymbolEncoder(int coders) : coders_(checked_coders(coders)) {}

void SymbolEncoder::add(const SymbolTables& tables, std::span<const std::int8_t> symbols,
                        std::span<const int> indexes) {
  Checker("rANS").that(symbols.size() == indexes.size(), "each symbol needs a table");
  // A refused call must add nothing.
  for (const int index : indexes) static_cast<void>(tables.bounds(index));
  for (std::size_t at = 0; at < symbols.size(); ++at) {
    const std::vector<std::uint32_t>& bounds = tables.bounds(indexes[at]);
    const int escape = static_cast<int>(bounds.size()) - 2;
    const int excess = std::max(static_cast<int>(rank_of(symbols[at])) - escape, -1);
    const int entry = excess < 0 ? symbols[at] + escape / 2 : escape;
    coders_[coder_of(at, symbols.size(), coders_.size())].push_back(
        {RansRange::of(bounds[entry], bounds[entry + 1]), excess});
  }
}

void SymbolEncoder::add(const SymbolTables& tables, std::span<const std::int16_t> indexed_symbols) {
  std::vector<std::int8_t> symbols;
  std::vector<int> indexes;
  for (const std::int16_t value : indexed_symbols) {
    symbols.push_back(static_cast<std::int8_t>(value >> 8));
    indexes.push_back(value & 0xFF);
  }
  add(tables, symbols, indexes);
}

std::vector<std::uint8_t> SymbolEncoder::encode(const std::vector<Entry>& entries) {
  std::vector<std::uint8_t> room(entries.size() * kMaxBytesPerSymbol + kStateBytes);
  std::uint8_t* const end = room.data() + room.size();
  RansEncoder encoder(end, true, kRansLowerBound);
  for (std::size_t at = entries.size(); at-- > 0;) {
    if (entries[at].excess >= 0) encoder.put_escape(entries[at].excess);
    encoder.put(entries[at].range);
  }
  // The last state comes top byte first and without a leading zero; this format wants four bytes, low first.
  // It lies in 2^23 to 2^31, so a first byte of 128 or more means three bytes.
  std::uint8_t* first = encoder.finish();
  if (*first >= 128) *--first = 0;
  std::reverse(first, first + kStateBytes);
  return {first, end};
}

std::vector<std::uint8_t> SymbolEncoder::finish() const {
  std::vector<std::uint8_t> stream = encode(coders_[0]);
  if (coders_.size() == 1) return stream;
  // The second is read from the far end, so bytes on which the two ends agree are stored once.
  const std::vector<std::uint8_t> second = encode(coders_[1]);
  auto shared = std::min<std::ptrdiff_t>({8, std::ssize(stream), std::ssize(second)});
  while (!std::equal(stream.end() - shared, stream.end(), second.rbegin())) --shared;
  stream.insert(stream.end(), second.rbegin() + shared, second.rend());
  return stream;
}

SymbolDecoder::SymbolDecoder(std::span<const std::uint8_t> stream, int coders) {
  if (stream.size() < kStateBytes || stream.size() > kMaxElements) refuse_stream();
  streams_.emplace_back(stream.begin(), stream.end());
  if (checked_coders(coders) == 2) streams_.emplace_back(stream.rbegin(), stream.rend());
  for (const std::vector<std::uint8_t>& bytes : streams_) {
    RansLane lane{0, kStateBytes, static_cast<std::uint32_t>(bytes.size())};
    for (int i = 0; i < kStateBytes; ++i) lane.state |= std::uint32_t{bytes[i]} << (8 * i);
    coders_.emplace_back(bytes.data(), lane);
  }
}

std::vector<std::int8_t> SymbolDecoder::take(const SymbolTables& tables, std::span<const int> indexes,
                                             std::span<const std::uint8_t> keep) {
  Checker("rANS").that(keep.empty() || keep.size() == indexes.size(), "each symbol needs a flag");
  const std::size_t coded = indexes.size() - std::count(keep.begin(), keep.end(), 0);
  std::vector<std::int8_t> symbols(indexes.size());
  for (std::size_t at = 0, taken = 0; at < symbols.size(); ++at) {
    if (keep.empty() || keep[at] != 0)
      symbols[at] =
          take_symbol(coders_[coder_of(taken++, coded, coders_.size())], tables.bounds(indexes[at]));
  }
  return symbols;
}

void SymbolDecoder::finish() const {
  for (const RansDecoder& coder : coders_) {
    if (coder.lane().state != kRansLowerBound) refuse_stream();
  }
}

}  // namespace nvc::ops
