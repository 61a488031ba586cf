// Linear layers and convolutions as one product of packed weights and float32 rows.
//
// Weights are [panel][chunk][tap][CHUNK][PANEL] of float32, bfloat16 or int8, and are summed in float32, in the
// same order whatever the number of rows. Or each entry is a pair of int8 or int16 for two neighbouring channels:
// the input is then rounded to 16 bits, and summed in whole numbers. A scale never spans two sequences.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "threads.h"
#include "vector.h"

constexpr int PANEL = 2 * LANES;                // outputs that one pass over the input makes
constexpr int CHUNK = 16;                       // input channels, or pairs of them, in one cache line
constexpr int TILE = REGISTERS == 32 ? 12 : 6;  // rows whose sums fit in the registers
constexpr int64_t BLOCK_ROWS = 144;             // that share one copy of their input,
constexpr int64_t BLOCK_BYTES = LANES << 15;    // which must stay in a core's own cache: larger where vectors are wider
constexpr int64_t TASKS = 16;                   // for each thread, about

enum Activation { LEAKY_RELU, ELU, GELU };  // as in layers/activations.py

struct Product {
  const float *x, *scale, *bias;
  float* y;
  int64_t sequences, length, channels, outputs, panels, chunks, taps, dilation;
  Activation activation;  // of the input
  float slope;    // of the leaky ReLU; 1 for none
  bool residual;  // add the input under the middle tap
  float steps;    // for pairs: the largest rounded input with which no sum can overflow

  int64_t reach() const { return (taps - 1) * dilation; }
  int64_t panel_size() const { return chunks * taps * CHUNK * PANEL; }
};

struct Tile {
  int64_t in, out, rows;
};

template <class Value>
struct Pair {
  Value first, second;
};

template <class Weight>
constexpr bool PAIRED = std::is_class_v<Weight>;

struct Pass {
  const float *x, *row_scales;  // from the tile's first row on, in the block's copy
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

INLINE void unpack(const Pair<int16_t>* from, Ints& low, Ints& high) { low = load<Ints>(from), high = load<Ints>(from + LANES); }
INLINE void unpack(const Pair<int8_t>* from, Ints& low, Ints& high) {
  low = widen_pairs(&from->first), high = widen_pairs(&from[LANES].first);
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
  using Sums = std::conditional_t<PAIRED<Weight>, Ints, Floats>;
  using Input = std::conditional_t<PAIRED<Weight>, int32_t, float>;
  Sums sums[ROWS][2 * PANELS] = {};
  const int64_t size = p.panel_size();
  const Weight* w = weights + pass.panel * size;
  const char* ahead = pass.ahead;
  for (int64_t chunk = 0; chunk < p.chunks; chunk++)
    for (int64_t tap = 0; tap < p.taps; tap++) {
      const float* x = pass.x + chunk * pass.chunk_stride + tap * p.dilation * CHUNK;
      _Pragma("GCC unroll 2") for (int channel = 0; channel < CHUNK; channel++) {
        UNROLL for (int panel = 0; panel < PANELS; panel++) {
          __builtin_prefetch(ahead + panel * size * sizeof(Weight), 0, 2);
          Sums low, high;
          unpack(w + panel * size, low, high);
          UNROLL for (int row = 0; row < ROWS; row++) {
            const Input input = load<Input>(x + row * CHUNK);
            add_product(sums[row][2 * panel], low, input);
            add_product(sums[row][2 * panel + 1], high, input);
          }
        }
        w += PANEL, x++, ahead += pass.ahead_step;
      }
    }
  Floats results[ROWS][2 * PANELS];  // a copy, since sums whose address is taken would not stay in registers
  UNROLL for (int row = 0; row < ROWS; row++)
    UNROLL for (int half = 0; half < 2 * PANELS; half++) {
      results[row][half] = __builtin_convertvector(sums[row][half], Floats);
      if constexpr (PAIRED<Weight>) results[row][half] *= pass.row_scales[row];
    }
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

// LANES inputs from `channel` on, with zeros past the row's end.
INLINE Floats read_input(const float* row, int64_t channel, int64_t channels) {
  if (channel + LANES <= channels) return load(row + channel);
  Floats value{};
  for (int lane = 0; lane < channels - channel; lane++) value[lane] = row[channel + lane];
  return value;
}

INLINE Floats activated(Floats x, const Product& p) {
  if (p.activation == LEAKY_RELU) return larger(x, x * p.slope);
  if (p.activation == ELU) return x > 0 ? x : exp_of_negative(x > 0 ? Floats{} : x) - 1.f;
  const Floats z = x * (1.5957691216f + 0.0713548163f * x * x), e = exp_of_negative(z > 0 ? -z : z);  // x * sigmoid(z)
  return (z > 0 ? x : x * e) / (1.f + e);
}

// Copies input rows as [chunk][row][CHUNK], so that a tile reads them at fixed offsets.
inline void copy_rows(const Product p, int64_t first, int64_t rows, int64_t stride, float* copy) {
  for (int64_t row = 0; row < rows; row++)
    for (int64_t channel = 0; channel < p.chunks * CHUNK; channel += LANES)
      store(copy + uint64_t(channel) / CHUNK * stride + row * CHUNK + uint64_t(channel) % CHUNK,
            activated(read_input(p.x + (first + row) * p.channels, channel, p.channels), p));
}

// The same in 16 bits. Rows that one sum spans share a scale: a linear layer's each have their own.
inline void round_rows(const Product p, int64_t first, int64_t rows, int64_t stride, float* copy, float* row_scales) {
  constexpr int LINE = 2 * CHUNK;
  const float* x = p.x + first * p.channels;
  for (int64_t row = 0; row < rows;) {
    const bool alone = p.taps == 1 && p.sequences == 1;
    const int64_t end = alone ? row + 1 : std::min(rows, row + p.length - (first + row) % p.length);
    const int64_t count = (end - row) * p.channels;
    Floats peaks = Floats{} + 1e-20f, *values = scratch<1>(count / LANES + 1);
    for (int64_t at = 0; at < count; at += LANES) {
      const Floats value = values[at / LANES] = activated(read_input(x + row * p.channels, at, count), p);
      peaks = larger(peaks, larger(value, -value));
    }
    const float scale = largest(peaks) / p.steps, inverse = 1 / scale;
    for (const float* from = (float*)values; row < end; row++, from += p.channels) {
      row_scales[row] = scale;
      for (uint64_t channel = 0; channel < p.chunks * LINE; channel += LANES)
        store_rounded((int16_t*)(copy + channel / LINE * stride + row * CHUNK) + channel % LINE,
                      read_input(from, channel, p.channels) * inverse);
    }
  }
}

// Neighbouring tiles, and the calling thread's copy of their input.
struct Block {
  const Tile* tiles;
  int64_t count, chunk_stride;
  const float *copy, *row_scales;
};

template <class Weight>
Block read_block(const Product& p, const Tile* tiles, int64_t count) {
  const int64_t first = tiles[0].in, rows = tiles[count - 1].in + tiles[count - 1].rows + p.reach() - first;
  const int64_t stride = (rows | 1) * CHUNK;  // an odd number of lines keeps the chunks out of each other's cache sets
  float *copy = (float*)scratch((p.chunks * stride + rows) / LANES + 1), *row_scales = copy + p.chunks * stride;
  PAIRED<Weight> ? round_rows(p, first, rows, stride, copy, row_scales) : copy_rows(p, first, rows, stride, copy);
  return {tiles, count, stride, copy, row_scales};
}

template <class Weight>
void multiply_block(const Product& p, const Weight* weights, const Block& block, int64_t panel, int64_t end) {
  const int64_t bytes = p.panel_size() * sizeof(Weight), step = PANEL * sizeof(Weight), count = block.count;
  const int widest = count == 1 ? panels_at_once(block.tiles[0].rows) : 1;
  while (panel < end) {
    const int at_once = panel + widest <= end ? widest : 1;
    const char* here = (const char*)weights + panel * bytes;
    for (int64_t i = 0; i < count; i++) {
      // One tile reads just ahead of itself. Several share out the next panel between them.
      const char* ahead = count == 1 ? here + 2048 : here + bytes + i * bytes / count;
      const int64_t row = block.tiles[i].in - block.tiles[0].in;
      const Pass pass{block.copy + row * CHUNK, block.row_scales + row, block.chunk_stride, panel, ahead, (step + count - 1) / count};
      multiply_tile(p, weights, block.tiles[i], pass, at_once > 1);
    }
    panel += at_once;
  }
}

constexpr int64_t rounded_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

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

  // Threads share the same blocks where the weights outweigh the input. Otherwise each has blocks of its own.
  const int64_t count = tiles.size(), threads = thread_count(), ways = p.outputs * p.taps > 4 * p.sequences * made ? 1 : threads;
  const int64_t row_bytes = p.chunks * CHUNK * sizeof(float);
  const int64_t most = std::max<int64_t>(1, std::min(BLOCK_ROWS, BLOCK_BYTES / row_bytes) * parts / made);  // tiles
  const int64_t blocks = std::min(count, rounded_up(count, most * ways) / most);
  const int64_t panels = rounded_up(blocks * p.panels / (TASKS * threads) + 1, 4), groups = rounded_up(p.panels, panels) / panels;
  share_out(blocks * groups, [&, block = Block{}](int64_t task) mutable {
    const int64_t begin = task / groups * count / blocks, end = (task / groups + 1) * count / blocks, panel = task % groups * panels;
    if (block.tiles != &tiles[begin]) block = read_block<Weight>(p, &tiles[begin], end - begin);
    multiply_block(p, weights, block, panel, std::min(panel + panels, p.panels));
  });
}
