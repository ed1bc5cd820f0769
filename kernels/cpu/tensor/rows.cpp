#include "kernels/cpu/tensor/rows.h"

namespace nvc::ops::NVC_ISA {
namespace {

// Calls body(at) for each whole vector, and returns how many elements that was.
template <class Body>
NVC_INLINE int for_whole_vectors(int count, const Body& body) {
  int at = 0;
  for (; at + kFloatLanes <= count; at += kFloatLanes) body(at);
  return at;
}

int read_vectors(const void* from, DType type, int count, float* to) {
  const auto each = [&](auto load) {
    return for_whole_vectors(count,
                             [&](int at) { store_vector(to + at, load(element_address(from, type, at))); });
  };
  switch (type) {
    case DType::kF32:
      return each([](const void* at) { return load_vector<Floats>(at); });
    case DType::kF16:
      return each([](const void* at) { return load_f16(at); });
    case DType::kBf16:
      return each([](const void* at) { return load_bf16(static_cast<const Bf16*>(at)); });
    case DType::kI32:
      return each([](const void* at) { return to_floats(load_vector<Ints>(at)); });
    case DType::kI16:
      return each([](const void* at) { return to_floats(load_int16(static_cast<const std::int16_t*>(at))); });
    case DType::kI8:
      return each([](const void* at) { return to_floats(load_int8(at)); });
    case DType::kF8:
      return 0;
    default:
      return each([](const void* at) { return to_floats(load_int8(at) & 0xFF); });
  }
}

int write_vectors(void* to, DType type, int count, const float* from) {
  const auto each = [&](auto store) {
    return for_whole_vectors(count,
                             [&](int at) { store(element_address(to, type, at), load_floats(from + at)); });
  };
  switch (type) {
    case DType::kF32:
      return each([](void* at, Floats values) { store_vector(at, values); });
    case DType::kF16:
      return each([](void* at, Floats values) { store_f16(at, values); });
    case DType::kBf16:
      return each([](void* at, Floats values) {
        // Rounding would carry some NaNs over into zero.
        const Ints is_nan = (reinterpret_bits<Ints>(values) & 0x7FFFFFFF) > 0x7F800000;
        store_bf16(static_cast<Bf16*>(at), is_nan ? splat(reinterpret_bits<float>(0x7FFF0000)) : values);
      });
    case DType::kI16:
      return each([](void* at, Floats values) {
        store_vector(at, round_to_int16(clamp_float(values, -32768, 32767)));
      });
    case DType::kF8:
      return 0;
    default:
      return each([&](void* at, Floats values) { store_low_bytes(at, biased_integer(values, type)); });
  }
}

}  // namespace

void read_row(const void* from, DType type, std::ptrdiff_t stride, int count, float* to) {
  if (stride == 0) {
    const Floats repeated = splat(load_element(from, type, 0));
    for (int at = 0; at < count; at += kFloatLanes) store_vector(to + at, repeated);
  } else {
    for (int at = stride == 1 ? read_vectors(from, type, count, to) : 0; at < count; ++at)
      to[at] = load_element(from, type, at * stride);
  }
  for (int at = count; at % kFloatLanes != 0; ++at) to[at] = 0;
}

void write_row(void* to, DType type, std::ptrdiff_t stride, int count, const float* from) {
  for (int at = stride == 1 ? write_vectors(to, type, count, from) : 0; at < count; ++at)
    store_element(to, type, at * stride, from[at]);
}

}  // namespace nvc::ops::NVC_ISA
