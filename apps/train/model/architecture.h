// The network's design, with the sizes that a config file chooses.
#pragma once

#include <map>
#include <string>

#include "nn/graph.h"

namespace nvc::train {

// Each codes a quarter of the latent's channels at each position.
constexpr int kPasses = 4;

struct Architecture {
  int fine = 0;    // channels at 1/8 size
  int coarse = 0;  // at 1/16 size
  int latent = 0;
  int hyper = 0;
  int hyper_latent = 0;
  int condition = 0;  // hidden units
  int block_groups = 0;
  int refine_groups = 0;
  std::map<std::string, int> blocks;  // how many each stage has
  bool depth_conv = false;            // blocks are DCVC-RT's DepthConv
  int subpel_kernel = 0;              // if set, the synthesis doubles its size by a SubpelConv2x

  [[nodiscard]] int condition_count() const { return 2 * (fine + coarse + hyper_latent); }
};

// Errors name the file.
[[nodiscard]] Architecture read_architecture(const std::string& path);
// Throws unless the codec can run the result.
[[nodiscard]] Graph build_graph(const Architecture& architecture);

}  // namespace nvc::train
