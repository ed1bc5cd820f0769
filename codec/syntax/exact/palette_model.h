// The exact model for drawn pictures. Each sample gets a small palette of its own: the values that followed
// the same patterns before, those of its guides, and its neighbours'. See docs/exact.md.
#pragma once

#include "codec/syntax/exact/strip.h"
#include "entropy/context_mixing.h"

namespace nvc {

class PaletteModel {
 public:
  // Its tables grow with the picture, to 6 MiB.
  explicit PaletteModel(std::int64_t pixels);

  void code(BitCoder& coder, const SampleRun& run);

 private:
  static constexpr int kPatterns = 8;
  // The patterns, the guides, the left and the upper neighbour, and the gradient.
  static constexpr int kVoters = kPatterns + kGuides + 3;
  static constexpr int kStates = 128;
  static constexpr int kRounds = 3;
  static constexpr int kHashedInputs = 6;
  static constexpr int kEscapeInputs = 10;

  // What followed a pattern.
  struct Entry {
    std::uint16_t value;
    std::uint16_t check : 12;
    std::uint16_t state : 4;  // 0 if empty; else its confidence from 1 to 7, plus 8 if it has ever been wrong
  };

  struct Votes;
  class Site;

  [[nodiscard]] Counter& hashed(std::uint64_t context, int salt);
  int code_sample(BitCoder& coder, const Site& site, const SampleChoice& choice);
  [[nodiscard]] Votes gather(const Site& site, int refused);
  bool code_choice(BitCoder& coder, const Site& site, const Votes& votes, int round, int leader,
                   const SampleChoice& choice);
  int code_escape(BitCoder& coder, const Site& site, const Votes& votes, int wanted);
  void learn(const Site& site, const Votes& votes, int value, bool surprised);

  int table_bits_;
  std::vector<Entry> patterns_;
  std::vector<Counter> hashed_;
  Counter flat_[2][64][8];
  Counter trust_[2][kVoters][kStates];        // by whether it is a later plane
  Counter votes_[2][2][kVoters][kStates][3];  // and a later round; for the value, against it, or refused
  Mixer<kVoters + kHashedInputs> choices_[2][2][kVoters];
  Mixer<kEscapeInputs> escapes_[2][16];
  std::array<int, kGuides> streaks_{};  // samples since each guide was wrong
  int calm_ = 0;                        // flat samples since one broke the flatness
};

}  // namespace nvc
