// What lies between the products of a layer: norms and gates.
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

// x * weight / rms(x), for `rows` rows that lie `stride` apart. `to` may be `from`.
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

// (x - mean) * weight / deviation + bias. The biases follow the weights.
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

// [rows][2][width] -> [rows][width]: SiLU of the first half, times the second. `to` has LANES to spare.
inline void swiglu(const float* src, float* dst, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++, src += 2 * width, dst += width) {
    for (int64_t i = 0; i < width; i += LANES) {
      const Floats x = load_padded(src, i, width), e = exp_or_zero(x > 0 ? -x : x);
      store(dst + i, (x > 0 ? x : x * e) / (1.f + e) * load_padded(src + width, i, width));
    }
  }
}

// [rows][2][width] -> [rows][width]: tanh of the first half, times the sigmoid of the second. `width` is whole vectors.
inline void gated_tanh(const float* src, float* dst, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++, src += 2 * width, dst += width) {
    for (int64_t i = 0; i < width; i += LANES) {
      const Floats a = load(src + i), b = load(src + width + i);
      const Floats e = clamped_exp(2 * vmin(-a, a)), f = clamped_exp(vmin(-b, b)),
                   numerator = a > 0 ? 1.f - e : e - 1.f;
      store(dst + i, (b > 0 ? numerator : numerator * f) / ((1.f + e) * (1.f + f)));
    }
  }
}
