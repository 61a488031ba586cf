// One SIMD register of floats, in the compiler's portable vector types.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__AVX512F__) || defined(PRETEND_16_LANES)
constexpr int LANES = 16, REGISTERS = 32;
#elif defined(__AVX2__)
constexpr int LANES = 8, REGISTERS = 16;
#elif defined(__aarch64__)
constexpr int LANES = 4, REGISTERS = 32;
#else
constexpr int LANES = 4, REGISTERS = 16;
#endif

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

template <class Vector = Floats>
INLINE Vector load(const void* from) {
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

INLINE void store(float* to, Floats value) { std::memcpy(to, &value, sizeof value); }

// LANES inputs from `channel` on, with zeros past the row's end.
INLINE Floats read_input(const float* row, int64_t channel, int64_t channels) {
  if (channel + LANES <= channels) return load(row + channel);
  Floats value{};
  for (int lane = 0; lane < channels - channel; lane++) value[lane] = row[channel + lane];
  return value;
}

constexpr int64_t rounded_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

inline thread_local bool in_backlog = false;  // whose tasks come between others, and so need memory of their own

// Working memory of the calling thread, valid until its next call for the same one.
template <int WHICH = 0>
Floats* scratch(size_t vectors) {
  thread_local std::vector<Floats> buffers[2];
  std::vector<Floats>& buffer = buffers[in_backlog];
  if (buffer.size() < vectors) buffer.resize(vectors);
  return buffer.data();
}

// Both give `b` if it is not a number.
INLINE Floats larger(Floats a, Floats b) {
#if defined(__AVX512F__)
  return (Floats)_mm512_max_ps((__m512)a, (__m512)b);
#elif defined(__AVX2__)
  return (Floats)_mm256_max_ps((__m256)a, (__m256)b);
#else
  return a > b ? a : b;
#endif
}

INLINE Floats smaller(Floats a, Floats b) {
#if defined(__AVX512F__)
  return (Floats)_mm512_min_ps((__m512)a, (__m512)b);
#elif defined(__AVX2__)
  return (Floats)_mm256_min_ps((__m256)a, (__m256)b);
#else
  return a < b ? a : b;
#endif
}

INLINE float largest(Floats value) {
  typedef float Four __attribute__((vector_size(16)));
  Four top = load<Four>(&value);
  UNROLL for (int lane = 4; lane < LANES; lane += 4) {
    const Four next = load<Four>((const float*)&value + lane);
    top = top > next ? top : next;
  }
  return std::max(std::max(top[0], top[2]), std::max(top[1], top[3]));
}

INLINE float sum_of_lanes(Floats value) {
  typedef float Four __attribute__((vector_size(16)));
  Four sum = load<Four>(&value);
  UNROLL for (int lane = 4; lane < LANES; lane += 4) sum += load<Four>((const float*)&value + lane);
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

constexpr float ROUNDER = 12582912.f;  // adding 1.5 * 2^23 leaves the nearest whole number in the low bits

// e^x for x <= 0, as 2^n * e^rest, but never under e^-80. Seven terms are as exact as float32, and four are within 6e-5.
template <int TERMS = 7>
INLINE Floats bounded_exp(Floats x) {
  constexpr float SERIES[] = {1, 1, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040};
  const Floats bounded = larger(Floats{} - 80.f, x), shifted = bounded * 1.44269504f + (ROUNDER + 127), n = shifted - (ROUNDER + 127);
  const Floats rest = TERMS < 7 ? bounded - n * 0.69314718f : bounded - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 in two parts
  Floats series = Floats{} + SERIES[TERMS];
  UNROLL for (int term = TERMS - 1; term >= 0; term--) series = series * rest + SERIES[term];
  return series * (Floats)((Bits)shifted << 23);
}

// It is zero below -80, so that a masked column counts for nothing.
INLINE Floats exp_of_negative(Floats x) { return x < -80.f ? Floats{} : bounded_exp(x); }
