// The operations between a layer's GEMMs: residual addition, RMSNorm, LayerNorm and gated activations.
//
// All of them work on row-major float32 rows, on the calling thread.
#pragma once

#include <cmath>

#include "simd.h"

inline void add_to(float* dst, const float* src, int64_t count) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    store(dst + i, load(dst + i) + load(src + i));
  }
  for (; i < count; i++) {
    dst[i] += src[i];
  }
}

// Computes x * weight / rms(x) for `rows` rows that are `stride` values apart. `dst` may equal `src`.
inline void rms_norm(const float* src, float* dst, const float* weight, int64_t rows, int64_t width, int64_t stride,
                     float eps) {
  for (int64_t row = 0; row < rows; row++, src += stride, dst += stride) {
    Floats squares{};
    for (int64_t i = 0; i < width; i += LANES) {
      squares += load_padded(src, i, width) * load_padded(src, i, width);
    }
    const float scale = 1 / std::sqrt(reduce_sum(squares) / width + eps);
    int64_t i = 0;
    for (; i + LANES <= width; i += LANES) {
      store(dst + i, load(src + i) * scale * load(weight + i));
    }
    for (; i < width; i++) {
      dst[i] = src[i] * scale * weight[i];
    }
  }
}

// Computes (x - mean) / standard deviation * weight + bias. `weight` is [2][width]: the weights, then the biases.
inline void layer_norm(const float* src, float* dst, const float* weight, int64_t rows, int64_t width, float eps) {
  for (int64_t row = 0; row < rows; row++, src += width, dst += width) {
    Floats sums{};
    for (int64_t i = 0; i < width; i += LANES) {
      sums += load_padded(src, i, width);
    }
    const float mean = reduce_sum(sums) / width;
    int64_t i = 0;
    for (; i + LANES <= width; i += LANES) {
      store(dst + i, load(src + i) - mean);
    }
    for (; i < width; i++) {
      dst[i] = src[i] - mean;
    }
    rms_norm(dst, dst, weight, 1, width, width, eps);
    add_to(dst, weight + width, width);
  }
}

// SwiGLU, [rows][2][width] -> [rows][width]: silu(first half) * second half.
// It stores whole vectors, so `dst` needs LANES values of padding at its end.
inline void swiglu(const float* src, float* dst, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++, src += 2 * width, dst += width) {
    for (int64_t i = 0; i < width; i += LANES) {
      const Floats x = load_padded(src, i, width);
      const Floats e = exp_or_zero(x > 0 ? -x : x);
      store(dst + i, (x > 0 ? x : x * e) / (1.f + e) * load_padded(src + width, i, width));
    }
  }
}

// WaveNet's gated activation: tanh(signal) * sigmoid(gate).
INLINE Floats gated_tanh(Floats signal, Floats gate) {
  const Floats e = clamped_exp(2 * vmin(-signal, signal));
  const Floats f = clamped_exp(vmin(-gate, gate));
  const Floats numerator = signal > 0 ? 1.f - e : e - 1.f;
  return (gate > 0 ? numerator : numerator * f) / ((1.f + e) * (1.f + f));
}
