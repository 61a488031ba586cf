// WaveNet's gated convolution with five taps, y = tanh(signal) * sigmoid(gate), by Winograd's algorithm F(6, 5).
//
// The convolution's outputs are the signal's channels, and then as many of the gate's. Unlike the layers in winograd.h,
// it has large weights and few rows. So each pass covers all rows, and the threads share the weights between them.
#pragma once

#include "elementwise.h"
#include "winograd.h"

extern template void gemm_block<float>(const GemmArgs&, const float*, const std::vector<Tile>&, int64_t, int64_t, bool);

struct GatedConv {
  static constexpr int TAPS = 5;
  static constexpr int WINDOW_ROWS = POINTS - TAPS + 1;  // The output rows of one window.

  const float* weights;  // [point][panel][channels][PANEL]
  const float* bias;     // [2 * inner]
  int64_t channels;      // It reads this many leading channels of each input row. A multiple of CHUNK.
  int64_t inner;         // The channels of the signal, and of the result. A multiple of LANES.
  int64_t rows;          // Of the result.

  // Returns the number of floats of workspace that `run` needs.
  int64_t workspace_size() const {
    return POINTS * windows() * (channels + 2 * inner);
  }

  // Maps [rows + TAPS - 1][width] to [rows][inner].
  void run(const float* x, int64_t width, float* y, float* workspace) const {
    float* inputs = workspace;                                 // [point][chunk][window][CHUNK]
    float* products = inputs + POINTS * windows() * channels;  // [point][window][2 * inner]
    parallel_for(windows(), [*this, x, width, inputs](int64_t window) {
      read_window(x, width, window, inputs);
    });
    parallel_for(POINTS, [*this, inputs, products](int64_t point) {
      multiply(inputs, point, products);
    });
    parallel_for(windows(), [*this, products, y](int64_t window) {
      write_window(products, window, y);
    });
  }

 private:
  int64_t windows() const {
    return ceil_div(rows, WINDOW_ROWS);
  }

  void read_window(const float* x, int64_t width, int64_t window, float* inputs) const {
    const int64_t first = window * WINDOW_ROWS;
    for (int64_t channel = 0; channel < channels; channel += LANES) {
      Floats values[POINTS];
      UNROLL
      for (int i = 0; i < POINTS; i++) {
        values[i] = first + i < rows + TAPS - 1 ? load(x + (first + i) * width + channel) : Floats{};
      }
      input_transform(values, inputs + (channel / CHUNK * windows() + window) * CHUNK + channel % CHUNK,
                      windows() * channels);
    }
  }

  void multiply(float* inputs, int64_t point, float* products) const {
    GemmArgs args{};
    args.outputs = 2 * inner;
    args.panels = args.outputs / PANEL;
    args.chunks = channels / CHUNK;
    args.taps = 1;
    const PackedInput packed{inputs + point * windows() * channels, nullptr, windows()};
    std::vector<Tile> tiles;
    for (int64_t i = 0, count = ceil_div(windows(), TILE_ROWS); i < count; i++) {
      const Range tile(windows(), i, count);
      float* dst = products + (point * windows() + tile.first) * args.outputs;
      tiles.push_back({packed.from_row(tile.first), tile.size(), dst, nullptr});
    }
    gemm_block(args, weights + point * channels * args.outputs, tiles, 0, args.panels, /*amx=*/false);
  }

  void write_window(const float* products, int64_t window, float* y) const {
    const int64_t first = window * WINDOW_ROWS;
    for (int64_t channel = 0; channel < inner; channel += LANES) {
      Floats halves[2][WINDOW_ROWS];  // The signal and the gate.
      UNROLL
      for (int half = 0; half < 2; half++) {
        const int64_t output = half * inner + channel;
        std::fill_n(halves[half], WINDOW_ROWS, load(bias + output));
        output_transform<WINDOW_ROWS>(products + window * 2 * inner + output, windows() * 2 * inner, halves[half]);
      }
      for (int64_t i = 0; i < std::min<int64_t>(WINDOW_ROWS, rows - first); i++) {
        store(y + (first + i) * inner + channel, gated_tanh(halves[0][i], halves[1][i]));
      }
    }
  }
};
