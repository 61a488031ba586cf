// What a product is asked to do, and the copy of its input that it multiplies: activated, rounded and rearranged.
#pragma once

#include "forms.h"

constexpr int PANEL = 2 * LANES;  // outputs that one pass over the input makes
constexpr int CHUNK = 16;         // lanes of the input's copy in one cache line

enum Activation { LEAKY_RELU, ELU, GELU };  // as in layers/activations.py

struct Product {
  const float *x, *scale, *bias;
  float* y;
  int64_t sequences, length, channels, outputs, panels, chunks, taps, dilation;  // `length` counts the reach
  Activation activation;  // of the input
  float slope;            // of the leaky ReLU; 1 for none
  bool residual;          // add the input under the middle tap
  float steps;            // for 16-bit whole numbers: the largest rounded input with which no sum can overflow
  bool rows_apart = true;        // a linear layer, whose rows may be different listeners' and so share no scale
  const float* added = nullptr;  // to the output
  // In a stream, `x` has no rows for the reach. Each `frames` sequences follow one another, after one row of `past`.
  const float* past = nullptr;
  const int64_t* past_rows = nullptr;
  int64_t frames = 1;
  int64_t unread = 0;  // channels that follow each row of `x`, outside a stream

  int64_t reach() const { return (taps - 1) * dilation; }
  int64_t made() const { return length - reach(); }
  int64_t panel_size() const { return chunks * taps * CHUNK * PANEL; }

  const float* input(int64_t sequence, int64_t row) const {
    if (!past) return x + (sequence * length + row) * (channels + unread);
    if (const int64_t early = row < reach() ? sequence % frames * made() + row : reach(); early < reach())
      return past + (past_rows[sequence / frames] * reach() + early) * channels;
    return x + (sequence * made() + row - reach()) * channels;
  }
};

// What turns a whole-number sum back into a float.
struct Step {
  float size;
  int32_t start;  // of a sum of quads
};

// Lines of [chunk][row][CHUNK], so that a tile reads them at fixed offsets. A lane's channels lie CHUNK apart in the input.
struct Copy {
  float* lines;
  Step* steps;     // [row], or for quads [chunk][row]
  int64_t stride;  // rows from one chunk to the next

  Copy from(int64_t row) const { return {lines + row * CHUNK, steps + row, stride}; }
  float* line(int64_t chunk) const { return lines + chunk * stride * CHUNK; }
};

template <Activation KIND, int TERMS>
INLINE Floats activated(Floats x, float slope) {
  if constexpr (KIND == LEAKY_RELU) return larger(x * slope, x);
  if constexpr (KIND == ELU) return larger(bounded_exp<TERMS>(smaller(Floats{}, x)) - 1.f, x);
  const Floats z = x * (1.5957691216f + 0.0713548163f * x * x), e = bounded_exp<TERMS>(smaller(-z, z));  // x * sigmoid(z)
  return (z > 0 ? x : x * e) / (1.f + e);
}

// No activated input of these rows is larger.
inline float peak_of(const Product& p, int64_t sequence, int64_t first, int64_t rows) {
  Floats high{}, low{};
  for (int64_t row = first; row < first + rows; row++) {
    const float* from = p.input(sequence, row);
    for (int64_t channel = 0; channel < p.channels; channel += 2 * LANES) {
      const Floats a = read_input(from, channel, p.channels), b = read_input(from, channel + LANES, p.channels);
      high = larger(high, larger(a, b)), low = smaller(low, smaller(a, b));
    }
  }
  const float dip = largest(-low), below = p.activation == LEAKY_RELU ? dip * p.slope : std::min(dip, p.activation == ELU ? 1.f : 0.171f);
  return std::max({largest(high), below, 1e-20f});
}

constexpr int VECTORS_IN_LINE = CHUNK / LANES;

// One line, from the chunk's activated inputs.
template <class Weight>
INLINE void write_line(const Floats* values, float inverse, float* line, Step& step) {
  if constexpr (IS<Weight, ByteQuad>) {
    Floats peaks = Floats{} + 1e-20f, total{};
    UNROLL for (int i = 0; i < 4 * VECTORS_IN_LINE; i++) peaks = larger(peaks, larger(values[i], -values[i]));
    step.size = largest(peaks) / 127, inverse = 1 / step.size;
    UNROLL for (int i = 0; i < 4 * VECTORS_IN_LINE; i++) total += values[i] * inverse + ROUNDER - ROUNDER;
    step.start = -QUAD_OFFSET * (int32_t)sum_of_lanes(total);
  }
  UNROLL for (int v = 0; v < VECTORS_IN_LINE; v++) {
    constexpr int SIZE = 32 / IN_LANE<Weight>;
    Bits lanes{};
    UNROLL for (int place = 0; place < IN_LANE<Weight>; place++) {
      const Floats value = values[place * VECTORS_IN_LINE + v];
      const Bits bits = IS<Weight, HalfPair> ? ((Bits)value + 0x8000) >> 16 : SIZE < 32 ? (Bits)(value * inverse + ROUNDER) : (Bits)value;
      lanes |= (bits & ~0u >> (32 - SIZE)) << place * SIZE;
    }
    store(line + v * LANES, (Floats)lanes);
  }
}

// Rows that one sum spans share a scale.
template <class Weight, Activation KIND>
void copy_activated(const Product p, int64_t sequence, int64_t first, int64_t rows, const Copy copy) {
  constexpr int COUNT = IN_LANE<Weight> * VECTORS_IN_LINE, TERMS = IN_LANE<Weight> == 1 ? 7 : 4;
  float size = 1, inverse = 1;
  for (int64_t row = 0; row < rows; row++) {
    if constexpr (IS<Weight, BytePair, ShortPair>) {
      if (p.rows_apart || !row) size = peak_of(p, sequence, first + row, p.rows_apart ? 1 : rows) / p.steps, inverse = 1 / size;
      copy.steps[row].size = size;
    }
    const float* from = p.input(sequence, first + row);
    for (int64_t chunk = 0, left = p.channels; chunk < p.chunks; chunk++, from += COUNT * LANES, left -= COUNT * LANES) {
      Floats last[COUNT], values[COUNT];
      if (left < COUNT * LANES) std::fill_n(last, COUNT, Floats{}), from = (float*)std::memcpy(last, from, left * sizeof(float));
      UNROLL for (int i = 0; i < COUNT; i++) values[i] = activated<KIND, TERMS>(load(from + i * LANES), p.slope);
      write_line<Weight>(values, inverse, copy.line(chunk) + row * CHUNK, copy.steps[chunk * copy.stride + row]);
    }
  }
}

template <class Weight>
void copy_rows(const Product& p, int64_t sequence, int64_t first, int64_t rows, const Copy& copy) {
  using Like = std::conditional_t<IN_LANE<Weight> == 1, float, std::conditional_t<IS<Weight, BytePair>, ShortPair, Weight>>;
  constexpr decltype(&copy_activated<Like, ELU>) KINDS[] = {copy_activated<Like, LEAKY_RELU>, copy_activated<Like, ELU>, copy_activated<Like, GELU>};
  KINDS[p.activation](p, sequence, first, rows, copy);
}
