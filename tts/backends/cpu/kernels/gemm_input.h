// What a product is asked to do, and the copy of its input that it multiplies: activated, rounded and rearranged.
#pragma once

#include "weight_formats.h"

constexpr int PANEL = 2 * LANES;  // outputs that one pass over the input makes
constexpr int CHUNK = 16;         // lanes of the input's copy in one cache line

enum Activation {
  LEAKY_RELU,
  ELU,
  GELU
};  // as in layers/activations.py

struct GemmArgs {
  const float *x, *scale, *bias;
  float* y;
  int64_t sequences, length, channels, outputs, panels, chunks, taps, dilation;  // `length` counts the reach
  Activation activation;                                                         // of the input
  float slope;                                                                   // of the leaky ReLU; 1 for none
  bool residual;                                                                 // add the input under the middle tap
  float quant_max;                // for 16-bit whole numbers: the largest rounded input with which no sum can overflow
  bool per_row_scale = true;      // a linear layer, whose rows may be different listeners' and so share no scale
  const float* addend = nullptr;  // to the output
  // In a stream, `x` has no rows for the reach. Each `frames` sequences follow one another, after one row of `past`.
  const float* history = nullptr;
  const int64_t* history_rows = nullptr;
  int64_t frames = 1;
  int64_t skipped_channels = 0;  // channels that follow each row of `x`, outside a stream

  int64_t context_size() const {
    return (taps - 1) * dilation;
  }
  int64_t output_length() const {
    return length - context_size();
  }
  int64_t panel_size() const {
    return chunks * taps * CHUNK * PANEL;
  }

  const float* input(int64_t sequence, int64_t row) const {
    if (!history) {
      return x + (sequence * length + row) * (channels + skipped_channels);
    }
    if (const int64_t history_row = row < context_size() ? sequence % frames * output_length() + row : context_size();
        history_row < context_size()) {
      return history + (history_rows[sequence / frames] * context_size() + history_row) * channels;
    }
    return x + (sequence * output_length() + row - context_size()) * channels;
  }
};

// What turns a whole-number sum back into a float.
struct QuantParams {
  float scale;
  int32_t initial_sum;  // of a sum of quads
};

// Lines of [chunk][row][CHUNK], so that a tile reads them at fixed offsets. A lane's channels lie CHUNK apart in the
// input.
struct PackedInput {
  float* lines;
  QuantParams* quant;  // [row], or for quads [chunk][row]
  int64_t stride;      // rows from one chunk to the next

  PackedInput from_row(int64_t row) const {
    return {lines + row * CHUNK, quant + row, stride};
  }
  float* line(int64_t chunk) const {
    return lines + chunk * stride * CHUNK;
  }
};

template <Activation KIND, int TERMS>
INLINE Floats activate(Floats x, float slope) {
  if constexpr (KIND == LEAKY_RELU) {
    return vmax(x * slope, x);
  }
  if constexpr (KIND == ELU) {
    return vmax(clamped_exp<TERMS>(vmin(Floats{}, x)) - 1.f, x);
  }
  const Floats z = x * (1.5957691216f + 0.0713548163f * x * x), e = clamped_exp<TERMS>(vmin(-z, z));  // x * sigmoid(z)
  return (z > 0 ? x : x * e) / (1.f + e);
}

// No activated input of these rows is larger.
inline float max_abs_activation(const GemmArgs& p, int64_t sequence, int64_t first, int64_t rows) {
  Floats high{}, low{};
  for (int64_t row = first; row < first + rows; row++) {
    const float* src = p.input(sequence, row);
    for (int64_t channel = 0; channel < p.channels; channel += 2 * LANES) {
      const Floats a = load_padded(src, channel, p.channels), b = load_padded(src, channel + LANES, p.channels);
      high = vmax(high, vmax(a, b)), low = vmin(low, vmin(a, b));
    }
  }
  const float most_negative = reduce_max(-low),
              negative_bound = p.activation == LEAKY_RELU ? most_negative * p.slope
                                                          : std::min(most_negative, p.activation == ELU ? 1.f : 0.171f);
  return std::max({reduce_max(high), negative_bound, 1e-20f});
}

constexpr int VECTORS_PER_LINE = CHUNK / LANES;

// One line, from the chunk's activated inputs.
template <class Weight>
INLINE void pack_line(const Floats* values, float inverse_scale, float* line, QuantParams& quant) {
  if constexpr (IS_ONE_OF<Weight, Int8Quad>) {
    Floats peaks = Floats{} + 1e-20f, total{};
    UNROLL
    for (int i = 0; i < 4 * VECTORS_PER_LINE; i++) {
      peaks = vmax(peaks, vmax(values[i], -values[i]));
    }
    quant.scale = reduce_max(peaks) / 127, inverse_scale = 1 / quant.scale;
    UNROLL
    for (int i = 0; i < 4 * VECTORS_PER_LINE; i++) {
      total += values[i] * inverse_scale + ROUNDING_BIAS - ROUNDING_BIAS;
    }
    quant.initial_sum = -INT8_ZERO_POINT * (int32_t)reduce_sum(total);
  }
  UNROLL
  for (int v = 0; v < VECTORS_PER_LINE; v++) {
    constexpr int BITS = 32 / WEIGHTS_PER_LANE<Weight>;
    Uints lanes{};
    UNROLL
    for (int field = 0; field < WEIGHTS_PER_LANE<Weight>; field++) {
      const Floats value = values[field * VECTORS_PER_LINE + v];
      const Uints bits = IS_ONE_OF<Weight, Bf16Pair> ? ((Uints)value + 0x8000) >> 16
                         : BITS < 32                 ? (Uints)(value * inverse_scale + ROUNDING_BIAS)
                                                     : (Uints)value;
      lanes |= (bits & ~0u >> (32 - BITS)) << field * BITS;
    }
    store(line + v * LANES, (Floats)lanes);
  }
}

// Rows that one sum spans share a scale.
template <class Weight, Activation KIND>
void pack_activated(const GemmArgs p, int64_t sequence, int64_t first, int64_t rows, const PackedInput packed) {
  constexpr int COUNT = WEIGHTS_PER_LANE<Weight> * VECTORS_PER_LINE, TERMS = WEIGHTS_PER_LANE<Weight> == 1 ? 7 : 4;
  float scale = 1, inverse_scale = 1;
  for (int64_t row = 0; row < rows; row++) {
    if constexpr (IS_ONE_OF<Weight, Int8Pair, Int16Pair>) {
      if (p.per_row_scale || !row) {
        scale = max_abs_activation(p, sequence, first + row, p.per_row_scale ? 1 : rows) / p.quant_max,
        inverse_scale = 1 / scale;
      }
      packed.quant[row].scale = scale;
    }
    const float* src = p.input(sequence, first + row);
    for (int64_t chunk = 0, remaining = p.channels; chunk < p.chunks;
         chunk++, src += COUNT * LANES, remaining -= COUNT * LANES) {
      Floats tail[COUNT], values[COUNT];
      if (remaining < COUNT * LANES) {
        std::fill_n(tail, COUNT, Floats{}), src = (float*)std::memcpy(tail, src, remaining * sizeof(float));
      }
      UNROLL
      for (int i = 0; i < COUNT; i++) {
        values[i] = activate<KIND, TERMS>(load(src + i * LANES), p.slope);
      }
      pack_line<Weight>(values, inverse_scale, packed.line(chunk) + row * CHUNK,
                        packed.quant[chunk * packed.stride + row]);
    }
  }
}

template <class Weight>
void pack_input(const GemmArgs& p, int64_t sequence, int64_t first, int64_t rows, const PackedInput& packed) {
  using InputFormat = std::conditional_t<WEIGHTS_PER_LANE<Weight> == 1, float,
                                         std::conditional_t<IS_ONE_OF<Weight, Int8Pair>, Int16Pair, Weight>>;
  constexpr decltype(&pack_activated<InputFormat, ELU>) PACKERS[] = {
      pack_activated<InputFormat, LEAKY_RELU>, pack_activated<InputFormat, ELU>, pack_activated<InputFormat, GELU>};
  PACKERS[p.activation](p, sequence, first, rows, packed);
}
