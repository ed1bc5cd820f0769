// The definition of the network's layers.
#include <algorithm>
#include <array>

#include "kernels/reference/install.h"
#include "kernels/runtime/parallel.h"

namespace nvc::reference {
namespace {

using Row = std::array<float, kMaxChannels>;

std::size_t packed_matrix_bytes(int rows, int depth) { return row_offset(rows, depth); }

void pack_matrix(void* packed, const std::int8_t* weights, int rows, int depth) {
  std::memcpy(packed, weights, packed_matrix_bytes(rows, depth));
}

// totals += `outputs` rows of the matrix, from `first_row` on, times the quantised values.
void add_quantised_product(Row& totals, int outputs, const MatrixView& matrix, int first_row,
                           const Row& values, int depth) {
  float peak = 0;
  for (int k = 0; k < depth; ++k) peak = std::max(peak, Math<float>::abs(values[k]));
  const RowQuantiser quantiser(peak);
  std::array<std::int8_t, kMaxChannels> quantised{};
  for (int k = 0; k < depth; ++k) {
    quantised[k] = static_cast<std::int8_t>(RowQuantiser::quantise(values[k], quantiser.inverse()));
  }
  for (int n = 0; n < outputs; ++n) {
    const auto* weights = static_cast<const std::int8_t*>(matrix.weights) + row_offset(first_row + n, depth);
    std::int32_t sum = 0;
    for (int k = 0; k < depth; ++k) sum += quantised[k] * weights[k];
    totals[n] =
        add_product(totals[n], static_cast<float>(sum), quantiser.scale(), matrix.scales[first_row + n]);
  }
}

void add_float_product(Row& totals, int outputs, const MatrixView& matrix, int first_row, const Row& values,
                       int depth) {
  const auto* weights = static_cast<const float*>(matrix.weights);
  for (int k = 0; k < depth; ++k) {
    for (int n = 0; n < outputs; ++n) {
      totals[n] =
          Math<float>::fma(values[k], weights[float_weight_index(first_row + n, k, depth)], totals[n]);
    }
  }
}

Row read_input(const LinearInput& input, int x, int y) {
  Row values{};
  const std::ptrdiff_t at = input.index_for(x, y);
  for (int k = 0; at >= 0 && k < input.tensor.channels; ++k) {
    const float value = input.tensor.load(at + k);
    values[k] = input.absolute ? Math<float>::abs(value) : value;
  }
  return values;
}

void write_output(const TensorView& output, int x, int y, const Row& totals) {
  for (int n = 0; n < output.channels; ++n) output.store(output.index(x, y) + n, limit_activation(totals[n]));
}

template <auto AddProduct>
void linear(Queue& queue, const LinearArgs& args) {
  const int outputs = args.output.channels;
  for_each_position(queue, args.output, [&](int x, int y) {
    const int first_row = args.first_row(x, y);
    Row totals{};
    for (int n = 0; n < outputs; ++n) {
      totals[n] = args.bias[first_row + n];
      if (args.condition != nullptr) totals[n] += args.condition[n];
      if (args.addend.data != nullptr) totals[n] += args.addend.load(args.addend.index(x, y) + n);
    }
    for (int i = 0; i < args.input_count; ++i) {
      const LinearInput& input = args.inputs[i];
      AddProduct(totals, outputs, input.matrix, first_row, read_input(input, x, y), input.tensor.channels);
    }
    write_output(args.output, x, y, totals);
  });
}

Row depthwise(const BlockArgs& args, int x, int y) {
  const TensorView& input = args.is_depth_conv() ? args.mixed : args.input;
  Row sums{};
  for (int tap = 0; tap < 9; ++tap) {
    const int column = x + tap / 3 - 1;
    const int row = y + tap % 3 - 1;
    if (!input.contains(column, row)) continue;
    for (int c = 0; c < input.channels; ++c) {
      const float value = input.load(input.index(column, row) + c);
      sums[c] = Math<float>::fma(args.is_depth_conv() ? std::max(value, 0.0F) : value,
                                 args.depthwise[tap * input.channels + c], sums[c]);
    }
  }
  return sums;
}

Row hidden_group(const BlockArgs& args, const Row& from, int group) {
  const int channels = args.input.channels;
  const auto expand = [&](int square) {
    Row sums{};
    std::copy_n(args.bias + row_offset(square, channels), channels, sums.begin());
    add_quantised_product(sums, channels, args.expand, square * channels, from, channels);
    return sums;
  };
  Row hidden = expand(args.is_depth_conv() ? 2 * group : group);
  if (args.is_depth_conv()) {
    const Row second = expand(2 * group + 1);
    for (int c = 0; c < channels; ++c) hidden[c] = hard_wsilu(hidden[c]) + hard_wsilu(second[c]);
  } else {
    for (int c = 0; c < channels; ++c) hidden[c] = hardswish(hidden[c]);
  }
  return hidden;
}

void block(Queue& queue, const BlockArgs& args) {
  const int channels = args.input.channels;
  for_each_position(queue, args.output, [&](int x, int y) {
    Row from = depthwise(args, x, y);
    Row totals = read_input({.tensor = args.input}, x, y);
    if (args.is_depth_conv()) {
      add_quantised_product(totals, channels, args.mix_out, 0, from, channels);
      from = totals;
    }
    for (int group = 0; group < args.groups; ++group)
      add_quantised_product(totals, channels, args.project, group * channels, hidden_group(args, from, group),
                            channels);
    write_output(args.output, x, y, totals);
  });
}

void pool(Queue& queue, const PoolArgs& args) {
  for_each_position(queue, args.output, [&](int x, int y) {
    for (int c = 0; c < args.output.channels; ++c) args.compute(x, y, c);
  });
}

}  // namespace

void install_network(KernelTable& table) {
  table.network = {.packed_matrix_bytes = packed_matrix_bytes,
                   .pack_matrix = pack_matrix,
                   .linear = linear<add_quantised_product>,
                   .float_linear = linear<add_float_product>,
                   .block = block,
                   .pool = pool};
}

}  // namespace nvc::reference
