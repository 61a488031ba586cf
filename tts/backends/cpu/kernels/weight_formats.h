// The forms that packed weights take, and the instructions that multiply each.
//
// A 32-bit lane holds an output's weight for one input channel, or for a group of two or four. Against a group, the
// input is rounded to as many bits, and one instruction multiplies the whole group. Every form also has portable code,
// which gives the same sums on any processor, but slowly.
#pragma once

#include <type_traits>

#include "simd.h"

enum class bf16 : uint16_t {
};  // bfloat16

template <class Value, int COUNT>
struct LaneGroup {
  Value values[COUNT];
};

using Int8Pair = LaneGroup<int8_t, 2>;    // against 16-bit whole numbers
using Int16Pair = LaneGroup<int16_t, 2>;  // the same
using Bf16Pair = LaneGroup<bf16, 2>;      // against bfloat16
using Int8Quad = LaneGroup<int8_t, 4>;    // against 8-bit whole numbers, with a scale for each chunk

template <class Weight>
constexpr int WEIGHTS_PER_LANE = 1;
template <class Value, int COUNT>
constexpr int WEIGHTS_PER_LANE<LaneGroup<Value, COUNT>> = COUNT;

template <class Weight, class... Formats>
constexpr bool IS_ONE_OF = (std::is_same_v<Weight, Formats> || ...);

#if defined(__AVX512BW__) || (defined(__AVX2__) && !defined(__AVX512F__))
#define X86_MADD
#endif
#if defined(__AVX512VNNI__)
#define VNNI(instruction, sum, a, b) \
  asm(instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))  // with intrinsics, GCC copies every sum
#elif defined(__AVXVNNI__) && !defined(__AVX512F__)
#define VNNI(instruction, sum, a, b) asm("%{vex%} " instruction " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#endif
#if defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC) && !defined(__APPLE__)  // Apple's is no faster than its floats
#define ARM_BF16
#endif

// Whether the processor has an instruction for a form. The others are built only to be tested.
template <class Weight>
constexpr bool IS_NATIVE = WEIGHTS_PER_LANE<Weight> == 1
#if defined(X86_MADD)
                           || IS_ONE_OF<Weight, Int8Pair, Int16Pair>
#endif
#if defined(__AVX512BF16__) || defined(ARM_BF16)
                           || IS_ONE_OF<Weight, Bf16Pair>
#endif
#if defined(VNNI) || defined(__ARM_FEATURE_DOTPROD)
                           || IS_ONE_OF<Weight, Int8Quad>
#endif
    ;

// VNNI takes one side of a product without a sign. Weights are raised by this as they are read, and sums start lower to
// match.
#if defined(VNNI) || !defined(__aarch64__)
constexpr int INT8_ZERO_POINT = 128;
#else
constexpr int INT8_ZERO_POINT = 0;
#endif

INLINE Floats widen(const int8_t* src) {
#if defined(__AVX512F__)
  return (Floats)_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i*)src)));
#elif defined(__AVX2__)
  return (Floats)_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i*)src)));
#else
  typedef int8_t Bytes __attribute__((vector_size(LANES)));
  return __builtin_convertvector(__builtin_convertvector(load<Bytes>(src), Ints), Floats);
#endif
}

INLINE Ints widen(const Int8Pair* src) {
#if defined(__AVX512BW__)
  return (Ints)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i*)src));
#elif defined(X86_MADD)
  return (Ints)_mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i*)src));
#else
  typedef int8_t Bytes __attribute__((vector_size(2 * LANES)));
  typedef int16_t Shorts __attribute__((vector_size(4 * LANES)));
  return (Ints) __builtin_convertvector(load<Bytes>(src), Shorts);
#endif
}

// The low and the high bfloat16 of each lane.
INLINE Floats low_bf16(Ints pairs) {
  return (Floats)((Uints)pairs << 16);
}
INLINE Floats high_bf16(Ints pairs) {
  return (Floats)(pairs & ~0xffff);
}

// A panel's weights for one channel or group, as two vectors.
template <class Weight, class Vector>
INLINE void unpack(const Weight* src, Vector& low, Vector& high) {
  if constexpr (IS_ONE_OF<Weight, bf16>) {  // the two halves of the panel are interleaved
    low = low_bf16(load<Ints>(src)), high = high_bf16(load<Ints>(src));
  } else if constexpr (IS_ONE_OF<Weight, int8_t, Int8Pair>) {
    low = widen(src), high = widen(src + LANES);
  } else {
    low = load<Vector>(src), high = load<Vector>(src + LANES);
  }
  if constexpr (IS_ONE_OF<Weight, Int8Quad> && INT8_ZERO_POINT) {
    low ^= int32_t(0x80808080), high ^= int32_t(0x80808080);
  }
}

// The signed field of `SIZE` bits that starts at bit `FROM` of each lane.
template <int FIRST_BIT, int BITS>
INLINE Ints signed_field(Ints lanes) {
  return (Ints)((Uints)lanes << (32 - FIRST_BIT - BITS)) >> (32 - BITS);
}

INLINE void dot_int16(Ints& sum, Ints weights, Ints x) {
#if defined(VNNI)
  VNNI("vpdpwssd", sum, weights, x);
#elif defined(__AVX512BW__)
  sum += (Ints)_mm512_madd_epi16((__m512i)weights, (__m512i)x);
#elif defined(X86_MADD)
  sum += (Ints)_mm256_madd_epi16((__m256i)weights, (__m256i)x);
#else
  sum +=
      signed_field<0, 16>(weights) * signed_field<0, 16>(x) + signed_field<16, 16>(weights) * signed_field<16, 16>(x);
#endif
}

INLINE void dot_bf16(Floats& sum, Ints weights, Ints x) {
#if defined(__AVX512BF16__)
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(x));
#elif defined(ARM_BF16)
  sum = (Floats)vbfdotq_f32((float32x4_t)sum, (bfloat16x8_t)weights, (bfloat16x8_t)x);
#else
  sum += high_bf16(weights) * high_bf16(x), sum += low_bf16(weights) * low_bf16(x);
#endif
}

INLINE void init_int8_sum(Ints& sum, const int32_t& start) {
#if defined(VNNI)
  asm volatile("vpbroadcastd %1, %0"
               : "=v"(sum)
               : "m"(start));  // GCC would copy one sum to the others, and spill them all
#else
  sum = Ints{} + start;
#endif
}

INLINE void dot_int8(Ints& sum, Ints weights, Ints x) {
#if defined(VNNI)
  VNNI("vpdpbusd", sum, weights, x);
#elif defined(__ARM_FEATURE_DOTPROD)
  sum = (Ints)vdotq_s32((int32x4_t)sum, (int8x16_t)weights, (int8x16_t)x);
#else
  const auto weight = [](Ints byte) {
    return INT8_ZERO_POINT ? byte & 255 : byte;
  };
  sum += weight(signed_field<0, 8>(weights)) * signed_field<0, 8>(x) +
         weight(signed_field<8, 8>(weights)) * signed_field<8, 8>(x) +
         weight(signed_field<16, 8>(weights)) * signed_field<16, 8>(x) +
         weight(signed_field<24, 8>(weights)) * signed_field<24, 8>(x);
#endif
}

// `x` is one lane of the input's copy.
template <class Weight, class Sums, class Vector>
INLINE void multiply_add(Sums& sum, Vector weights, const float* x) {
  if constexpr (WEIGHTS_PER_LANE<Weight> == 1) {
    sum += weights * *x;
  }
  if constexpr (IS_ONE_OF<Weight, Int8Pair, Int16Pair>) {
    dot_int16(sum, weights, Ints{} + load<int32_t>(x));
  }
  if constexpr (IS_ONE_OF<Weight, Bf16Pair>) {
    dot_bf16(sum, weights, Ints{} + load<int32_t>(x));
  }
  if constexpr (IS_ONE_OF<Weight, Int8Quad>) {
    dot_int8(sum, weights, Ints{} + load<int32_t>(x));
  }
}
