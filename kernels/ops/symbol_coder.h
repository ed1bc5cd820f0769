// Codes the output of build_index_enc() with rANS, in DCVC-RT's stream format. The format is one serial chain
// of states, or two, so this runs on the host; the codec's own lanes are what run on a GPU.
#pragma once

#include <span>

#include "kernels/latent/rans.h"
#include "kernels/ops/scale_table.h"

namespace nvc::ops {

// The frequencies of the symbols -r to r, then of the escape. None is zero, and they sum to 65536.
using Frequencies = std::vector<std::uint32_t>;

// A zero-mean Gaussian for each level, the same on every machine.
[[nodiscard]] std::vector<Frequencies> gaussian_frequencies(const ScaleLevels& levels = {});

class SymbolTables {
 public:
  explicit SymbolTables(const std::vector<Frequencies>& tables);

  // Cumulative, from 0 to 65536. Throws if there is no such table.
  [[nodiscard]] const std::vector<std::uint32_t>& bounds(int table) const;

 private:
  std::vector<std::vector<std::uint32_t>> bounds_;
};

// Pictures larger than 1280 x 720 use two coders, each for half of every call's symbols.
[[nodiscard]] constexpr int coder_count(int width, int height) {
  return static_cast<std::int64_t>(width) * height > 1280 * 720 ? 2 : 1;
}

class SymbolEncoder {
 public:
  explicit SymbolEncoder(int coders = 1);

  // Each symbol with the table of the same place in `indexes`.
  void add(const SymbolTables& tables, std::span<const std::int8_t> symbols, std::span<const int> indexes);
  // Each value is 256 * symbol + table.
  void add(const SymbolTables& tables, std::span<const std::int16_t> indexed_symbols);

  [[nodiscard]] std::vector<std::uint8_t> finish() const;

 private:
  struct Entry {
    RansRange range;
    int excess;  // what follows an escape, or -1
  };

  [[nodiscard]] static std::vector<std::uint8_t> encode(const std::vector<Entry>& entries);

  std::vector<std::vector<Entry>> coders_;
};

class SymbolDecoder {
 public:
  explicit SymbolDecoder(std::span<const std::uint8_t> stream, int coders = 1);
  SymbolDecoder(const SymbolDecoder&) = delete;
  SymbolDecoder& operator=(const SymbolDecoder&) = delete;

  // Calls must match the encoder's. Where `keep` is given and zero, the symbol was not coded and is 0.
  [[nodiscard]] std::vector<std::int8_t> take(const SymbolTables& tables, std::span<const int> indexes,
                                              std::span<const std::uint8_t> keep = {});

  // Throws an Error of kind kDamaged unless each coder is back at its first state.
  void finish() const;

 private:
  std::vector<std::vector<std::uint8_t>> streams_;
  std::vector<RansDecoder> coders_;
};

}  // namespace nvc::ops
