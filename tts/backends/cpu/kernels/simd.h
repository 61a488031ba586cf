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

#if defined(__AVX512F__) || defined(EMULATE_16_LANES)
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
#define UNROLL_TWICE _Pragma("GCC unroll 2")

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Uints __attribute__((vector_size(4 * LANES)));

template <class Vector = Floats>
INLINE Vector load(const void* src) {
  Vector value;
  std::memcpy(&value, src, sizeof value);
  return value;
}

INLINE void store(float* dst, Floats value) {
  std::memcpy(dst, &value, sizeof value);
}

// LANES inputs from `channel` on, with zeros past the row's end.
INLINE Floats load_padded(const float* row, int64_t channel, int64_t channels) {
  if (channel + LANES <= channels) {
    return load(row + channel);
  }
  Floats value{};
  for (int lane = 0; lane < channels - channel; lane++) {
    value[lane] = row[channel + lane];
  }
  return value;
}

constexpr int64_t round_up(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit * unit;
}

inline thread_local bool in_deferred_task = false;  // whose tasks come between others, and so need memory of their own

// Working memory of the calling thread, valid until its next call for the same one.
template <int SLOT = 0>
Floats* scratch(size_t vectors) {
  thread_local std::vector<Floats> buffers[2];
  std::vector<Floats>& buffer = buffers[in_deferred_task];
  if (buffer.size() < vectors) {
    buffer.resize(vectors);
  }
  return buffer.data();
}

// Both give `b` if it is not a number.
INLINE Floats vmax(Floats a, Floats b) {
#if defined(__AVX512F__)
  return (Floats)_mm512_max_ps((__m512)a, (__m512)b);
#elif defined(__AVX2__)
  return (Floats)_mm256_max_ps((__m256)a, (__m256)b);
#else
  return a > b ? a : b;
#endif
}

INLINE Floats vmin(Floats a, Floats b) {
#if defined(__AVX512F__)
  return (Floats)_mm512_min_ps((__m512)a, (__m512)b);
#elif defined(__AVX2__)
  return (Floats)_mm256_min_ps((__m256)a, (__m256)b);
#else
  return a < b ? a : b;
#endif
}

INLINE float reduce_max(Floats value) {
  typedef float Floats4 __attribute__((vector_size(16)));
  Floats4 maximum = load<Floats4>(&value);
  UNROLL
  for (int lane = 4; lane < LANES; lane += 4) {
    const Floats4 next = load<Floats4>((const float*)&value + lane);
    maximum = maximum > next ? maximum : next;
  }
  return std::max(std::max(maximum[0], maximum[2]), std::max(maximum[1], maximum[3]));
}

INLINE float reduce_sum(Floats value) {
  typedef float Floats4 __attribute__((vector_size(16)));
  Floats4 sum = load<Floats4>(&value);
  UNROLL
  for (int lane = 4; lane < LANES; lane += 4) {
    sum += load<Floats4>((const float*)&value + lane);
  }
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

constexpr float ROUNDING_BIAS = 12582912.f;  // adding 1.5 * 2^23 leaves the nearest whole number in the low bits

// e^x for x <= 0, as 2^n * e^rest, but never under e^-80. Seven terms are as exact as float32, and four are within
// 6e-5.
template <int TERMS = 7>
INLINE Floats clamped_exp(Floats x) {
  constexpr float SERIES[] = {1, 1, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040};
  const Floats clamped = vmax(Floats{} - 80.f, x), shifted = clamped * 1.44269504f + (ROUNDING_BIAS + 127),
               n = shifted - (ROUNDING_BIAS + 127);
  const Floats remainder =
      TERMS < 7 ? clamped - n * 0.69314718f : clamped - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 in two parts
  Floats series = Floats{} + SERIES[TERMS];
  UNROLL
  for (int term = TERMS - 1; term >= 0; term--) {
    series = series * remainder + SERIES[term];
  }
  return series * (Floats)((Uints)shifted << 23);
}

// It is zero below -80, so that a masked column counts for nothing.
INLINE Floats exp_or_zero(Floats x) {
  return x < -80.f ? Floats{} : clamped_exp(x);
}
