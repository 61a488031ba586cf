// The inner loop of a product: a few rows by a few panels, with the sums in vector registers.
#pragma once

#include "input.h"

constexpr int TILE = REGISTERS == 32 ? 12 : 6;  // rows whose sums fit in the registers

#if defined(VNNI)
#define UNROLL_LANES _Pragma("GCC unroll 1")  // or GCC keeps the sums of quads on the stack, at half the speed
#else
#define UNROLL_LANES _Pragma("GCC unroll 2")
#endif

struct Tile {
  Copy input;  // from its first row on
  int64_t rows;
  float* y;
  const float* added;
};

constexpr int NEAR = 1024;  // bytes
constexpr int STREAMS = 4;  // places that are read side by side, since a core fetches faster from several

// The weights that come next, which are fetched while these are multiplied.
struct Ahead {
  uintptr_t next, step, apart;  // bytes: for each chunk and tap, and between the streams
  uintptr_t fetched = next;

  INLINE void fetch() {
    for (next += step; fetched < next; fetched += 64)
      UNROLL for (int stream = 0; stream < STREAMS; stream++) __builtin_prefetch((char*)fetched + stream * apart, 0, 2);
  }
};

// Scales [rows][vectors] sums, adds the bias and what else is to be added, and writes them from `panel` on.
__attribute__((noinline)) inline void finish(const Product& p, const Tile& tile, int64_t panel, const Floats* sums, int vectors) {
  const int64_t outputs = p.outputs, rows = tile.rows, first = panel * PANEL;
  for (int64_t output = first; output < std::min(outputs, first + vectors * LANES); output += LANES, sums++) {
    const Floats scale = load(p.scale + output), bias = p.bias ? load(p.bias + output) : Floats{};
    const float* added = tile.added ? tile.added + output : nullptr;
    float* to = tile.y + output;
    if (output + LANES > outputs)
      for (int64_t row = 0; row < rows; row++) {
        const Floats value = sums[row * vectors] * scale + bias;
        for (int64_t at = row * outputs, lane = 0; lane < outputs - output; lane++) to[at + lane] = value[lane] + (added ? added[at + lane] : 0);
      }
    else if (added)
      for (int64_t row = 0; row < rows; row++) store(to + row * outputs, sums[row * vectors] * scale + bias + load(added + row * outputs));
    else
      for (int64_t row = 0; row < rows; row++) store(to + row * outputs, sums[row * vectors] * scale + bias);
  }
}

// Or the compiler gives them the registers that the sums need.
INLINE void keep_in_memory(const void* values) { asm volatile("" ::"r"(values) : "memory"); }

template <class Weight, int ROWS, int PANELS>
__attribute__((noinline)) void multiply(const Product& p, const Weight* weights, const Tile& tile, int64_t first_panel, Ahead ahead) {
  using Sums = std::conditional_t<IS<Weight, BytePair, ShortPair, ByteQuad>, Ints, Floats>;
  using Weights = std::conditional_t<IN_LANE<Weight> == 1, Floats, Ints>;
  constexpr int VECTORS = 2 * PANELS;
  Sums sums[ROWS][VECTORS] = {};
  Floats results[ROWS][VECTORS];  // apart from the sums, which would not stay in registers if their address were taken
  if constexpr (IS<Weight, ByteQuad>) std::fill_n(results[0], ROWS * VECTORS, Floats{});
  UNROLL for (int row = 0; row < ROWS; row++)  // where the results go
    UNROLL for (int at = 0; at < VECTORS * LANES; at += 16) __builtin_prefetch(tile.y + row * p.outputs + first_panel * PANEL + at, 1);
  const int64_t size = p.panel_size();
  const Weight* w = weights + first_panel * size;
  for (int64_t chunk = 0; chunk < p.chunks; chunk++)
    for (int64_t tap = 0; tap < p.taps; tap++) {
      const float* x = tile.input.line(chunk) + tap * p.dilation * CHUNK;
      const Step* steps = tile.input.steps + chunk * tile.input.stride + tap * p.dilation;
      if constexpr (PANELS == 1) {
        ahead.fetch();
        if (!tap) UNROLL for (int row = 0; row < ROWS; row++) __builtin_prefetch(tile.input.line(chunk + 1) + row * CHUNK, 0, 3);
      }
      if constexpr (IS<Weight, ByteQuad>)
        UNROLL for (int row = 0; row < ROWS; row++) UNROLL for (int v = 0; v < VECTORS; v++) start_quads(sums[row][v], steps[row].start);
      // Several panels each read just ahead of themselves, and at their end go on with those that come next.
      const char* near = (const char*)w + NEAR;
      if (near >= (const char*)(weights + (first_panel + 1) * size)) near += (PANELS - 1) * size * sizeof(Weight);
      UNROLL_LANES for (int lane = 0; lane < CHUNK; lane++) {
        UNROLL for (int panel = 0; panel < PANELS; panel++) {
          if constexpr (PANELS > 1)
            UNROLL for (size_t at = 0; at < PANEL * sizeof(Weight); at += 64) __builtin_prefetch(near + panel * size * sizeof(Weight) + at, 0, 3);
          Weights low, high;
          unpack(w + panel * size, low, high);
          UNROLL for (int row = 0; row < ROWS; row++) {
            add_product<Weight>(sums[row][2 * panel], low, x + row * CHUNK);
            add_product<Weight>(sums[row][2 * panel + 1], high, x + row * CHUNK);
          }
        }
        w += PANEL, x++, near += PANEL * sizeof(Weight);
      }
      if constexpr (IS<Weight, ByteQuad>) {
        UNROLL for (int row = 0; row < ROWS; row++)
          UNROLL for (int v = 0; v < VECTORS; v++) results[row][v] += __builtin_convertvector(sums[row][v], Floats) * steps[row].size;
        if constexpr (ROWS * VECTORS > TILE) keep_in_memory(results);
      }
    }
  if constexpr (!IS<Weight, ByteQuad>)
    UNROLL for (int row = 0; row < ROWS; row++)
      UNROLL for (int v = 0; v < VECTORS; v++) {
        results[row][v] = __builtin_convertvector(sums[row][v], Floats);
        if constexpr (IS<Weight, BytePair, ShortPair>) results[row][v] *= tile.input.steps[row].size;
      }
  finish(p, tile, first_panel, results[0], VECTORS);
}

// Few rows take several panels at once: that keeps the multipliers busy, and more reads in flight.
constexpr int panels_at_once(int64_t rows) { return rows * 4 <= TILE ? 4 : rows * 2 <= TILE ? 2 : 1; }

template <class Weight, int ROWS = TILE>
void multiply_tile(const Product& p, const Weight* weights, const Tile& tile, int64_t panel, const Ahead& ahead, bool wide) {
  if constexpr (ROWS > 1)
    if (tile.rows < ROWS) return multiply_tile<Weight, ROWS - 1>(p, weights, tile, panel, ahead, wide);
  if (wide) return multiply<Weight, ROWS, panels_at_once(ROWS)>(p, weights, tile, panel, ahead);
  multiply<Weight, ROWS, 1>(p, weights, tile, panel, ahead);
}

// With one output, the lanes run along the input. Its weights are [chunk][tap][CHUNK].
inline void multiply_mono(const Product& p, const float* weights, const std::vector<Tile>& tiles) {
  for (const Tile& tile : tiles) {
    Floats sums[TILE] = {};  // rows past the tile's are read from the copy's spare lines, and dropped
    for (int64_t chunk = 0; chunk < p.chunks; chunk++)
      for (int64_t tap = 0; tap < p.taps; tap++)
        UNROLL for (int lane = 0; lane < CHUNK; lane += LANES) {
          const float* x = tile.input.line(chunk) + tap * p.dilation * CHUNK + lane;
          const Floats weight = load(weights + (chunk * p.taps + tap) * CHUNK + lane);
          UNROLL for (int row = 0; row < TILE; row++) sums[row] += weight * load(x + row * CHUNK);
        }
    UNROLL for (int row = 0; row < TILE; row++)
      if (row < tile.rows) tile.y[row] = sum_of_lanes(sums[row]) + *p.bias + (tile.added ? tile.added[row] : 0);
  }
}
