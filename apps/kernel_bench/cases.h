// The benchmark's groups of cases.
#pragma once

#include "apps/kernel_bench/bench.h"

namespace nvc::bench {

struct CaseOptions {
  int threads = 1;
  bool tilings = false;  // also time each tiling of the Hopper kernel
};

void time_layers(Bench& bench, const CaseOptions& choices);
void time_dense(Bench& bench, const CaseOptions& choices);
void time_sparse(Bench& bench, const CaseOptions& choices);
void time_trellis(Bench& bench, const CaseOptions& choices);
void time_latents(Bench& bench, const CaseOptions& choices);

}  // namespace nvc::bench
