// One SIMD register of floats, in the compiler's portable vector types.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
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

template <class Vector = Floats>
INLINE Vector load(const void* from) {
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

INLINE void store(float* to, Floats value) { std::memcpy(to, &value, sizeof value); }

INLINE Floats larger(Floats a, Floats b) { return a > b ? a : b; }

INLINE Floats widen(const int8_t* from) {
#if defined(__AVX512F__)
  return (Floats)_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i*)from)));
#elif defined(__AVX2__)
  return (Floats)_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i*)from)));
#else
  typedef int8_t Bytes __attribute__((vector_size(LANES)));
  return __builtin_convertvector(__builtin_convertvector(load<Bytes>(from), Ints), Floats);
#endif
}

// e^x for x <= 0, as 2^n * e^rest. It is zero below -80, so that a masked column counts for nothing.
INLINE Floats exp_of_negative(Floats x) {
  const Floats floor = Floats{} - 80.f, bounded = x < floor ? floor : x;
  const Ints n = __builtin_convertvector(bounded * 1.44269504f - 0.5f, Ints);
  const Floats whole = __builtin_convertvector(n, Floats);
  const Floats rest = bounded - whole * 0.693359375f + whole * 2.12194440e-4f;  // ln 2 in two parts
  Floats series = Floats{} + 1.f;
  UNROLL for (int term = 7; term > 0; term--) series = 1.f + series * (rest * (1.f / term));
  return x < floor ? Floats{} : series * (Floats)((n + 127) << 23);
}
