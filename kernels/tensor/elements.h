// The element types of the tensor operations, and their conversions to and from float.
#pragma once

#include "kernels/gemm/arithmetic.h"

namespace nvc::ops {

// A bool is a byte, 0 or 1. kF8 is e4m3, which has no infinity.
enum class DType : std::uint8_t { kBool, kU8, kI8, kF8, kI16, kF16, kBf16, kI32, kF32 };

NVC_INLINE constexpr int bytes_of(DType type) {
  if (type <= DType::kF8) return 1;
  return type <= DType::kBf16 ? 2 : 4;
}

// The bits of a magnitude in a narrower format, rounded to nearest even. Overflow is the caller's business.
template <int kMantissaBits, int kBias>
NVC_INLINE std::uint32_t narrow_magnitude(float magnitude) {
  constexpr int kDropped = 23 - kMantissaBits;
  const auto bits = reinterpret_bits<std::uint32_t>(magnitude);
  if (bits < (128U - kBias) << 23) {
    // Adding a number whose last place is the smallest denormal does the rounding.
    constexpr std::uint32_t kAligner = (128U - kBias + kDropped) << 23;
    return reinterpret_bits<std::uint32_t>(magnitude + reinterpret_bits<float>(kAligner)) - kAligner;
  }
  return (bits - ((127U - kBias) << 23) + (1U << (kDropped - 1)) - 1 + ((bits >> kDropped) & 1)) >> kDropped;
}

template <int kMantissaBits, int kBias>
NVC_INLINE float widen_magnitude(std::uint32_t bits) {
  return reinterpret_bits<float>(bits << (23 - kMantissaBits)) *
         reinterpret_bits<float>((254U - kBias) << 23);
}

NVC_INLINE bool is_nan(float x) { return (reinterpret_bits<std::uint32_t>(x) & 0x7FFFFFFF) > 0x7F800000; }

NVC_INLINE std::uint16_t to_f16(float x) {
#ifdef __CUDA_ARCH__
  std::uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return half;
#else
  const std::uint32_t magnitude = minimum(narrow_magnitude<10, 15>(Math<float>::abs(x)), 0x7C00U);
  return (is_nan(x) ? 0x7E00 : magnitude) | (reinterpret_bits<std::uint32_t>(x) >> 31 << 15);
#endif
}

NVC_INLINE float from_f16(std::uint16_t half) {
#ifdef __CUDA_ARCH__
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return x;
#else
  const std::uint32_t bits = half & 0x7FFFU;
  const float magnitude =
      bits >= 0x7C00 ? reinterpret_bits<float>(bits << 13 | 0x7F800000) : widen_magnitude<10, 15>(bits);
  return half >> 15 != 0 ? -magnitude : magnitude;
#endif
}

// Saturates at 448.
NVC_INLINE std::uint8_t to_f8(float x) {
  const std::uint32_t magnitude = minimum(narrow_magnitude<3, 7>(Math<float>::abs(x)), 0x7EU);
  return (is_nan(x) ? 0x7F : magnitude) | (reinterpret_bits<std::uint32_t>(x) >> 31 << 7);
}

NVC_INLINE float from_f8(std::uint8_t byte) {
  const std::uint32_t bits = byte & 0x7FU;
  const float magnitude = bits == 0x7F ? reinterpret_bits<float>(0x7FC00000) : widen_magnitude<3, 7>(bits);
  return byte >> 7 != 0 ? -magnitude : magnitude;
}

// For the types of one or two bytes: saturates, rounds to nearest even, and leaves the integer in the low
// bits. NaN becomes the lowest value. Also takes SIMD vectors.
template <class T>
NVC_INLINE T biased_integer(T x, DType type) {
  if (type == DType::kI16) return clamp_float(x, -32768, 32767) + kRoundingBias;
  const float low = type == DType::kI8 ? -128 : 0;
  return clamp_float(x, low, type == DType::kBool ? 1 : low + 255) + kRoundingBias;
}

NVC_INLINE float load_element(const void* data, DType type, std::ptrdiff_t at) {
  switch (type) {
    case DType::kF32:
      return static_cast<const float*>(data)[at];
    case DType::kF16:
      return from_f16(static_cast<const std::uint16_t*>(data)[at]);
    case DType::kBf16:
      return from_bf16(static_cast<const Bf16*>(data)[at]);
    case DType::kF8:
      return from_f8(static_cast<const std::uint8_t*>(data)[at]);
    case DType::kI32:
      return static_cast<float>(static_cast<const std::int32_t*>(data)[at]);
    case DType::kI16:
      return static_cast<const std::int16_t*>(data)[at];
    case DType::kI8:
      return static_cast<const std::int8_t*>(data)[at];
    default:
      return static_cast<const std::uint8_t*>(data)[at];
  }
}

// Takes every type but int32, which a float cannot fill.
NVC_INLINE void store_element(void* data, DType type, std::ptrdiff_t at, float x) {
  auto* const halves = static_cast<std::uint16_t*>(data);
  auto* const bytes = static_cast<std::uint8_t*>(data);
  switch (type) {
    case DType::kF32:
      static_cast<float*>(data)[at] = x;
      break;
    case DType::kF16:
      halves[at] = to_f16(x);
      break;
    case DType::kBf16:
      halves[at] = is_nan(x) ? 0x7FFF : to_bf16(x);
      break;
    case DType::kF8:
      bytes[at] = to_f8(x);
      break;
    case DType::kI16:
      halves[at] = reinterpret_bits<std::uint32_t>(biased_integer(x, type));
      break;
    default:
      bytes[at] = reinterpret_bits<std::uint32_t>(biased_integer(x, type));
  }
}

NVC_INLINE std::uint8_t* element_address(const void* data, DType type, std::ptrdiff_t at) {
  return static_cast<std::uint8_t*>(const_cast<void*>(data)) + at * bytes_of(type);
}

// A flag in device memory by which a kernel reports bad data. Several threads may raise it at once.
struct Fault {
  std::int32_t* flag = nullptr;

  NVC_INLINE void raise_unless(bool holds) const {
#ifdef __CUDA_ARCH__
    if (!holds) *flag = 1;
#else
    if (!holds) __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
  }
};

// Every tensor has at most this many axes and elements.
constexpr int kMaxRank = 6;
constexpr std::ptrdiff_t kMaxElements = 0x7FFF0000;

}  // namespace nvc::ops
