// Makes one of a model's int8 matrices smaller in its file, at some cost in accuracy. `matrix` is what its
// arrays' names start with. The model runs as before, as weights are expanded to int8 at load.
#pragma once

#include "kernels/ops/context.h"
#include "nn/model.h"

namespace nvc::ops {

// Rounds each row to `bits` bits, 2 to 8, with the step that suits it best.
void round_matrix(Model& model, const std::string& matrix, int bits);

// Keeps the two largest of each four weights.
void prune_matrix(Model& model, const std::string& matrix);

// Rotates it and codes it at `bits` bits a weight, 1 to 8. Given H = E[x x^T] of the layer's inputs, fp32 and
// positive definite, it uses LDLQ.
void trellis_code_matrix(Context& context, Model& model, const std::string& matrix, int bits,
                         const Tensor& hessian = {});

}  // namespace nvc::ops
