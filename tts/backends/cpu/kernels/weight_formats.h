// The formats of packed weights, and the multiply-accumulate instruction for each: sum += weights * x.
//
// Each 32-bit lane of a vector belongs to one output channel. In the float formats (float, bf16 and int8_t), a lane
// holds the weight of one input channel, which is converted to float32. In the dot-product formats, a lane holds the
// weights of two or four input channels. The input is then quantized to 16 or 8 bits, and one instruction multiplies
// and sums the whole group. Every format also has a slow portable fallback, which gives the same sums on any processor.
#pragma once

#include <type_traits>

#include "simd.h"

enum class bf16 : uint16_t {};

template <class Value, int COUNT>
struct LaneGroup {
  Value values[COUNT];
};

using Int8Pair = LaneGroup<int8_t, 2>;    // Multiplied with int16 inputs.
using Int16Pair = LaneGroup<int16_t, 2>;  // Multiplied with int16 inputs.
using Bf16Pair = LaneGroup<bf16, 2>;      // Multiplied with bf16 inputs.
using Int8Quad = LaneGroup<int8_t, 4>;    // Multiplied with int8 inputs, which have one scale for each chunk.

template <class Weight>
constexpr int WEIGHTS_PER_LANE = 1;
template <class Value, int COUNT>
constexpr int WEIGHTS_PER_LANE<LaneGroup<Value, COUNT>> = COUNT;

template <class Weight, class... Formats>
constexpr bool IS_ONE_OF = (std::is_same_v<Weight, Formats> || ...);

#if defined(__AVX512BW__) || (defined(__AVX2__) && !defined(__AVX512F__))
#define X86_MADD
#endif
// VNNI uses inline assembly, because GCC copies every accumulator when it compiles the intrinsics.
#if defined(__AVX512VNNI__)
#define VNNI(instruction, sum, a, b) asm(instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#elif defined(__AVXVNNI__) && !defined(__AVX512F__)
#define VNNI(instruction, sum, a, b) asm("%{vex%} " instruction " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#endif
// On Apple's processors, the bf16 instructions are no faster than float32.
#if defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC) && !defined(__APPLE__)
#define ARM_BF16
#endif

// True if the processor has an instruction for the format. The other formats are built only for tests.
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

// VNNI needs one operand to be unsigned. So this zero point is added to each weight as it is loaded, and the
// accumulator starts at a negative value that cancels it (`QuantParams::initial_sum`).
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

// Converts the low bf16 of each lane to float32. `high_bf16` converts the high one.
INLINE Floats low_bf16(Ints pairs) {
  return (Floats)((Uints)pairs << 16);
}

INLINE Floats high_bf16(Ints pairs) {
  return (Floats)(pairs & ~0xffff);
}

// Loads a panel's weights for one input channel or lane group. `low` and `high` each get half of the outputs.
template <class Weight, class Vector>
INLINE void unpack(const Weight* src, Vector& low, Vector& high) {
  if constexpr (IS_ONE_OF<Weight, bf16>) {  // The two halves of the panel are interleaved.
    low = low_bf16(load<Ints>(src));
    high = high_bf16(load<Ints>(src));
  } else if constexpr (IS_ONE_OF<Weight, int8_t, Int8Pair>) {
    low = widen(src);
    high = widen(src + LANES);
  } else {
    low = load<Vector>(src);
    high = load<Vector>(src + LANES);
  }
  if constexpr (IS_ONE_OF<Weight, Int8Quad> && INT8_ZERO_POINT) {
    // Flipping the sign bit of each byte adds 128.
    low ^= int32_t(0x80808080);
    high ^= int32_t(0x80808080);
  }
}

// Sign-extends the BITS bits that start at FIRST_BIT in each lane.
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
  sum += high_bf16(weights) * high_bf16(x);
  sum += low_bf16(weights) * low_bf16(x);
#endif
}

INLINE void init_int8_sum(Ints& sum, const int32_t& start) {
#if defined(VNNI)
  // Without assembly, GCC would copy one accumulator to the others and spill them all.
  asm volatile("vpbroadcastd %1, %0" : "=v"(sum) : "m"(start));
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

// Computes sum += weights * x. `x` points to one 32-bit lane of the packed input, which is broadcast to all outputs.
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
