// The arrays of a model that are not trained.
#pragma once

#include "nn/model.h"

namespace nvc::train {

// The QPs, and the gaps to the references' QPs, that training covers.
constexpr int kLowestQp = -2;
constexpr int kHighestQp = 55;
constexpr int kLowestGap = -6;
constexpr int kHighestGap = 11;
constexpr int kLowestGatedQp = 12;

// Records those limits in the model.
void set_limits(Model& model);
// The steps, the conditions' SiLU and limits, and the entropy tables.
void add_tables(Model& model);

}  // namespace nvc::train
