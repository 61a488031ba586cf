// The inner loop of a product: a few rows by a few panels, with the sums in vector registers.
#pragma once

#include "gemm_input.h"

constexpr int TILE_ROWS = REGISTERS == 32 ? 12 : 6;  // rows whose sums fit in the registers

#if defined(VNNI)
#define UNROLL_LANES _Pragma("GCC unroll 1")  // or GCC keeps the sums of quads on the stack, at half the speed
#else
#define UNROLL_LANES UNROLL_TWICE
#endif

struct Tile {
  PackedInput input;  // from its first row on
  int64_t rows;
  float* y;
  const float* addend;
};

constexpr int PREFETCH_DISTANCE_BYTES = 1024;  // bytes
constexpr int PREFETCH_STREAMS = 4;  // places that are read side by side, since a core fetches faster from several

// The weights that come next, which are fetched while these are multiplied.
struct Prefetcher {
  uintptr_t next, step, stream_stride;  // bytes: for each chunk and tap, and between the streams
  uintptr_t fetched = next;

  INLINE void fetch() {
    for (next += step; fetched < next; fetched += 64) {
      UNROLL
      for (int stream = 0; stream < PREFETCH_STREAMS; stream++) {
        __builtin_prefetch((char*)fetched + stream * stream_stride, 0, 2);
      }
    }
  }
};

// Scales [rows][vectors] sums, adds the bias and what else is to be added, and writes them from `panel` on.
__attribute__((noinline)) inline void epilogue(const GemmArgs& p, const Tile& tile, int64_t panel, const Floats* sums,
                                               int vectors) {
  const int64_t outputs = p.outputs, rows = tile.rows, first = panel * PANEL;
  for (int64_t output = first; output < std::min(outputs, first + vectors * LANES); output += LANES, sums++) {
    const Floats scale = load(p.scale + output), bias = p.bias ? load(p.bias + output) : Floats{};
    const float* addend = tile.addend ? tile.addend + output : nullptr;
    float* dst = tile.y + output;
    if (output + LANES > outputs) {
      for (int64_t row = 0; row < rows; row++) {
        const Floats value = sums[row * vectors] * scale + bias;
        for (int64_t at = row * outputs, lane = 0; lane < outputs - output; lane++) {
          dst[at + lane] = value[lane] + (addend ? addend[at + lane] : 0);
        }
      }
    } else if (addend) {
      for (int64_t row = 0; row < rows; row++) {
        store(dst + row * outputs, sums[row * vectors] * scale + bias + load(addend + row * outputs));
      }
    } else {
      for (int64_t row = 0; row < rows; row++) {
        store(dst + row * outputs, sums[row * vectors] * scale + bias);
      }
    }
  }
}

// Or the compiler gives them the registers that the sums need.
INLINE void keep_in_memory(const void* values) {
  asm volatile("" ::"r"(values) : "memory");
}

template <class Weight, int ROWS, int PANELS>
__attribute__((noinline)) void microkernel(const GemmArgs& p, const Weight* weights, const Tile& tile,
                                           int64_t first_panel, Prefetcher prefetcher) {
  using Sums = std::conditional_t<IS_ONE_OF<Weight, Int8Pair, Int16Pair, Int8Quad>, Ints, Floats>;
  using Weights = std::conditional_t<WEIGHTS_PER_LANE<Weight> == 1, Floats, Ints>;
  constexpr int VECTORS = 2 * PANELS;
  Sums sums[ROWS][VECTORS] = {};
  Floats results[ROWS][VECTORS];  // apart from the sums, which would not stay in registers if their address were taken
  if constexpr (IS_ONE_OF<Weight, Int8Quad>) {
    std::fill_n(results[0], ROWS * VECTORS, Floats{});
  }
  UNROLL
  for (int row = 0; row < ROWS; row++) {  // where the results go
    UNROLL
    for (int at = 0; at < VECTORS * LANES; at += 16) {
      __builtin_prefetch(tile.y + row * p.outputs + first_panel * PANEL + at, 1);
    }
  }
  const int64_t size = p.panel_size();
  const Weight* w = weights + first_panel * size;
  for (int64_t chunk = 0; chunk < p.chunks; chunk++) {
    for (int64_t tap = 0; tap < p.taps; tap++) {
      const float* x = tile.input.line(chunk) + tap * p.dilation * CHUNK;
      const QuantParams* quant = tile.input.quant + chunk * tile.input.stride + tap * p.dilation;
      if constexpr (PANELS == 1) {
        prefetcher.fetch();
        if (!tap) {
          UNROLL
          for (int row = 0; row < ROWS; row++) {
            __builtin_prefetch(tile.input.line(chunk + 1) + row * CHUNK, 0, 3);
          }
        }
      }
      if constexpr (IS_ONE_OF<Weight, Int8Quad>) {
        UNROLL
        for (int row = 0; row < ROWS; row++) {
          UNROLL
          for (int v = 0; v < VECTORS; v++) {
            init_int8_sum(sums[row][v], quant[row].initial_sum);
          }
        }
      }
      // Several panels each read just ahead of themselves, and at their end go on with those that come next.
      const char* prefetch_at = (const char*)w + PREFETCH_DISTANCE_BYTES;
      if (prefetch_at >= (const char*)(weights + (first_panel + 1) * size)) {
        prefetch_at += (PANELS - 1) * size * sizeof(Weight);
      }
      UNROLL_LANES
      for (int lane = 0; lane < CHUNK; lane++) {
        UNROLL
        for (int panel = 0; panel < PANELS; panel++) {
          if constexpr (PANELS > 1) {
            UNROLL
            for (size_t at = 0; at < PANEL * sizeof(Weight); at += 64) {
              __builtin_prefetch(prefetch_at + panel * size * sizeof(Weight) + at, 0, 3);
            }
          }
          Weights low, high;
          unpack(w + panel * size, low, high);
          UNROLL
          for (int row = 0; row < ROWS; row++) {
            multiply_add<Weight>(sums[row][2 * panel], low, x + row * CHUNK);
            multiply_add<Weight>(sums[row][2 * panel + 1], high, x + row * CHUNK);
          }
        }
        w += PANEL, x++, prefetch_at += PANEL * sizeof(Weight);
      }
      if constexpr (IS_ONE_OF<Weight, Int8Quad>) {
        UNROLL
        for (int row = 0; row < ROWS; row++) {
          UNROLL
          for (int v = 0; v < VECTORS; v++) {
            results[row][v] += __builtin_convertvector(sums[row][v], Floats) * quant[row].scale;
          }
        }
        if constexpr (ROWS * VECTORS > TILE_ROWS) {
          keep_in_memory(results);
        }
      }
    }
  }
  if constexpr (!IS_ONE_OF<Weight, Int8Quad>) {
    UNROLL
    for (int row = 0; row < ROWS; row++) {
      UNROLL
      for (int v = 0; v < VECTORS; v++) {
        results[row][v] = __builtin_convertvector(sums[row][v], Floats);
        if constexpr (IS_ONE_OF<Weight, Int8Pair, Int16Pair>) {
          results[row][v] *= tile.input.quant[row].scale;
        }
      }
    }
  }
  epilogue(p, tile, first_panel, results[0], VECTORS);
}

// Few rows take several panels at once: that keeps the multipliers busy, and more reads in flight.
constexpr int panels_per_tile(int64_t rows) {
  return rows * 4 <= TILE_ROWS ? 4 : rows * 2 <= TILE_ROWS ? 2 : 1;
}

template <class Weight, int ROWS = TILE_ROWS>
void gemm_tile(const GemmArgs& p, const Weight* weights, const Tile& tile, int64_t panel, const Prefetcher& prefetcher,
               bool multi_panel) {
  if constexpr (ROWS > 1) {
    if (tile.rows < ROWS) {
      return gemm_tile<Weight, ROWS - 1>(p, weights, tile, panel, prefetcher, multi_panel);
    }
  }
  if (multi_panel) {
    return microkernel<Weight, ROWS, panels_per_tile(ROWS)>(p, weights, tile, panel, prefetcher);
  }
  microkernel<Weight, ROWS, 1>(p, weights, tile, panel, prefetcher);
}

// With one output, the lanes run along the input. Its weights are [chunk][tap][CHUNK].
inline void gemm_single_output(const GemmArgs& p, const float* weights, const std::vector<Tile>& tiles) {
  for (const Tile& tile : tiles) {
    Floats sums[TILE_ROWS] = {};  // rows past the tile's are read from the copy's spare lines, and dropped
    for (int64_t chunk = 0; chunk < p.chunks; chunk++) {
      for (int64_t tap = 0; tap < p.taps; tap++) {
        UNROLL
        for (int lane = 0; lane < CHUNK; lane += LANES) {
          const float* x = tile.input.line(chunk) + tap * p.dilation * CHUNK + lane;
          const Floats weight = load(weights + (chunk * p.taps + tap) * CHUNK + lane);
          UNROLL
          for (int row = 0; row < TILE_ROWS; row++) {
            sums[row] += weight * load(x + row * CHUNK);
          }
        }
      }
    }
    UNROLL
    for (int row = 0; row < TILE_ROWS; row++) {
      if (row < tile.rows) {
        tile.y[row] = reduce_sum(sums[row]) + *p.bias + (tile.addend ? tile.addend[row] : 0);
      }
    }
  }
}
