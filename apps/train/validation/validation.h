// Scores a model on excerpts of some clips, against the model that training started from.
#pragma once

#include "apps/train/validation/simulated_encode.h"

namespace nvc::train {

struct Score {
  double cost = 0;
  // At equal PSNR, as a share of the first model's; negative is better.
  double rate_change = 0;
  // The lowest of any clip and plane at the highest quality.
  double top_psnr = 0;

  [[nodiscard]] std::string text() const;
};

class Validation {
 public:
  // There must be a clip.
  Validation(const Parameters& first, const std::vector<Clip>& excerpts, bool low_delay);

  [[nodiscard]] Score first_score() const { return score(first_); }
  [[nodiscard]] Score run(const Parameters& parameters) const {
    return score(simulate_encodes(parameters, trials_, low_delay_));
  }

 private:
  [[nodiscard]] Score score(const std::vector<Outcome>& outcomes) const;

  std::vector<Trial> trials_;
  bool low_delay_;
  std::vector<Outcome> first_;
};

}  // namespace nvc::train
