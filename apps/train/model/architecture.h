// The sizes that a config file chooses for a model's graphs.
#pragma once

#include <map>
#include <string>

#include "nn/graph.h"

namespace nvc::train {

// Some of the latent's channels, from the lowest frequencies up. Each pass codes an equal share at each
// position.
struct Band {
  int channels = 0;
  int passes = 4;
};

struct GraphSizes {
  std::string name;   // of its class of frames; empty if it is the only graph
  std::string trunk;  // graphs with the same trunk share their layers from 1/16 size down
  int finest = 0;     // channels at 1/4 size, if it has such stages
  int fine = 0;       // at 1/8 size
  int coarse = 0;     // at 1/16 size
  std::vector<Band> bands;
  int hyper = 0;
  int hyper_latent = 0;
  int block_groups = 0;
  int coarse_groups = 0;  // from 1/16 size down
  int refine_groups = 0;
  std::map<std::string, int> blocks;  // how many each stage has
  bool hard_depth_conv = false;       // blocks are hard DepthConvs, and the synthesis sees the linear picture
  bool depth_conv = false;            // blocks are DCVC-RT's DepthConv
  int subpel_kernel = 0;              // if set, the synthesis doubles its size by a SubpelConv2x

  [[nodiscard]] int condition_count() const {
    return 2 * (fine + coarse + hyper_latent) + (hard_depth_conv ? fine + 2 * coarse : 0) + finest;
  }
  // What the names of the trunk's layers start with.
  [[nodiscard]] std::string trunk_prefix() const { return trunk.empty() ? "" : trunk + "."; }
};

struct Architecture {
  std::vector<GraphSizes> graphs;
  int condition = 0;  // hidden units

  [[nodiscard]] int condition_count() const;
};

// What the names of a band's layers end with.
[[nodiscard]] inline std::string band_suffix(std::size_t band) {
  return band == 0 ? "" : std::to_string(band);
}

// Errors name the file.
[[nodiscard]] Architecture read_architecture(const std::string& path);

}  // namespace nvc::train
