// From a panel's sums to the product's results.
#include "kernels/cpu/tensor/gemm.h"

namespace nvc::ops::NVC_ISA {
namespace {

NVC_INLINE float* floats_of(PanelRow& row) { return reinterpret_cast<float*>(row); }

NVC_INLINE Floats read_or(const float* values, int first, int count, float absent) {
  if (values == nullptr || count <= 0) return splat(absent);
  if (count >= kFloatLanes) return load_floats(values + first);
  Floats some;
  read_row(values + first, DType::kF32, 1, count, reinterpret_cast<float*>(&some));
  return some;
}

void write_sums(const Matrices& out, const RowBlock& block, int left, int columns, const SumRow* sums) {
  for (int row = 0; row < block.rows; ++row)
    write_row(out.address(block.batch, block.top + row, left), DType::kF32, out.column_stride, columns,
              reinterpret_cast<const float*>(sums[row]));
}

void finish_any_rows(const Epilogue epilogue, bool integers, const RowBlock block, int left, int columns,
                     const SumRow* sums) {
  PanelRow scales;
  PanelRow bias;
  for (int v = 0; v < kPanelVectors; ++v) {
    const int count = columns - v * kFloatLanes;
    scales[v] = read_or(epilogue.column_scales, left + v * kFloatLanes, count, 1);
    bias[v] = read_or(epilogue.column_bias, left + v * kFloatLanes, count, 0);
  }
  const Matrices& out = epilogue.out;
  const bool whole_int8 = out.type == DType::kI8 && out.column_stride == 1 && columns == kPanelColumns;
  std::uint8_t* to = out.address(block.batch, block.top, left);
  PanelRow spilled = {};
  for (int row = 0; row < block.rows; ++row, to += out.row_stride * bytes_of(out.type)) {
    const int y = block.top + row;
    const Floats row_scale = splat(epilogue.row_scale(y));
    const float row_bias = Epilogue::entry_or(epilogue.row_bias, y, 0);
    const bool adds = epilogue.addend.data != nullptr;
    if (adds)
      read_row(epilogue.addend.address(block.batch, y, left), epilogue.addend.type,
               epilogue.addend.column_stride, columns, floats_of(spilled));
    PanelRow values;
    for (int v = 0; v < kPanelVectors; ++v) {
      Floats total = row_bias + bias[v];
      if (adds) total = Math<Floats>::fma(splat(epilogue.beta), spilled[v], total);
      values[v] =
          add_product(total, integers ? to_floats(sums[row][v]) : reinterpret_bits<Floats>(sums[row][v]),
                      row_scale, scales[v]);
    }
    activate(epilogue.activation, values);
    for (Floats& value : values) value *= epilogue.output_scale;
    if (whole_int8) {
      store_int8(to, values);
    } else {
      for (int v = 0; v < kPanelVectors; ++v) spilled[v] = values[v];
      write_row(to, out.type, out.column_stride, columns, floats_of(spilled));
    }
  }
}

// The requantising layer, whose loop has no choices left in it.
template <Activation kActivation>
void finish_int8_layer(const Epilogue& epilogue, const RowBlock& block, int left, int columns,
                       const SumRow* sums) {
  PanelRow scales;
  PanelRow bias;
  for (int v = 0; v < kPanelVectors; ++v) {
    scales[v] = read_or(epilogue.column_scales, left + v * kFloatLanes, columns - v * kFloatLanes, 1);
    bias[v] = read_or(epilogue.column_bias, left + v * kFloatLanes, columns - v * kFloatLanes, 0);
  }
  const Floats alpha = splat(epilogue.alpha);
  const Floats output_scale = splat(epilogue.output_scale);
  const std::ptrdiff_t pitch = epilogue.out.row_stride;
  std::uint8_t* to = epilogue.out.address(block.batch, block.top, left);
  for (int row = 0, rows = block.rows; row < rows; ++row) {
    PanelRow values;
    for (int v = 0; v < kPanelVectors; ++v)
      values[v] = add_product(bias[v], to_floats(sums[row][v]), alpha, scales[v]);
    activate(kActivation, values);
    for (Floats& value : values) value *= output_scale;
    std::uint8_t part[kPanelColumns];
    store_int8(columns == kPanelColumns ? to + row * pitch : part, values);
    if (columns < kPanelColumns) memcpy(to + row * pitch, part, columns);
  }
}

}  // namespace

void finish_panel(const GemmArgs& args, const RowBlock& block, int left, const SumRow* sums) {
  const Epilogue& epilogue = args.epilogue;
  const int columns = minimum(kPanelColumns, args.n - left);
  if (epilogue.out.type == DType::kI32) return write_sums(epilogue.out, block, left, columns, sums);
  const bool plain =
      epilogue.row_scales == nullptr && epilogue.row_bias == nullptr && epilogue.addend.data == nullptr;
  const bool integers = args.b.type == DType::kI8;
  if (plain && integers && epilogue.out.type == DType::kI8 && epilogue.out.column_stride == 1) {
    switch (epilogue.activation) {
      case Activation::kIdentity:
        return finish_int8_layer<Activation::kIdentity>(epilogue, block, left, columns, sums);
      case Activation::kRelu:
        return finish_int8_layer<Activation::kRelu>(epilogue, block, left, columns, sums);
      case Activation::kHardswish:
        return finish_int8_layer<Activation::kHardswish>(epilogue, block, left, columns, sums);
      default:
        break;
    }
  }
  finish_any_rows(epilogue, integers, block, left, columns, sums);
}

}  // namespace nvc::ops::NVC_ISA
