// The arguments of a GEMM, and the packing of its input: packed = quantize(activation(x)).
//
// The input x is row-major float32, [rows][channels]. The packed input is [chunk][row][CHUNK] 32-bit lanes, where the
// CHUNK lanes of one row fill one cache line. A lane holds one float32, two 16-bit values or four int8 values, to match
// the weight format. The channels that share a lane are CHUNK apart in x.
#pragma once

#include "weight_formats.h"

constexpr int PANEL = 2 * LANES;  // The output channels in one panel of weights (NR in BLIS).
constexpr int CHUNK = 16;         // The 32-bit lanes in one cache line of the packed input.

// The values must match `Activation` in tts/layers/conv.py. IDENTITY needs a slope of 1.
enum Activation { LEAKY_RELU, ELU, GELU, IDENTITY = LEAKY_RELU };

// Describes y = scale * conv1d(activation(x), weights) + bias + addend. A linear layer is a convolution with one tap.
// In BLAS terms, m = sequences * output_length(), n = outputs and k = channels * taps.
struct GemmArgs {
  const float* x;      // [sequences][length][channels]
  const float* scale;  // [panels * PANEL], the weights' dequantization scales, or null.
  const float* bias;   // [panels * PANEL], or null.
  float* y;            // [sequences][output_length()][outputs]
  int64_t sequences;
  int64_t length;  // The input rows of one sequence, including the context.
  int64_t channels;
  int64_t outputs;
  int64_t panels;
  int64_t chunks;
  int64_t taps;
  int64_t dilation;
  Activation activation;  // It is applied to the input.
  float slope;            // The leaky ReLU's negative slope. A slope of 1 means no activation.
  float quant_max;        // For int16 inputs: the largest quantized value with which no int32 sum can overflow.
  // The rows of a linear layer may belong to different requests, so they must not share a quantization scale.
  bool per_row_scale = true;
  const float* addend = nullptr;  // It has the shape of `y`.

  // In a streaming convolution, `x` has no context rows. Each stream has `frames` consecutive sequences, and the
  // context of its first sequence is `history[history_rows[stream]]`.
  const float* history = nullptr;  // [streams][context_size()][channels]
  const int64_t* history_rows = nullptr;
  int64_t frames = 1;

  // The number of input rows that the convolution needs in addition to one for each output row.
  int64_t context_size() const {
    return (taps - 1) * dilation;
  }

  int64_t output_length() const {
    return length - context_size();
  }

  int64_t panel_size() const {
    return chunks * taps * CHUNK * PANEL;
  }

  // Returns an input row of a sequence. The row index counts the context.
  const float* input(int64_t sequence, int64_t row) const {
    if (!history) {
      return x + (sequence * length + row) * channels;
    }
    const int64_t history_row = row < context_size() ? sequence % frames * output_length() + row : context_size();
    if (history_row < context_size()) {
      return history + (history_rows[sequence / frames] * context_size() + history_row) * channels;
    }
    return x + (sequence * output_length() + row - context_size()) * channels;
  }
};

// The parameters that dequantize an integer sum.
struct QuantParams {
  float scale;
  int32_t initial_sum;  // For Int8Quad: cancels the weights' zero point.
};

// A view of the packed input. Its layout lets a tile read consecutive rows at fixed offsets.
struct PackedInput {
  float* lines;
  QuantParams* quant;  // [row], or [chunk][row] for Int8Quad.
  int64_t stride;      // The number of rows from one chunk to the next.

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
  // The tanh approximation of GELU equals x * sigmoid(z).
  const Floats z = x * (1.5957691216f + 0.0713548163f * x * x);
  const Floats e = clamped_exp<TERMS>(vmin(-z, z));
  return (z > 0 ? x : x * e) / (1.f + e);
}

// Returns an upper bound of |activation(x)| over the rows. ELU is never below -1, and GELU is never below -0.171.
inline float max_abs_activation(const GemmArgs& args, int64_t sequence, int64_t first, int64_t rows) {
  Floats high{};
  Floats low{};
  for (int64_t row = first; row < first + rows; row++) {
    const float* src = args.input(sequence, row);
    for (int64_t channel = 0; channel < args.channels; channel += 2 * LANES) {
      const Floats a = load_padded(src, channel, args.channels);
      const Floats b = load_padded(src, channel + LANES, args.channels);
      high = vmax(high, vmax(a, b));
      low = vmin(low, vmin(a, b));
    }
  }
  const float most_negative = reduce_max(-low);
  const float negative_bound = args.activation == LEAKY_RELU
                                   ? most_negative * args.slope
                                   : std::min(most_negative, args.activation == ELU ? 1.f : 0.171f);
  return std::max({reduce_max(high), negative_bound, 1e-20f});
}

constexpr int VECTORS_PER_LINE = CHUNK / LANES;

// Quantizes one row's activations for one chunk, and writes them as a cache line. Int8Quad also computes `quant`.
template <class Weight>
INLINE void pack_line(const Floats* values, float inverse_scale, float* line, QuantParams& quant) {
  if constexpr (IS_ONE_OF<Weight, Int8Quad>) {
    Floats peaks = Floats{} + 1e-20f;
    Floats total{};
    UNROLL
    for (int i = 0; i < 4 * VECTORS_PER_LINE; i++) {
      peaks = vmax(peaks, vmax(values[i], -values[i]));
    }
    quant.scale = reduce_max(peaks) / 127;
    inverse_scale = 1 / quant.scale;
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
      // A bf16 is the rounded upper half of a float32. An integer is the low bits left by ROUNDING_BIAS.
      const Uints bits = IS_ONE_OF<Weight, Bf16Pair> ? ((Uints)value + 0x8000) >> 16
                         : BITS < 32                 ? (Uints)(value * inverse_scale + ROUNDING_BIAS)
                                                     : (Uints)value;
      lanes |= (bits & ~0u >> (32 - BITS)) << field * BITS;
    }
    store(line + v * LANES, (Floats)lanes);
  }
}

// Packs `rows` rows of a sequence. With int16 inputs, the rows that one convolution sums over must share a scale.
template <class Weight, Activation KIND>
void pack_activated(const GemmArgs args, int64_t sequence, int64_t first, int64_t rows, const PackedInput packed) {
  constexpr int COUNT = WEIGHTS_PER_LANE<Weight> * VECTORS_PER_LINE;
  constexpr int TERMS = WEIGHTS_PER_LANE<Weight> == 1 ? 7 : 4;
  float scale = 1;
  float inverse_scale = 1;
  for (int64_t row = 0; row < rows; row++) {
    if constexpr (IS_ONE_OF<Weight, Int8Pair, Int16Pair>) {
      if (args.per_row_scale || !row) {
        scale = max_abs_activation(args, sequence, first + row, args.per_row_scale ? 1 : rows) / args.quant_max;
        inverse_scale = 1 / scale;
      }
      packed.quant[row].scale = scale;
    }
    const float* src = args.input(sequence, first + row);
    for (int64_t chunk = 0, remaining = args.channels; chunk < args.chunks;
         chunk++, src += COUNT * LANES, remaining -= COUNT * LANES) {
      Floats tail[COUNT];
      Floats values[COUNT];
      if (remaining < COUNT * LANES) {
        std::fill_n(tail, COUNT, Floats{});
        src = (float*)std::memcpy(tail, src, remaining * sizeof(float));
      }
      UNROLL
      for (int i = 0; i < COUNT; i++) {
        values[i] = activate<KIND, TERMS>(load(src + i * LANES), args.slope);
      }
      pack_line<Weight>(values, inverse_scale, packed.line(chunk) + row * CHUNK,
                        packed.quant[chunk * packed.stride + row]);
    }
  }
}

// Selects the packing routine. Weight formats that take the same input format share one.
template <class Weight>
void pack_input(const GemmArgs& args, int64_t sequence, int64_t first, int64_t rows, const PackedInput& packed) {
  using InputFormat = std::conditional_t<WEIGHTS_PER_LANE<Weight> == 1, float,
                                         std::conditional_t<IS_ONE_OF<Weight, Int8Pair>, Int16Pair, Weight>>;
  constexpr decltype(&pack_activated<InputFormat, ELU>) PACKERS[] = {
      pack_activated<InputFormat, LEAKY_RELU>, pack_activated<InputFormat, ELU>, pack_activated<InputFormat, GELU>};
  PACKERS[args.activation](args, sequence, first, rows, packed);
}
