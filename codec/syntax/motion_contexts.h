// The contexts of the motion syntax. docs/motion.md defines their indexes.
#pragma once

#include "entropy/adaptive_bit.h"

namespace nvc {

struct MotionContexts {
  LogOdds split_by_neighbours[3][3][3];  // depth, left, above
  LogOdds split_by_child[3][5];          // depth, child or 4 for the odd one out
  LogOdds split_by_calm[12];

  LogOdds pass_by_spots[4][32];    // child, the first five spots that hold the candidate
  LogOdds pass_by_place[4][4][3];  // depth, candidates before, candidates after
  LogOdds pass_by_age[4][4];       // child, place among the recent
  LogOdds pass_by_calm[12];

  LogOdds recent[4][4];  // depth, child
  LogOdds pass_recent[16];
  LogOdds pass_predictor[3][3];  // predictors before, predictors after less one

  LogOdds one_sided[3];    // the predictor's mode
  LogOdds l1[3];           // the predictor's mode
  LogOdds mirrored[2][5];  // whether the mode differs from the predictor's, length of the first difference

  // The last index is the length so far.
  LogOdds longer_by_kind[7][8];
  LogOdds longer_by_before[7][6][3];  // kind, length of what was coded before
  LogOdds longer_by_spread[2][6][5];  // second vector, length of the distance to the rival
  LogOdds longer_by_mode[3][2][2];    // mode, whether it differs from the predictor's
  LogOdds top_bit[4];                 // bits that follow it

  // Version 1 has none of the rest.
  LogOdds pass_origin[2][3][3];     // origin; whether no, some or the first candidate has it; and a later one
  LogOdds global_by_term[2][3];     // reference, degree
  LogOdds global_by_before[2][10];  // whether a term came before, the length so far less that one's
};

// Every frame starts from these.
[[nodiscard]] MotionContexts initial_motion_contexts();

}  // namespace nvc
