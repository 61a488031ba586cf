// What lies between the products of a Llama-style layer: RMS norms, and the gate of its feed-forward.
#pragma once

#include <cmath>

#include "product.h"

// x * weight / rms(x), for `rows` rows that lie `stride` apart. `to` may be `from`.
inline void normalize(const float* from, float* to, const float* weight, int64_t rows, int64_t width, int64_t stride, float eps) {
  for (int64_t row = 0; row < rows; row++, from += stride, to += stride) {
    Floats squares{};
    for (int64_t i = 0; i < width; i += LANES) squares += read_input(from, i, width) * read_input(from, i, width);
    const float scale = 1 / std::sqrt(sum_of_lanes(squares) / width + eps);
    int64_t i = 0;
    for (; i + LANES <= width; i += LANES) store(to + i, load(from + i) * scale * load(weight + i));
    for (; i < width; i++) to[i] = from[i] * scale * weight[i];
  }
}

// [rows][2][width] -> [rows][width]: SiLU of the first half, times the second. `to` has LANES to spare.
inline void gate(const float* from, float* to, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++, from += 2 * width, to += width)
    for (int64_t i = 0; i < width; i += LANES) {
      const Floats x = read_input(from, i, width), e = exp_of_negative(x > 0 ? -x : x);
      store(to + i, (x > 0 ? x : x * e) / (1.f + e) * read_input(from + width, i, width));
    }
}

inline void add(const float* a, const float* b, float* to, int64_t count) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) store(to + i, load(a + i) + load(b + i));
  for (; i < count; i++) to[i] = a[i] + b[i];
}
