// One SIMD register of floats, in the compiler's portable vector types.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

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

// Working memory of the calling thread, valid until its next call for the same one.
template <int WHICH = 0>
Floats* scratch(size_t vectors) {
  thread_local std::vector<Floats> buffer;
  if (buffer.size() < vectors) buffer.resize(vectors);
  return buffer.data();
}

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

INLINE float largest(Floats value) {
  float top = 0;
  for (int lane = 0; lane < LANES; lane++) top = value[lane] > top ? value[lane] : top;
  return top;
}

INLINE float sum_of_lanes(Floats value) {
  typedef float Four __attribute__((vector_size(16)));
  Four sum = load<Four>(&value);
  UNROLL for (int lane = 4; lane < LANES; lane += 4) sum += load<Four>((const float*)&value + lane);
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

// Whole-number arithmetic keeps two 16-bit values in a lane, and so multiplies twice as many at once.
typedef int16_t Shorts __attribute__((vector_size(4 * LANES)));
#if defined(__AVX512BW__) || (defined(__AVX2__) && !defined(__AVX512F__))
constexpr bool MULTIPLIES_PAIRS = true;
#else
constexpr bool MULTIPLIES_PAIRS = false;  // the portable code below is right, but slower than floats
#endif

INLINE Ints widen_pairs(const int8_t* from) {
#if defined(__AVX512BW__)
  return (Ints)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i*)from));
#elif defined(__AVX2__) && !defined(__AVX512F__)
  return (Ints)_mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i*)from));
#else
  typedef int8_t Bytes __attribute__((vector_size(2 * LANES)));
  return (Ints) __builtin_convertvector(load<Bytes>(from), Shorts);
#endif
}

INLINE void store_rounded(int16_t* to, Floats value) {
  typedef int16_t Half __attribute__((vector_size(2 * LANES)));
  const Ints shifted = (Ints)(value + 12582912.f);  // 1.5 * 2^23 leaves the nearest whole number in the low bits
  const Half whole = __builtin_convertvector(shifted, Half);
  std::memcpy(to, &whole, sizeof whole);
}

INLINE void add_product(Floats& sum, Floats weights, float x) { sum += weights * x; }

INLINE void add_product(Ints& sum, Ints weights, int32_t pair) {
  const Ints x = Ints{} + pair;
#if defined(__AVX512VNNI__)
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(x));  // with the intrinsic, GCC copies every sum
#elif defined(__AVX512BW__)
  sum += (Ints)_mm512_madd_epi16((__m512i)weights, (__m512i)x);
#elif defined(__AVX2__) && !defined(__AVX512F__)
  sum += (Ints)_mm256_madd_epi16((__m256i)weights, (__m256i)x);
#else
  sum += (weights << 16 >> 16) * (x << 16 >> 16) + (weights >> 16) * (x >> 16);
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
