// SOAP (Vyas and others, 2024): Adam in the eigenbasis of Shampoo's statistics. Matrices are cut into square
// tiles, and all tiles go through each product as one batch. Vectors get plain Adam.
#pragma once

#include "apps/train/network/parameters.h"

namespace nvc::train {

class Soap {
 public:
  explicit Soap(const Parameters& parameters);

  void set_learning_rate(double rate) { learning_rate_.fill_(rate); }
  // Moves the parameters along their gradients, without rounding them. It can be recorded, and run aside.
  void step();
  // Moves the bases towards the statistics' eigenvectors.
  void refresh_bases();

 private:
  [[nodiscard]] Tensor clipped_gradients();
  // The tiles at the front of an array in the optimiser's order.
  [[nodiscard]] Tensor tiles_of(const Tensor& ordered) const;

  const Parameters& parameters_;
  std::int64_t tile_side_ = 0;
  std::int64_t tile_count_ = 0;
  // The optimiser's order is the padded tiles, then the vectors.
  Tensor sources_;  // for each of its places, a parameter's index
  Tensor real_;     // zero for padding
  Tensor places_;   // for each parameter, its place
  Tensor rate_factors_;
  Tensor decays_;

  Tensor momentum_;
  Tensor variance_;
  Tensor statistics_;  // [left or right, tile, side, side]
  Tensor bases_;
  Tensor usual_norm_;
  Tensor step_count_;
  Tensor learning_rate_;
};

}  // namespace nvc::train
