// Runs of 4 or 8 consecutive elements, moved by the widest accesses and converted in registers.
#pragma once

#include "kernels/cuda/octet.cuh"
#include "kernels/cuda/tensor/install.cuh"

namespace nvc::ops::cuda {

NVC_INLINE bool moves_in_runs(DType type) { return type != DType::kF8 && type != DType::kI32; }

// What a run's address must be a multiple of.
NVC_INLINE int run_alignment(DType type, int count) { return minimum(16, count * bytes_of(type)); }

template <int kWords>
__device__ __forceinline__ void load_words(unsigned* words, const void* from) {
  if constexpr (kWords == 1) {
    words[0] = *static_cast<const unsigned*>(from);
  } else if constexpr (kWords == 2) {
    const uint2 pair = *static_cast<const uint2*>(from);
    words[0] = pair.x, words[1] = pair.y;
  } else {
    const uint4 four = *static_cast<const uint4*>(from);
    words[0] = four.x, words[1] = four.y, words[2] = four.z, words[3] = four.w;
    if constexpr (kWords > 4) load_words<kWords - 4>(words + 4, static_cast<const uint4*>(from) + 1);
  }
}

template <int kWords>
__device__ __forceinline__ void store_words(void* to, const unsigned* words) {
  if constexpr (kWords == 1) {
    *static_cast<unsigned*>(to) = words[0];
  } else if constexpr (kWords == 2) {
    *static_cast<uint2*>(to) = make_uint2(words[0], words[1]);
  } else {
    *static_cast<uint4*>(to) = make_uint4(words[0], words[1], words[2], words[3]);
    if constexpr (kWords > 4) store_words<kWords - 4>(static_cast<uint4*>(to) + 1, words + 4);
  }
}

// Loading is apart from converting, so that several loads can be in flight.
template <int kCount>
struct RawRun {
  unsigned words[kCount];

  __device__ __forceinline__ void load(const void* from, DType type) {
    if (bytes_of(type) == 2) {
      load_words<kCount / 2>(words, from);
    } else if (bytes_of(type) == 4) {
      load_words<kCount>(words, from);
    } else {
      load_words<kCount / 4>(words, from);
    }
  }

  __device__ __forceinline__ void convert(DType type, float* values) const {
    const auto each = [&](auto value) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) values[i] = value(i);
    };
    const auto half = [&](int i) { return static_cast<std::uint16_t>(words[i / 2] >> (i % 2 * 16)); };
    const auto byte = [&](int i) { return static_cast<std::uint8_t>(words[i / 4] >> (i % 4 * 8)); };
    // Cheaper than the conversion instruction, which runs at a quarter of the rate.
    const auto exactly = [](int integer) {
      return __int_as_float(kRoundingBiasBits + integer) - kRoundingBias;
    };
    if (type == DType::kF16) {
      each([&](int i) { return from_f16(half(i)); });
    } else if (type == DType::kF32) {
      each([&](int i) { return __uint_as_float(words[i]); });
    } else if (type == DType::kBf16) {
      each([&](int i) { return from_bf16(half(i)); });
    } else if (type == DType::kI16) {
      each([&](int i) { return exactly(static_cast<std::int16_t>(half(i))); });
    } else if (type == DType::kI8) {
      each([&](int i) { return exactly(static_cast<std::int8_t>(byte(i))); });
    } else {
      each([&](int i) { return exactly(byte(i)); });
    }
  }
};

__device__ __forceinline__ unsigned pack_f16(float low, float high) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// Stores kRuns runs, `pitch` bytes apart, of which the first `rows` are wanted.
template <int kCount, int kRuns = 1>
__device__ __forceinline__ void store_runs(std::uint8_t* to, DType type, const float* values,
                                           std::ptrdiff_t pitch = 0, int rows = kRuns) {
  const auto each = [&](auto per_word, auto word) {
    constexpr int kPerWord = decltype(per_word)::value;
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      unsigned words[kCount / kPerWord];
#pragma unroll
      for (int i = 0; i < kCount / kPerWord; ++i) words[i] = word(values + run * kCount + i * kPerWord);
      if (run < rows) store_words<kCount / kPerWord>(to + run * pitch, words);
    }
  };
  const auto integers = [&](const float* v, DType as, unsigned selector) {
    return __byte_perm(__float_as_uint(biased_integer(v[0], as)), __float_as_uint(biased_integer(v[1], as)),
                       selector);
  };
  constexpr std::integral_constant<int, 2> kPairs;
  if (type == DType::kF16) {
    each(kPairs, [](const float* v) { return pack_f16(v[0], v[1]); });
  } else if (bytes_of(type) == 4) {
    each(std::integral_constant<int, 1>(), [](const float* v) { return __float_as_uint(v[0]); });
  } else if (type == DType::kBf16) {
    each(kPairs, [](const float* v) { return pack_bf16(v[0], v[1]); });
  } else if (type == DType::kI16) {
    each(kPairs, [&](const float* v) { return integers(v, DType::kI16, 0x5410); });
  } else {
    each(std::integral_constant<int, 4>(), [&](const float* v) {
      return __byte_perm(integers(v, type, 0x40), integers(v + 2, type, 0x40), 0x5410);
    });
  }
}

}  // namespace nvc::ops::cuda
