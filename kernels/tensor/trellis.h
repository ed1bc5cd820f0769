// Decoding, multiplying by and searching for trellis-coded matrices, and the rotations around them.
#pragma once

#include "kernels/trellis_format.h"

namespace nvc::ops {

struct TrellisMatrix {
  TrellisLayout layout;
  std::uint8_t* strings = nullptr;
  std::uint16_t* states = nullptr;       // [tile][step]; if set, weights come from these
  const std::uint16_t* table = nullptr;  // fp16

  [[nodiscard]] NVC_INLINE float weight(int row, int column) const {
    const int tile = layout.tile_of(row, column);
    const int position = layout.position_of(row, column);
    const int step = position / layout.code.vector_size;
    return layout.code.value(table,
                             states != nullptr ? states[row_offset(tile, layout.steps()) + step]
                                               : layout.state(strings, tile, step),
                             position % layout.code.vector_size);
  }

  [[nodiscard]] NVC_INLINE std::ptrdiff_t state_count() const {
    return row_offset(layout.tiles(), layout.steps());
  }
  // Whether the next state, around the circle, is this one shifted.
  [[nodiscard]] NVC_INLINE bool leads_on(int tile, int step) const {
    const std::uint16_t* path = states + row_offset(tile, layout.steps());
    const int shift = layout.code.step_bits();
    return path[step] < layout.code.states() &&
           (path[step] & ((layout.code.states() >> shift) - 1)) == path[(step + 1) % layout.steps()] >> shift;
  }
};

// From states to strings. Each state's item also writes its share of the tile's bytes.
struct PackTrellisArgs {
  TrellisMatrix matrix;
  Fault fault;  // a tile's states are not a circular path

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return matrix.state_count(); }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const TrellisLayout& layout = matrix.layout;
    const int tile = static_cast<int>(item) / layout.steps();
    const int step = static_cast<int>(item) % layout.steps();
    fault.raise_unless(matrix.leads_on(tile, step));
    for (int byte = step; byte < 2 * layout.tile_words(); byte += layout.steps())
      matrix.strings[layout.byte_address(tile, byte)] = layout.string_byte(matrix.states + item - step, byte);
  }
};

struct UnpackTrellisArgs {
  TrellisMatrix matrix;

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return matrix.state_count(); }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const auto at = static_cast<int>(item);
    matrix.states[at] =
        matrix.layout.state(matrix.strings, at / matrix.layout.steps(), at % matrix.layout.steps());
  }
};

struct DecodeTrellisArgs {
  TrellisMatrix matrix;
  void* weights = nullptr;  // row-major
  DType type = DType::kF32;

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const {
    return row_offset(matrix.layout.rows, matrix.layout.columns);
  }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const auto at = static_cast<int>(item);
    store_element(weights, type, at, matrix.weight(at / matrix.layout.columns, at % matrix.layout.columns));
  }
};

// out (batch, rows) = x (batch, columns) times the matrix's transpose. Both are contiguous.
struct TrellisProductArgs {
  TrellisMatrix matrix;
  const void* x = nullptr;
  DType x_type = DType::kF16;
  float* out = nullptr;
  int batch = 1;

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return row_offset(batch, matrix.layout.rows); }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const TrellisLayout& layout = matrix.layout;
    const auto row = static_cast<int>(item % layout.rows);
    const std::ptrdiff_t first = row_offset(item / layout.rows, layout.columns);
    float sum = 0;
    for (int column = 0; column < layout.columns; ++column)
      sum += matrix.weight(row, column) * load_element(x, x_type, first + column);
    out[item] = sum;
  }
};

// Finds for each sequence the circular path of least squared error, in two passes.
//
// A "tail" is the low L - K V bits of a state, which its successors start with. A pass keeps for each tail
// the least cost of the states that end in it, and which of them that was.
struct TrellisSearchArgs {
  TrellisCode code;
  int sequences = 0;
  int steps = 0;
  const float* codebook = nullptr;  // [component][state]
  const float* targets = nullptr;   // [sequence][step][component]
  std::uint16_t* states = nullptr;  // result: [sequence][step]
  int workers = 0;
  std::uint8_t* scratch = nullptr;  // worker_bytes() for each

  static constexpr int kFree = -1;
  static constexpr float kBarred = __builtin_huge_valf();

  [[nodiscard]] NVC_INLINE int tails() const { return code.states() >> code.step_bits(); }
  // Two arrays of costs, with room to read a vector past each, then the choices of every step.
  [[nodiscard]] NVC_INLINE int cost_pitch() const { return round_up(tails(), 16) + 16; }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t worker_bytes() const {
    return row_offset(8, cost_pitch()) + round_up<std::ptrdiff_t>(row_offset(steps, tails()), 64);
  }
  [[nodiscard]] NVC_INLINE float* costs(int worker, int step) const {
    return reinterpret_cast<float*>(scratch + worker * worker_bytes()) + row_offset(step % 2, cost_pitch());
  }
  [[nodiscard]] NVC_INLINE std::uint8_t* choices(int worker, int step) const {
    return scratch + worker * worker_bytes() + row_offset(8, cost_pitch()) + row_offset(step, tails());
  }

  // The first pass is free, and starts half way round so that it finds a good tail for the second to tie.
  [[nodiscard]] NVC_INLINE const float* target(int sequence, int step, int tied_tail) const {
    if (tied_tail == kFree) step = (step + steps - steps / 2) % steps;
    return targets + (row_offset(sequence, steps) + step) * code.vector_size;
  }
  static NVC_INLINE float first_cost(int tail, int tied_tail) {
    return tied_tail == kFree || tail == tied_tail ? 0 : kBarred;
  }

  NVC_INLINE void relax(const float* target, const float* before, float* after, std::uint8_t* chosen,
                        int tail) const {
    float least = kBarred;
    int choice = 0;
    for (int head = 0; head < 1 << code.step_bits(); ++head) {
      const int state = head * tails() + tail;
      float cost = before[state >> code.step_bits()];
      for (int v = 0; v < code.vector_size; ++v) {
        const float error = codebook[(v << code.state_bits) + state] - target[v];
        cost = Math<float>::fma(error, error, cost);
      }
      choice = cost < least ? head : choice;
      least = cost < least ? cost : least;
    }
    after[tail] = least;
    chosen[tail] = choice;
  }

  // Orders the ends of a free pass by cost, then by state. Costs are not negative, so their bits will do.
  [[nodiscard]] NVC_INLINE std::uint64_t end_key(int worker, int tail) const {
    return std::uint64_t{reinterpret_bits<std::uint32_t>(costs(worker, steps)[tail])} << 32 |
           static_cast<std::uint32_t>(choices(worker, steps - 1)[tail] * tails() + tail);
  }

  // Writes the path that ends in `tail`, and returns the tail that enters its middle step.
  [[nodiscard]] NVC_INLINE int trace_back(int worker, int sequence, int tail) const {
    std::uint16_t* path = states + row_offset(sequence, steps);
    for (int step = steps - 1; step >= 0; --step) {
      path[step] = choices(worker, step)[tail] * tails() + tail;
      tail = path[step] >> code.step_bits();
    }
    return path[steps / 2] >> code.step_bits();
  }

  // A CPU thread's whole share. relax_all(target, before, after, chosen) relaxes every tail.
  template <class RelaxAll>
  NVC_INLINE void run_worker(int worker, const RelaxAll& relax_all) const {
    for (int sequence = worker; sequence < sequences; sequence += workers) {
      const auto run_pass = [&](int tied_tail) {
        for (int tail = 0; tail < tails(); ++tail) costs(worker, 0)[tail] = first_cost(tail, tied_tail);
        for (int step = 0; step < steps; ++step)
          relax_all(target(sequence, step, tied_tail), costs(worker, step), costs(worker, step + 1),
                    choices(worker, step));
      };
      run_pass(kFree);
      std::uint64_t best = ~0ULL;
      for (int tail = 0; tail < tails(); ++tail) best = minimum(best, end_key(worker, tail));
      const int tied_tail = trace_back(worker, sequence, static_cast<int>(best % tails()));
      run_pass(tied_tail);
      static_cast<void>(trace_back(worker, sequence, tied_tail));
    }
  }

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return workers; }
  NVC_INLINE void operator()(std::ptrdiff_t worker) const {
    run_worker(static_cast<int>(worker),
               [&](const float* aim, const float* before, float* after, std::uint8_t* chosen) {
                 for (int tail = 0; tail < tails(); ++tail) relax(aim, before, after, chosen, tail);
               });
  }
};

// For each segment of `size` values of each row: out = after * factor * (H (x) S) (before * x) + bias, where
// H is a Hadamard matrix of `order` and S is Sylvester's of size / order. Rows are contiguous.
struct HadamardArgs {
  const void* input = nullptr;
  DType input_type = DType::kF32;
  void* output = nullptr;
  DType output_type = DType::kF32;
  int segments = 0;  // of all rows together
  int row_length = 0;
  int size = 0;
  int order = 1;
  const float* signs = nullptr;  // H, row-major
  float factor = 1;
  const float* before = nullptr;  // these three are optional, and as long as a row
  const float* after = nullptr;
  const float* bias = nullptr;
  float* scratch = nullptr;  // as large as the input

  [[nodiscard]] NVC_INLINE int block() const { return size / order; }
  [[nodiscard]] NVC_INLINE int first_column(int segment) const {
    return segment % (row_length / size) * size;
  }

  [[nodiscard]] NVC_INLINE float read(int segment, int at) const {
    const float value = load_element(input, input_type, row_offset(segment, size) + at);
    return before == nullptr ? value : value * before[first_column(segment) + at];
  }
  // `blocks` holds the segment after S.
  NVC_INLINE void write(int segment, int at, const float* blocks) const {
    float value = blocks[at];
    if (order > 1) {
      value = 0;
      for (int j = 0; j < order; ++j)
        value = Math<float>::fma(signs[at / block() * order + j], blocks[j * block() + at % block()], value);
    }
    value *= factor;
    if (after != nullptr) value *= after[first_column(segment) + at];
    if (bias != nullptr) value += bias[first_column(segment) + at];
    store_element(output, output_type, row_offset(segment, size) + at, value);
  }

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return segments; }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const auto segment = static_cast<int>(item);
    float* values = scratch + row_offset(segment, size);
    for (int at = 0; at < size; ++at) values[at] = read(segment, at);
    for (int span = 1; span < block(); span *= 2) butterfly_stage(values, size, span);
    for (int at = 0; at < size; ++at) write(segment, at, values);
  }
};

}  // namespace nvc::ops
