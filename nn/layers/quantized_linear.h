// A linear layer whose weights are rotated and trellis-coded:
//   y = SV * (U_m W U_n^T (SU * x)) + bias
#pragma once

#include "kernels/ops/hadamard.h"
#include "kernels/ops/trellis.h"

namespace nvc::ops {

// Which rotation is cut into diagonal blocks, so that the layer can be split between devices (QTIP's `rcp`).
enum class Sharded : std::uint8_t { kNeither, kInputs, kOutputs };

struct Sharding {
  Sharded side = Sharded::kNeither;
  int count = 8;

  [[nodiscard]] int shards_of(Sharded which) const { return side == which ? count : 1; }
};

struct QuantizedWeights {
  TrellisWeights matrix;
  Tensor su;    // (n), of the layer's type or fp32
  Tensor sv;    // fp32 (m)
  Tensor bias;  // optional, fp32 (m)
  Sharding sharding;

  // To be filled in: zero strings and bias, signs of one, and the mode's initial table.
  [[nodiscard]] static QuantizedWeights make(Context& context, const TrellisLayout& layout, bool bias = false,
                                             DType type = DType::kF16);
};

// All give the same output up to rounding.
enum class RunMode : std::uint8_t {
  kEval,         // decodes the strings inside each product
  kTrainRecons,  // keeps the states unpacked, and reads the table at each call
  kTrainFixW,    // decodes and rotates once; later changes to the table do nothing
};

// "eval", "train-recons" or "train-fixW".
[[nodiscard]] RunMode run_mode_named(std::string_view name);

// It shares the weights' tensors, so an optimiser may change SU, SV, the bias and the table in place.
class QuantizedLinear {
 public:
  struct Options {
    RunMode mode = RunMode::kEval;
    DType type = DType::kF16;  // of x and y: fp16, bf16 or fp32
    bool grad_ckpt = false;    // backward() repeats the forward product, so that less is saved
  };
  struct Saved {
    Tensor x;
    Tensor unscaled;  // y before SV and the bias
  };
  // All fp32. The table's is absent without a table, and in kTrainFixW.
  struct Gradients {
    Tensor x;
    Tensor su;
    Tensor sv;
    Tensor bias;
    Tensor table;
  };

  // The context must outlive the layer.
  QuantizedLinear(Context& context, QuantizedWeights weights, const Options& options);

  // Maps (..., n) to (..., m), and fills `saved` if it is given.
  [[nodiscard]] Tensor forward(const Tensor& x, Saved* saved = nullptr) const;
  [[nodiscard]] Gradients backward(const Saved& saved, const Tensor& y_gradient) const;

 private:
  // U_m W U_n^T, in fp32.
  [[nodiscard]] Tensor rotated_matrix() const;
  // x is (rows, n). `finish` gives SV, the bias and the type.
  [[nodiscard]] Tensor product(const Tensor& x, RotationOptions finish) const;
  [[nodiscard]] Tensor table_gradient(const Tensor& matrix_gradient) const;

  Context& context_;
  QuantizedWeights weights_;
  Options options_;
  Hadamard input_rotation_;
  Hadamard output_rotation_;
  Tensor cached_;
};

}  // namespace nvc::ops
