// What lies between the products of a layer: norms and gates.
#pragma once

#include <cmath>

#include "vector.h"

inline void add_to(float* to, const float* from, int64_t count) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) store(to + i, load(to + i) + load(from + i));
  for (; i < count; i++) to[i] += from[i];
}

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

// (x - mean) * weight / deviation + bias. The biases follow the weights.
inline void standardize(const float* from, float* to, const float* weight, int64_t rows, int64_t width, float eps) {
  for (int64_t row = 0; row < rows; row++, from += width, to += width) {
    Floats sums{};
    for (int64_t i = 0; i < width; i += LANES) sums += read_input(from, i, width);
    const float mean = sum_of_lanes(sums) / width;
    int64_t i = 0;
    for (; i + LANES <= width; i += LANES) store(to + i, load(from + i) - mean);
    for (; i < width; i++) to[i] = from[i] - mean;
    normalize(to, to, weight, 1, width, width, eps);
    add_to(to, weight + width, width);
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

// [rows][2][width] -> [rows][width]: tanh of the first half, times the sigmoid of the second. `width` is whole vectors.
inline void gate_by_tanh(const float* from, float* to, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++, from += 2 * width, to += width)
    for (int64_t i = 0; i < width; i += LANES) {
      const Floats a = load(from + i), b = load(from + width + i);
      const Floats e = bounded_exp(2 * smaller(-a, a)), f = bounded_exp(smaller(-b, b)), top = a > 0 ? 1.f - e : e - 1.f;
      store(to + i, (b > 0 ? top : top * f) / ((1.f + e) * (1.f + f)));
    }
}
