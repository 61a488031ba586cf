// Portable SIMD primitives: loads, stores, reductions and exp, written with GCC's and Clang's vector extensions.
//
// `Floats`, `Ints` and `Uints` each fill one register of LANES 32-bit values. The processor has REGISTERS of them.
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
constexpr int LANES = 16;
constexpr int REGISTERS = 32;
#elif defined(__AVX2__)
constexpr int LANES = 8;
constexpr int REGISTERS = 16;
#elif defined(__aarch64__)
constexpr int LANES = 4;
constexpr int REGISTERS = 32;
#else
constexpr int LANES = 4;
constexpr int REGISTERS = 16;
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

// Loads LANES values from `row[channel]` on. Lanes beyond the row's `channels` values are zero.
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

constexpr int64_t ceil_div(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit;
}

constexpr int64_t round_up(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit * unit;
}

// True while this thread runs a task from the work queue. Such a task can run between two tasks of another kernel,
// which may still need its scratch memory. Deferred tasks therefore have their own set of thread-local buffers.
inline thread_local bool in_deferred_task = false;

// Returns thread-local scratch memory. It stays valid until this thread's next call with the same SLOT.
template <int SLOT = 0>
Floats* scratch(size_t vectors) {
  thread_local std::vector<Floats> buffers[2];
  std::vector<Floats>& buffer = buffers[in_deferred_task];
  if (buffer.size() < vectors) {
    buffer.resize(vectors);
  }
  return buffer.data();
}

// `vmax` and `vmin` return `b` if it is NaN, so a NaN in the second argument propagates.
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

// Adding 1.5 * 2^23 to a small float rounds it to the nearest integer, and leaves that integer in the low bits.
constexpr float ROUNDING_BIAS = 12582912.f;

// Computes e^max(x, -80) for x <= 0, by range reduction to 2^n * e^remainder and a Taylor series of degree TERMS.
// Degree 7 is as accurate as float32. Degree 4 has a relative error below 6e-5.
template <int TERMS = 7>
INLINE Floats clamped_exp(Floats x) {
  constexpr float SERIES[] = {1, 1, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040};
  const Floats clamped = vmax(Floats{} - 80.f, x);
  const Floats shifted = clamped * 1.44269504f + (ROUNDING_BIAS + 127);
  const Floats n = shifted - (ROUNDING_BIAS + 127);
  // The accurate version splits ln 2 into two constants (Cody-Waite reduction).
  const Floats remainder = TERMS < 7 ? clamped - n * 0.69314718f : clamped - n * 0.693359375f + n * 2.12194440e-4f;
  Floats series = Floats{} + SERIES[TERMS];
  UNROLL
  for (int term = TERMS - 1; term >= 0; term--) {
    series = series * remainder + SERIES[term];
  }
  return series * (Floats)((Uints)shifted << 23);
}

// Computes e^x for x <= 0. It returns exactly zero below -80, so that a masked column has no weight in a softmax.
INLINE Floats exp_or_zero(Floats x) {
  return x < -80.f ? Floats{} : clamped_exp(x);
}
