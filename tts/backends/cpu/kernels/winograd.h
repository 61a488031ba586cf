// HiFi-GAN's convolutions, y = conv1d(leaky_relu(x)) + bias + skip, by Winograd's algorithm F(m, r).
//
// With r = 3, 5 or 7 taps it computes F(8, 3), F(6, 5) or F(4, 7), which need about a third of the multiplications of a
// direct convolution. There are three passes. The input transform maps a window of POINTS = 10 rows to the
// interpolation points. A GEMM multiplies each point with its own weight matrix. The output transform then gives m =
// POINTS - r + 1 rows. The points are 0, each of ROOTS and its negative, and infinity. A convolution with more
// taps is the sum of two parts: one with the first six taps, and one with the rest.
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
constexpr int MAX_TAPS = 7;
constexpr int SPLIT_TAPS = 6;     // The taps in the first part of a longer convolution.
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
  const float* weights;  // [part][point][panel][channels][PANEL]
  const float* bias;     // [channels], or null.
  int64_t channels;
  int64_t taps;
  int64_t dilation;
  float slope;

  int64_t context_size() const {
    return (taps - 1) * dilation;
  }

  // Maps [context_size() + rows][channels] to [rows][channels]. `skip` is null or has the shape of the result, to which
  // it is added. With `accumulate`, the result is added to `y`.
  void run(const float* x, int64_t rows, const float* skip, float* y, bool accumulate) const {
    if (taps > MAX_TAPS) {
      const float* rest = weights + POINTS * channels * channels;
      WinogradConv{weights, bias, channels, SPLIT_TAPS, dilation, slope}.run(x, rows, skip, y, accumulate);
      WinogradConv{rest, nullptr, channels, taps - SPLIT_TAPS, dilation, slope}.run(
          x + SPLIT_TAPS * dilation * channels, rows, nullptr, y, true);
      return;
    }
    const auto run_part = taps == 3   ? &WinogradConv::run_with_taps<3>
                          : taps == 5 ? &WinogradConv::run_with_taps<5>
                          : taps == 6 ? &WinogradConv::run_with_taps<6>
                                      : &WinogradConv::run_with_taps<7>;
    (this->*run_part)(x, rows, skip, y, accumulate);
  }

 private:
  template <int TAPS>
  void run_with_taps(const float* x, int64_t rows, const float* skip, float* y, bool accumulate) const {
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
          write_window<OUTPUTS>(products + i * PANEL, stride, skip, starts[i], rows, y, accumulate);
        }
        count = 0;
      }
    }
  }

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

  // Applies the output transform to one window, and adds the bias and `skip`.
  template <int OUTPUTS>
  void write_window(const float* products, int64_t stride, const float* skip, int64_t start, int64_t rows, float* y,
                    bool accumulate) const {
    const int64_t width = channels;
    const int64_t step = dilation * width;
    const int64_t valid_outputs =
        start + (OUTPUTS - 1) * dilation < rows ? OUTPUTS : (rows - start + dilation - 1) / dilation;
    const float* biases = bias;
    for (uint64_t channel = 0; channel < width; channel += LANES) {
      Floats outputs[OUTPUTS];
      UNROLL
      for (int i = 0; i < OUTPUTS; i++) {
        outputs[i] = biases ? load(biases + channel) : Floats{};
      }
      output_transform<OUTPUTS>(products + channel / PANEL * WINDOW_BATCH * PANEL + channel % PANEL, stride, outputs);
      int64_t at = start * width + channel;
      UNROLL
      for (int i = 0; i < OUTPUTS; i++, at += step) {
        if (i < valid_outputs) {
          const Floats value = skip ? outputs[i] + load(skip + at) : outputs[i];
          store(y + at, accumulate ? value + load(y + at) : value);
        }
      }
    }
  }
};

// Computes `MultiReceptiveField.forward`: the sum of several branches of residual blocks.
struct Mrf {
  std::vector<std::vector<WinogradConv>> branches;
  int64_t block_size;  // The convolutions in one residual block.

  static int64_t context_size(const std::vector<WinogradConv>& branch) {
    int64_t size = 0;
    for (const WinogradConv& conv : branch) {
      size += conv.context_size();
    }
    return size;
  }

  int64_t context_size() const {
    int64_t size = 0;
    for (const auto& branch : branches) {
      size = std::max(size, context_size(branch));
    }
    return size;
  }

  // Each task takes one time range through all the layers, so that the intermediate values stay in its core's cache.
  // Neighbouring ranges both compute the rows between them, so a range should be much longer than the context.
  void run(const float* x, float* y, int64_t length, int64_t emitted, bool last) const {
    constexpr int64_t MAX_PART_VALUES = 48 << 10;
    const int64_t channels = branches[0][0].channels;
    const int64_t threads = thread_count();
    const int64_t max_part_rows = std::max(MAX_PART_VALUES / channels, 4 * context_size());
    const int64_t parts = std::min(length, (length / (max_part_rows * threads) + 1) * threads);
    parallel_for(parts, [=, *this](int64_t index) {
      const Range part(length, index, parts);
      // The numbers of rows of the whole signal that lie before and after the part.
      const int64_t before = emitted + part.first;
      const int64_t after = last ? length - part.end : context_size();
      for (const auto& branch : branches) {
        const float* input = x + (part.first + (context_size() - context_size(branch)) / 2) * channels;
        run_branch(branch, input, part.size(), before, after, y + part.first * channels, &branch != &branches[0]);
      }
    });
  }

 private:
  void run_branch(const std::vector<WinogradConv>& branch, const float* x, int64_t rows, int64_t before, int64_t after,
                  float* y, bool accumulate) const {
    const int64_t channels = branch[0].channels;
    int64_t margin = context_size(branch) / 2;  // The extra rows on each side of the current values.
    // The buffers take turns. A convolution writes one, and reads the previous one and the input of its block.
    const int64_t buffer_size = (rows + 2 * margin) * channels;
    float* buffers = (float*)scratch<1>((block_size + 1) * buffer_size / LANES);
    const float* block_input = x + margin * channels;  // It points at the row that lines up with the first of `y`.
    for (size_t i = 0; i < branch.size(); i++) {
      margin -= branch[i].context_size() / 2;
      const bool ends_block = (i + 1) % block_size == 0;
      const float* skip = ends_block ? block_input - margin * channels : nullptr;
      if (i + 1 == branch.size()) {
        return branch[i].run(x, rows, skip, y, accumulate);
      }
      float* out = buffers + i % (block_size + 1) * buffer_size;
      branch[i].run(x, rows + 2 * margin, skip, out, false);
      // Before the start and after the end of the whole signal, the next convolution must see zero padding.
      const int64_t zeros_before = std::max<int64_t>(margin - before, 0);
      const int64_t zeros_after = std::max<int64_t>(margin - after, 0);
      std::fill_n(out, zeros_before * channels, 0.f);
      std::fill_n(out + (rows + 2 * margin - zeros_after) * channels, zeros_after * channels, 0.f);
      x = out;
      block_input = ends_block ? out + margin * channels : block_input;
    }
  }
};
