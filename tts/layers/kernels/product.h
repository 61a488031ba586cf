// Linear layers and convolutions as one product: packed weights times float32 rows, summed in float32.
//
// Weights are [panel][chunk][tap][CHUNK][PANEL], stored as float32, bfloat16 or int8. Each output is summed
// in the same order whatever the number of rows, so a row's result never depends on its neighbours.
#pragma once

#include <ATen/Parallel.h>

#include <algorithm>
#include <vector>

#include "vector.h"

constexpr int PANEL = 2 * LANES;                // outputs that one pass over the input makes
constexpr int CHUNK = 16;                       // input channels in one cache line
constexpr int TILE = REGISTERS == 32 ? 12 : 6;  // rows whose sums fit in the registers
constexpr int64_t BLOCK_ROWS = 144;             // that share one copy of their input,
constexpr int64_t BLOCK_BYTES = 512 << 10;      // which must stay in a core's own cache

struct Product {
  const float *x, *scale, *bias;
  float* y;
  int64_t sequences, length, channels, outputs, panels, chunks, taps, dilation;
  float slope;    // of a leaky ReLU on the input; 1 for none
  bool residual;  // add the input under the middle tap

  int64_t reach() const { return (taps - 1) * dilation; }
  int64_t panel_size() const { return chunks * taps * CHUNK * PANEL; }
};

struct Tile {
  int64_t in, out, rows;
};

struct Pass {
  const float* x;  // the tile's first row in the block's copy
  int64_t chunk_stride, panel;
  const char* ahead;  // the weights that come next, fetched while these are multiplied
  int64_t ahead_step;
};

INLINE void unpack(const float* from, Floats& low, Floats& high) { low = load(from), high = load(from + LANES); }
INLINE void unpack(const int8_t* from, Floats& low, Floats& high) { low = widen(from), high = widen(from + LANES); }
INLINE void unpack(const uint16_t* from, Floats& low, Floats& high) {  // the two halves are interleaved
  const Ints pairs = load<Ints>(from);
  low = (Floats)(pairs << 16), high = (Floats)(pairs & ~0xffff);
}

// Scales [rows][vectors] sums, adds bias and residual, and writes them from output `first` on.
__attribute__((noinline)) inline void finish(const Product& p, const Tile& tile, int64_t first, const Floats* sums, int vectors) {
  const int64_t outputs = p.outputs, rows = tile.rows;
  for (int64_t output = first; output < std::min(outputs, first + vectors * LANES); output += LANES, sums++) {
    const Floats scale = load(p.scale + output), bias = load(p.bias + output);
    const float* skip = p.residual ? p.x + (tile.in + p.reach() / 2) * outputs + output : nullptr;
    float* to = p.y + tile.out * outputs + output;
    for (int64_t row = 0, at = 0; row < rows; row++, at += outputs) {
      const Floats value = sums[row * vectors] * scale + bias;
      if (output + LANES <= outputs)
        store(to + at, skip ? value + load(skip + at) : value);
      else
        for (int lane = 0; lane < outputs - output; lane++) to[at + lane] = value[lane] + (skip ? skip[at + lane] : 0);
    }
  }
}

template <class Weight, int ROWS, int PANELS>
__attribute__((noinline)) void multiply(const Product& p, const Weight* weights, const Tile& tile, const Pass& pass) {
  Floats sums[ROWS][2 * PANELS] = {};
  const int64_t size = p.panel_size();
  const Weight* w = weights + pass.panel * size;
  const char* ahead = pass.ahead;
  for (int64_t chunk = 0; chunk < p.chunks; chunk++)
    for (int64_t tap = 0; tap < p.taps; tap++) {
      const float* x = pass.x + chunk * pass.chunk_stride + tap * p.dilation * CHUNK;
      _Pragma("GCC unroll 2") for (int channel = 0; channel < CHUNK; channel++) {
        UNROLL for (int panel = 0; panel < PANELS; panel++) {
          __builtin_prefetch(ahead + panel * size * sizeof(Weight), 0, 2);
          Floats low, high;
          unpack(w + panel * size, low, high);
          UNROLL for (int row = 0; row < ROWS; row++) {
            sums[row][2 * panel] += low * x[row * CHUNK];
            sums[row][2 * panel + 1] += high * x[row * CHUNK];
          }
        }
        w += PANEL, x++, ahead += pass.ahead_step;
      }
    }
  Floats results[ROWS][2 * PANELS];  // a copy, since sums whose address is taken would not stay in registers
  UNROLL for (int row = 0; row < ROWS; row++)
    UNROLL for (int half = 0; half < 2 * PANELS; half++) results[row][half] = sums[row][half];
  finish(p, tile, pass.panel * PANEL, results[0], 2 * PANELS);
}

// Few rows take several panels at once: that keeps the multipliers busy, and more reads in flight.
constexpr int panels_at_once(int64_t rows) { return rows * 4 <= TILE ? 4 : rows * 2 <= TILE ? 2 : 1; }

template <class Weight, int ROWS = TILE>
void multiply_tile(const Product& p, const Weight* weights, const Tile& tile, const Pass& pass, bool wide) {
  if constexpr (ROWS > 1)
    if (tile.rows < ROWS) return multiply_tile<Weight, ROWS - 1>(p, weights, tile, pass, wide);
  if (wide) return multiply<Weight, ROWS, panels_at_once(ROWS)>(p, weights, tile, pass);
  multiply<Weight, ROWS, 1>(p, weights, tile, pass);
}

// Copies input rows as [chunk][row][CHUNK], so that a tile reads them at fixed offsets.
inline const float* copy_rows(const Product& p, int64_t first, int64_t rows) {
  thread_local std::vector<Floats> buffer;
  buffer.resize(std::max<size_t>(buffer.size(), p.chunks * rows * CHUNK / LANES));
  float* copy = (float*)buffer.data();
  for (int64_t row = 0; row < rows; row++)
    for (int64_t channel = 0; channel < p.chunks * CHUNK; channel += LANES) {
      const float* from = p.x + (first + row) * p.channels + channel;
      float edge[LANES] = {};
      if (channel + LANES > p.channels) std::copy_n(from, std::max<int64_t>(0, p.channels - channel), edge);
      const Floats value = channel + LANES > p.channels ? load(edge) : load(from);
      store(copy + (channel / CHUNK * rows + row) * CHUNK + channel % CHUNK, larger(value, value * p.slope));
    }
  return copy;
}

template <class Weight>
void multiply_block(const Product& p, const Weight* weights, const Tile* tiles, int64_t count, int64_t panel, int64_t end) {
  const int64_t first = tiles[0].in, rows = tiles[count - 1].in + tiles[count - 1].rows + p.reach() - first;
  const float* copy = copy_rows(p, first, rows);
  const int64_t bytes = p.panel_size() * sizeof(Weight), step = PANEL * sizeof(Weight);
  while (panel < end) {
    const int at_once = count == 1 && panel + panels_at_once(tiles[0].rows) <= end ? panels_at_once(tiles[0].rows) : 1;
    const char* here = (const char*)weights + panel * bytes;
    for (int64_t i = 0; i < count; i++) {
      // One tile reads just ahead of itself. Several share out the next panel between them.
      const char* ahead = count == 1 ? here + 2048 : here + bytes + i * bytes / count;
      const Pass pass{copy + (tiles[i].in - first) * CHUNK, rows * CHUNK, panel, ahead, (step + count - 1) / count};
      multiply_tile(p, weights, tiles[i], pass, at_once > 1);
    }
    panel += at_once;
  }
}

template <class Weight>
void multiply_all(const Product& p, const Weight* weights) {
  const int64_t made = p.length - p.reach(), parts = (made + TILE - 1) / TILE;
  std::vector<Tile> tiles;
  for (int64_t sequence = 0; sequence < p.sequences; sequence++)
    for (int64_t part = 0; part < parts; part++) {
      const int64_t start = part * made / parts, end = (part + 1) * made / parts;
      tiles.push_back({sequence * p.length + start, sequence * made + start, end - start});
    }
  if (tiles.empty()) return;

  // Threads share out the panels where the weights outweigh the input, and the rows otherwise.
  const int64_t count = tiles.size(), threads = at::get_num_threads();
  const bool by_panel = p.outputs * p.taps * sizeof(Weight) > p.sequences * made * sizeof(float);
  const int64_t splits = by_panel ? std::min(threads, p.panels) : 1, ways = threads / splits;
  const int64_t most = std::max<int64_t>(1, std::min(BLOCK_ROWS, BLOCK_BYTES / (4 * p.channels)) * parts / made);  // tiles
  const int64_t blocks = std::min(count, (count + most * ways - 1) / (most * ways) * ways);
  at::parallel_for(0, splits * blocks, 1, [&](int64_t task, int64_t last) {
    for (; task < last; task++) {
      const int64_t split = task / blocks, block = task % blocks;
      const int64_t begin = block * count / blocks, end = (block + 1) * count / blocks;
      multiply_block(p, weights, &tiles[begin], end - begin, split * p.panels / splits, (split + 1) * p.panels / splits);
    }
  });
}
