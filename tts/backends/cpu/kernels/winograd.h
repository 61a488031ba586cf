// HiFi-GAN's residual convolutions, y = x + conv1d(leaky_relu(x)) + bias, by Winograd's algorithm F(m, r).
//
// With r = 3, 5 or 7 taps it computes F(8, 3), F(6, 5) or F(4, 7), which need about a third of the multiplications of a
// direct convolution. There are three passes. The input transform maps a window of POINTS = 10 rows to the
// interpolation points. A GEMM multiplies each point with its own weight matrix. The output transform then gives m =
// POINTS - r + 1 rows. The points are 0, each of ROOTS and its negative, and infinity.
//
// x and y are row-major float32, [time][channels]. The transformed weights are [point][panel][channels][PANEL], as
// `_transform_weights` in fused.py makes them.
#pragma once

#include <array>

#include "gemm.h"

// These points are close to those that amplify rounding errors least. The amplification is about tenfold.
constexpr std::array ROOTS = {0.4375, 0.8125, 1.25, 2.25};
constexpr int PAIRS = ROOTS.size();
constexpr int POINTS = 2 * PAIRS + 2;
constexpr int WINDOW_BATCH = 12;  // The number of windows that go through the three passes together.
static_assert(WINDOW_BATCH % TILE_ROWS == 0);

// The coefficients of the input transform. Row i is the product of (z^2 - root^2) over all roots except root i, as a
// polynomial in z^2. The last row includes every root.
constexpr auto POLYNOMIALS = [] {
  std::array<std::array<float, PAIRS + 1>, PAIRS + 1> table{};
  for (int omitted = 0; omitted <= PAIRS; omitted++) {
    double terms[PAIRS + 1] = {1};
    for (int root = 0; root < PAIRS; root++) {
      for (int power = PAIRS; power >= 0 && root != omitted; power--) {
        terms[power] = (power ? terms[power - 1] : 0) - terms[power] * ROOTS[root] * ROOTS[root];
      }
    }
    for (int power = 0; power <= PAIRS; power++) {
      table[omitted][power] = terms[power];
    }
  }
  return table;
}();

// The coefficients of the output transform: POWERS[root][i] = ROOTS[root]^i.
constexpr auto POWERS = [] {
  std::array<std::array<float, POINTS>, PAIRS> table{};
  for (int root = 0; root < PAIRS; root++) {
    double value = 1;
    for (float& power : table[root]) {
      power = value;
      value *= ROOTS[root];
    }
  }
  return table;
}();

// Transforms POINTS vectors, and stores the result for each point `stride` values apart.
INLINE void input_transform(const Floats* x, float* dst, int64_t stride) {
  Floats at_zero = x[2 * PAIRS];
  Floats at_infinity = x[2 * PAIRS + 1];
  UNROLL
  for (int i = 0; i < PAIRS; i++) {
    at_zero += x[2 * i] * POLYNOMIALS[PAIRS][i];
    at_infinity += x[2 * i + 1] * POLYNOMIALS[PAIRS][i];
  }
  store(dst, at_zero);
  store(dst + (POINTS - 1) * stride, at_infinity);
  UNROLL
  for (int root = 0; root < PAIRS; root++) {
    Floats odd = x[2 * PAIRS - 1];
    Floats even = x[2 * PAIRS];
    UNROLL
    for (int i = 0; i < PAIRS - 1; i++) {
      odd += x[2 * i + 1] * POLYNOMIALS[root][i];
      even += x[2 * i + 2] * POLYNOMIALS[root][i];
    }
    store(dst + (2 * root + 1) * stride, even + odd * POWERS[root][1]);
    store(dst + (2 * root + 2) * stride, even - odd * POWERS[root][1]);
  }
}

// Adds the inverse transform of POINTS vectors, which are `stride` values apart, to y[0..OUTPUTS).
template <int OUTPUTS>
INLINE void output_transform(const float* src, int64_t stride, Floats* y) {
  y[0] += load(src);
  y[OUTPUTS - 1] += load(src + (POINTS - 1) * stride);
  UNROLL
  for (int root = 0; root < PAIRS; root++) {
    const Floats plus = load(src + (2 * root + 1) * stride);
    const Floats minus = load(src + (2 * root + 2) * stride);
    UNROLL
    for (int i = 0; i < OUTPUTS; i++) {
      y[i] += (i % 2 ? plus - minus : plus + minus) * POWERS[root][i];
    }
  }
}

// The GEMM microkernel for one point. It multiplies TILE_ROWS windows of x, [chunk][WINDOW_BATCH][CHUNK], with one
// panel of weights, [channels][PANEL], and writes [TILE_ROWS][PANEL].
__attribute__((noinline)) inline void gemm_point(const float* x, const float* w, int64_t channels, float* y) {
  Floats sums[TILE_ROWS][2] = {};
  for (int64_t chunk = 0; chunk < channels / CHUNK; chunk++, x += (WINDOW_BATCH - 1) * CHUNK) {
    UNROLL_TWICE
    for (int channel = 0; channel < CHUNK; channel++, x++, w += PANEL) {
      const Floats low = load(w);
      const Floats high = load(w + LANES);
      UNROLL
      for (int row = 0; row < TILE_ROWS; row++) {
        sums[row][0] += low * x[row * CHUNK];
        sums[row][1] += high * x[row * CHUNK];
      }
    }
  }
  UNROLL
  for (int row = 0; row < TILE_ROWS; row++) {
    store(y + row * PANEL, sums[row][0]);
    store(y + row * PANEL + LANES, sums[row][1]);
  }
}

struct WinogradConv {
  const float* weights;  // [point][panel][channels][PANEL]
  const float* bias;     // [channels]
  int64_t channels;
  int64_t taps;
  int64_t dilation;
  float slope;

  int64_t context_size() const {
    return (taps - 1) * dilation;
  }

  // Maps [context_size() + rows][channels] to [rows][channels]. With `accumulate`, the result is added to `y`.
  template <int TAPS = 3>
  void run(const float* x, int64_t rows, float* y, bool accumulate) const {
    if constexpr (TAPS < 7) {
      if (taps != TAPS) {
        return run<TAPS + 2>(x, rows, y, accumulate);
      }
    }
    constexpr int OUTPUTS = POINTS - TAPS + 1;
    // One extra cache line keeps the points from mapping to the same cache sets.
    const int64_t stride = WINDOW_BATCH * channels + CHUNK;
    float* inputs = (float*)scratch(2 * POINTS * stride / LANES);
    float* products = inputs + POINTS * stride;
    // A window takes every `dilation`-th row, so each set of OUTPUTS * dilation rows has `dilation` interleaved
    // windows.
    int64_t starts[WINDOW_BATCH];
    int64_t count = 0;
    for (int64_t set = 0; set < rows; set += OUTPUTS * dilation) {
      for (int64_t start = set; start < std::min(rows, set + dilation); start++) {
        starts[count++] = start;
        const bool is_last = start + 1 == std::min(rows, set + dilation) && set + OUTPUTS * dilation >= rows;
        if (count < WINDOW_BATCH && !is_last) {
          continue;
        }
        for (int64_t i = 0; i < count; i++) {
          read_window(x, starts[i], rows + context_size(), inputs + i * CHUNK, stride);
        }
        multiply(inputs, count, products, stride);
        for (int64_t i = 0; i < count; i++) {
          write_window<OUTPUTS>(products + i * PANEL, stride, x, starts[i], rows, y, accumulate);
        }
        count = 0;
      }
    }
  }

 private:
  // Applies the activation and the input transform to one window. Rows from `length` on count as zeros.
  void read_window(const float* x, int64_t start, int64_t length, float* dst, int64_t stride) const {
    const int64_t width = channels;
    const int64_t step = dilation * width;
    const float negative_slope = slope;
    const int64_t valid_inputs =
        start + (POINTS - 1) * dilation < length ? POINTS : (length - start + dilation - 1) / dilation;
    for (uint64_t channel = 0; channel < width; channel += LANES) {
      const float* src = x + start * width + channel;
      Floats window[POINTS];
      UNROLL
      for (int i = 0; i < POINTS; i++, src += step) {
        const Floats value = i < valid_inputs ? load(src) : Floats{};
        window[i] = vmax(value, value * negative_slope);
      }
      input_transform(window, dst + channel / CHUNK * WINDOW_BATCH * CHUNK + channel % CHUNK, stride);
    }
  }

  void multiply(const float* inputs, int64_t count, float* products, int64_t stride) const {
    const float* w = weights;
    for (int64_t at = 0; at < POINTS * stride; at += stride) {
      for (int64_t output = 0; output < channels; output += PANEL, w += channels * PANEL) {
        for (int64_t i = 0; i < count; i += TILE_ROWS) {
          gemm_point(inputs + at + i * CHUNK, w, channels, products + at + output * WINDOW_BATCH + i * PANEL);
        }
      }
    }
  }

  // Applies the output transform to one window, and adds the bias and the residual.
  template <int OUTPUTS>
  void write_window(const float* products, int64_t stride, const float* x, int64_t start, int64_t rows, float* y,
                    bool accumulate) const {
    const int64_t width = channels;
    const int64_t step = dilation * width;
    const int64_t valid_outputs =
        start + (OUTPUTS - 1) * dilation < rows ? OUTPUTS : (rows - start + dilation - 1) / dilation;
    const float* skip = x + context_size() / 2 * width;
    const float* biases = bias;
    for (uint64_t channel = 0; channel < width; channel += LANES) {
      Floats outputs[OUTPUTS];
      UNROLL
      for (int i = 0; i < OUTPUTS; i++) {
        outputs[i] = load(biases + channel);
      }
      output_transform<OUTPUTS>(products + channel / PANEL * WINDOW_BATCH * PANEL + channel % PANEL, stride, outputs);
      int64_t at = start * width + channel;
      UNROLL
      for (int i = 0; i < OUTPUTS; i++, at += step) {
        if (i < valid_outputs) {
          store(y + at, accumulate ? outputs[i] + load(skip + at) + load(y + at) : outputs[i] + load(skip + at));
        }
      }
    }
  }
};

// Returns the context of the widest branch. `convs` has two entries for each branch: the inner, then the outer one.
inline int64_t mrf_context_size(const std::vector<WinogradConv>& convs) {
  int64_t context_size = 0;
  for (size_t i = 0; i < convs.size(); i += 2) {
    context_size = std::max(context_size, convs[i].context_size() + convs[i + 1].context_size());
  }
  return context_size;
}

// Computes `MultiReceptiveField.forward`: the sum of several branches of two residual convolutions each.
//
// Each task takes one time range through all the layers, so that the intermediate values stay in its core's cache.
inline void winograd_mrf(const std::vector<WinogradConv>& convs, const float* x, float* y, int64_t length,
                         int64_t emitted, bool last) {
  constexpr int64_t MAX_PART_VALUES = 48 << 10;
  const int64_t channels = convs[0].channels;
  const int64_t context_size = mrf_context_size(convs);
  const int64_t threads = thread_count();
  const int64_t parts = std::min(length, (length * channels / (MAX_PART_VALUES * threads) + 1) * threads);
  parallel_for(parts, [=](int64_t part) {
    float* hidden = (float*)scratch<1>((length / parts + 1 + context_size) * channels / LANES);
    const int64_t start = part * length / parts;
    const int64_t rows = (part + 1) * length / parts - start;
    for (size_t i = 0; i < convs.size(); i += 2) {
      const int64_t inner = convs[i].context_size();
      const int64_t outer = convs[i + 1].context_size();
      const int64_t hidden_rows = rows + outer;
      convs[i].run(x + (start + (context_size - inner - outer) / 2) * channels, hidden_rows, hidden, false);
      // Before the start and after the end of the whole signal, the outer convolution must see zero padding.
      const int64_t zeros_before = std::clamp<int64_t>(outer / 2 - emitted - start, 0, hidden_rows);
      const int64_t zeros_after = last ? std::clamp<int64_t>(start + rows + outer / 2 - length, 0, hidden_rows) : 0;
      std::fill_n(hidden, zeros_before * channels, 0.f);
      std::fill_n(hidden + (hidden_rows - zeros_after) * channels, zeros_after * channels, 0.f);
      convs[i + 1].run(hidden, rows, y + start * channels, i > 0);
    }
  });
}
