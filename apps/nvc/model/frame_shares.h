// How often a model's layers run.
#pragma once

#include <map>
#include <string>

#include "nn/model.h"

namespace nvc::cli {

// By each layer's name, the share of the frames that run it: of a keyframe and eight whole mini-GOPs, with
// each frame in its own class.
[[nodiscard]] std::map<std::string, double> frame_shares(const Model& model);

}  // namespace nvc::cli
