// Makes one of a model's int8 matrices smaller in its file, at some cost in accuracy. `matrix` is what its
// arrays' names start with. The model runs as before, as weights are expanded to int8 at load.
// nn/compress/ implements it.
#pragma once

#include "kernels/ops/context.h"
#include "nn/model.h"

namespace nvc::ops {

// Rounds each row to `bits` bits, 2 to 8, with the step that suits it best.
void round_matrix(Model& model, const std::string& matrix, int bits);

// H = E[x x^T] of a matrix's inputs, row-major and positive definite. The rows fall into as many equal bands
// as there are of these, such as a layer's phases or a block's groups. Without any, H is the identity.
using Hessians = std::vector<std::vector<float>>;

// Keeps two of each four weights, and moves them to make up for the others.
void prune_matrix(Model& model, const std::string& matrix, const Hessians& hessians = {});

// Rotates it and codes it with LDLQ at `bits` bits a weight, 1 to 8.
void trellis_code_matrix(Context& context, Model& model, const std::string& matrix, int bits,
                         const Hessians& hessians = {});

// Moves the matrix `factor` times as far from the original's as it is. It becomes plain int8.
void magnify_error(Model& model, const Model& original, const std::string& matrix, float factor);

// Rounds the layers' and the conditions' float weights, biases and taps to 16 bits. Scales and tables stay.
void halve_floats(Model& model);

}  // namespace nvc::ops
