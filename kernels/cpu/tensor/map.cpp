// Elementwise operations and selection, on pieces of rows that stay in L1 as floats.
#include "kernels/cpu/tensor/rows.h"

namespace nvc::ops::NVC_ISA {
namespace {

constexpr std::uint32_t kPiece = 256;
constexpr std::uint32_t kElementsPerTask = 1 << 15;

using Pieces = float[kMaxMapOperands][kPiece];
using Apply = void (*)(const Pieces& inputs, Pieces& outputs, int count, MapParameters parameters);

void map_pieces(Queue& queue, const MapArgs& args, MapArity arity, Apply apply) {
  const std::uint32_t per_row = ceil_div(args.extents[0], kPiece);
  const std::uint32_t pieces = args.rows() * per_row;
  const std::uint32_t per_task = kElementsPerTask / minimum(kPiece, args.extents[0]);
  parallel_for(queue, static_cast<int>(ceil_div(pieces, per_task)), [&](int task) {
    alignas(64) Pieces inputs;
    alignas(64) Pieces outputs;
    for (std::uint32_t piece = task * per_task; piece < minimum(pieces, (task + 1) * per_task); ++piece) {
      const std::uint32_t row = piece / per_row;
      const std::uint32_t column = piece % per_row * kPiece;
      const auto count = static_cast<int>(minimum(kPiece, args.extents[0] - column));
      const auto address = [&](const MapOperand& operand) {
        return element_address(operand.data, operand.type, args.offset(operand, row, column));
      };
      for (int i = 0; i < arity.inputs; ++i)
        read_row(address(args.inputs[i]), args.inputs[i].type, args.inputs[i].strides[0], count, inputs[i]);
      apply(inputs, outputs, count, args.parameters);
      for (int i = 0; i < arity.outputs; ++i) {
        const MapOperand& output = args.outputs[i];
        if (output.data != nullptr)
          write_row(address(output), output.type, output.strides[0], count, outputs[i]);
      }
    }
  });
}

template <MapOp Op>
struct Loop {
  static constexpr MapArity kArity = arity_of(Op);

  static void apply(const Pieces& inputs, Pieces& outputs, int count, MapParameters parameters) {
    for (int at = 0; at < count; at += kFloatLanes) {
      Floats in[kMaxMapOperands] = {};
      Floats out[kMaxMapOperands];
      for (int i = 0; i < kArity.inputs; ++i) in[i] = load_floats(inputs[i] + at);
      apply_map(Op, in, out, parameters);
      for (int i = 0; i < kArity.outputs; ++i) store_vector(outputs[i] + at, out[i]);
    }
  }
  static void run(Queue& queue, const MapArgs& args) { map_pieces(queue, args, kArity, apply); }
};

// Returns how many values it kept. `packed` has room for a chunk and four more.
int select_chunk(const SelectArgs& args, int chunk, std::int16_t* packed) {
  constexpr std::uint64_t kWordOnes = 0x0001000100010001;
  alignas(64) Pieces inputs;
  alignas(64) Pieces outputs;
  int count = 0;
  const int end = minimum(args.size, (chunk + 1) * SelectArgs::kChunk);
  for (int first = chunk * SelectArgs::kChunk; first < end; first += kPiece) {
    const int length = minimum<int>(kPiece, end - first);
    read_row(element_address(args.inputs[0].data, args.inputs[0].type, first), args.inputs[0].type, 1, length,
             inputs[0]);
    read_row(element_address(args.inputs[1].data, args.inputs[1].type, first), args.inputs[1].type, 1, length,
             inputs[1]);
    Loop<MapOp::kIndexSymbols>::apply(inputs, outputs, length, args.parameters);
    std::int16_t words[2][kPiece] = {};
    for (int i = 0; i < 2; ++i) write_row(words[i], DType::kI16, 1, length, outputs[i]);
    for (int at = 0; at < length; at += 4) {
      const std::uint64_t flags = load_vector<std::uint64_t>(words[1] + at) & kWordOnes;
      store_vector(packed + count, _pext_u64(load_vector<std::uint64_t>(words[0] + at), flags * 0xFFFF));
      count += __builtin_popcountll(flags);
    }
  }
  return count;
}

// Each chunk is packed where it lies, and then the gaps are closed.
void select(Queue& queue, const SelectArgs& args) {
  const auto place_of = [&](int chunk) { return args.kept + row_offset(chunk, SelectArgs::kChunk); };
  parallel_for(queue, args.chunks(), [&](int chunk) {
    std::int16_t packed[SelectArgs::kChunk + 4];
    args.scratch[chunk] = select_chunk(args, chunk, packed);
    memcpy(place_of(chunk), packed, sizeof *packed * args.scratch[chunk]);
  });
  std::size_t count = 0;
  for (int chunk = 0; chunk < args.chunks(); count += args.scratch[chunk++])
    memmove(args.kept + count, place_of(chunk), sizeof *args.kept * args.scratch[chunk]);
  *args.count = static_cast<std::int32_t>(count);
}

}  // namespace

void install_map(KernelTable& table) {
  table.tensor.map = run_map_loop<Loop>;
  table.tensor.select = select;
}

}  // namespace nvc::ops::NVC_ISA
