// The forms that packed weights take, and the instructions that multiply each.
//
// A 32-bit lane holds an output's weight for one input channel, or for a group of two or four. Against a group, the
// input is rounded to as many bits, and one instruction multiplies the whole group. Every form also has portable code,
// which gives the same sums on any processor, but slowly.
#pragma once

#include <type_traits>

#include "vector.h"

enum class Half : uint16_t {};  // bfloat16

template <class Value, int COUNT>
struct Group {
  Value values[COUNT];
};

using BytePair = Group<int8_t, 2>;    // against 16-bit whole numbers
using ShortPair = Group<int16_t, 2>;  // the same
using HalfPair = Group<Half, 2>;      // against bfloat16
using ByteQuad = Group<int8_t, 4>;    // against 8-bit whole numbers, with a scale for each chunk

template <class Weight>
constexpr int IN_LANE = 1;
template <class Value, int COUNT>
constexpr int IN_LANE<Group<Value, COUNT>> = COUNT;

template <class Weight, class... Forms>
constexpr bool IS = (std::is_same_v<Weight, Forms> || ...);

#if defined(__AVX512BW__) || (defined(__AVX2__) && !defined(__AVX512F__))
#define X86_PAIRS
#endif
#if defined(__AVX512VNNI__)
#define VNNI(instruction, sum, a, b) asm(instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))  // with intrinsics, GCC copies every sum
#elif defined(__AVXVNNI__) && !defined(__AVX512F__)
#define VNNI(instruction, sum, a, b) asm("%{vex%} " instruction " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#endif
#if defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC) && !defined(__APPLE__)  // Apple's is no faster than its floats
#define ARM_HALVES
#endif

// Whether the processor has an instruction for a form. The others are built only to be tested.
template <class Weight>
constexpr bool IS_NATIVE = IN_LANE<Weight> == 1
#if defined(X86_PAIRS)
                           || IS<Weight, BytePair, ShortPair>
#endif
#if defined(__AVX512BF16__) || defined(ARM_HALVES)
                           || IS<Weight, HalfPair>
#endif
#if defined(VNNI) || defined(__ARM_FEATURE_DOTPROD)
                           || IS<Weight, ByteQuad>
#endif
    ;

// VNNI takes one side of a product without a sign. Weights are raised by this as they are read, and sums start lower to match.
#if defined(VNNI) || !defined(__aarch64__)
constexpr int QUAD_OFFSET = 128;
#else
constexpr int QUAD_OFFSET = 0;
#endif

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

INLINE Ints widen(const BytePair* from) {
#if defined(__AVX512BW__)
  return (Ints)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i*)from));
#elif defined(X86_PAIRS)
  return (Ints)_mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i*)from));
#else
  typedef int8_t Bytes __attribute__((vector_size(2 * LANES)));
  typedef int16_t Shorts __attribute__((vector_size(4 * LANES)));
  return (Ints) __builtin_convertvector(load<Bytes>(from), Shorts);
#endif
}

// The low and the high bfloat16 of each lane.
INLINE Floats low_half(Ints pairs) { return (Floats)((Bits)pairs << 16); }
INLINE Floats high_half(Ints pairs) { return (Floats)(pairs & ~0xffff); }

// A panel's weights for one channel or group, as two vectors.
template <class Weight, class Vector>
INLINE void unpack(const Weight* from, Vector& low, Vector& high) {
  if constexpr (IS<Weight, Half>)  // the two halves of the panel are interleaved
    low = low_half(load<Ints>(from)), high = high_half(load<Ints>(from));
  else if constexpr (IS<Weight, int8_t, BytePair>)
    low = widen(from), high = widen(from + LANES);
  else
    low = load<Vector>(from), high = load<Vector>(from + LANES);
  if constexpr (IS<Weight, ByteQuad> && QUAD_OFFSET) low ^= int32_t(0x80808080), high ^= int32_t(0x80808080);
}

// The signed field of `SIZE` bits that starts at bit `FROM` of each lane.
template <int FROM, int SIZE>
INLINE Ints field(Ints lanes) { return (Ints)((Bits)lanes << (32 - FROM - SIZE)) >> (32 - SIZE); }

INLINE void add_pairs(Ints& sum, Ints weights, Ints x) {
#if defined(VNNI)
  VNNI("vpdpwssd", sum, weights, x);
#elif defined(__AVX512BW__)
  sum += (Ints)_mm512_madd_epi16((__m512i)weights, (__m512i)x);
#elif defined(X86_PAIRS)
  sum += (Ints)_mm256_madd_epi16((__m256i)weights, (__m256i)x);
#else
  sum += field<0, 16>(weights) * field<0, 16>(x) + field<16, 16>(weights) * field<16, 16>(x);
#endif
}

INLINE void add_halves(Floats& sum, Ints weights, Ints x) {
#if defined(__AVX512BF16__)
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(x));
#elif defined(ARM_HALVES)
  sum = (Floats)vbfdotq_f32((float32x4_t)sum, (bfloat16x8_t)weights, (bfloat16x8_t)x);
#else
  sum += high_half(weights) * high_half(x), sum += low_half(weights) * low_half(x);
#endif
}

INLINE void start_quads(Ints& sum, const int32_t& start) {
#if defined(VNNI)
  asm volatile("vpbroadcastd %1, %0" : "=v"(sum) : "m"(start));  // GCC would copy one sum to the others, and spill them all
#else
  sum = Ints{} + start;
#endif
}

INLINE void add_quads(Ints& sum, Ints weights, Ints x) {
#if defined(VNNI)
  VNNI("vpdpbusd", sum, weights, x);
#elif defined(__ARM_FEATURE_DOTPROD)
  sum = (Ints)vdotq_s32((int32x4_t)sum, (int8x16_t)weights, (int8x16_t)x);
#else
  const auto weight = [](Ints byte) { return QUAD_OFFSET ? byte & 255 : byte; };
  sum += weight(field<0, 8>(weights)) * field<0, 8>(x) + weight(field<8, 8>(weights)) * field<8, 8>(x) +
         weight(field<16, 8>(weights)) * field<16, 8>(x) + weight(field<24, 8>(weights)) * field<24, 8>(x);
#endif
}

// `x` is one lane of the input's copy.
template <class Weight, class Sums, class Vector>
INLINE void add_product(Sums& sum, Vector weights, const float* x) {
  if constexpr (IN_LANE<Weight> == 1) sum += weights * *x;
  if constexpr (IS<Weight, BytePair, ShortPair>) add_pairs(sum, weights, Ints{} + load<int32_t>(x));
  if constexpr (IS<Weight, HalfPair>) add_halves(sum, weights, Ints{} + load<int32_t>(x));
  if constexpr (IS<Weight, ByteQuad>) add_quads(sum, weights, Ints{} + load<int32_t>(x));
}
