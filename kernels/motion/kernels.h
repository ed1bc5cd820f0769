// Overlapped block motion compensation (OBMC), of `count` equally sized pictures that lie back to back.
#pragma once

#include "kernels/motion/field.h"
#include "kernels/picture/view.h"

namespace nvc {

class Queue;

// Normative. Predicts all planes once from each reference; a one-sided cell fills both predictions from
// its one reference. Any vectors are safe.
struct CompensateArgs {
  PictureView l0;
  PictureView l1;           // P frames pass `l0` again
  const MotionCell* field;  // height / 8 rows of width / 8
  PictureView from_l0;
  PictureView from_l1;
  int count = 1;
};

struct MotionKernels {
  void (*compensate)(Queue&, const CompensateArgs&);
};

// In derivation.h, so that only their users compile their arithmetic.
struct ProjectArgs;
struct MatchArgs;
struct SmoothArgs;
struct GlobalFieldArgs;
struct ResolveArgs;

struct DerivationKernels {
  void (*project)(Queue&, const ProjectArgs&);
  void (*match)(Queue&, const MatchArgs&);
  void (*smooth)(Queue&, const SmoothArgs&);
  void (*global_field)(Queue&, const GlobalFieldArgs&);
  void (*resolve)(Queue&, const ResolveArgs&);
};

}  // namespace nvc
