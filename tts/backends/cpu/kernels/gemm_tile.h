// The GEMM microkernel: one tile of y = scale * (packed input @ weights) + bias + addend.
//
// A tile is up to TILE_ROWS rows by one, two or four panels, and its accumulators stay in vector registers. The input
// is [chunk][row][CHUNK] (see gemm_input.h), a panel of weights is [chunk][tap][CHUNK][PANEL], and y is row-major.
#pragma once

#include "gemm_input.h"

// The most rows whose accumulators fit in the registers (MR in BLIS).
constexpr int TILE_ROWS = REGISTERS == 32 ? 12 : 6;

#if defined(VNNI)
// If this loop is unrolled, GCC keeps the int8 accumulators on the stack, which halves the speed.
#define UNROLL_LANES _Pragma("GCC unroll 1")
#else
#define UNROLL_LANES UNROLL_TWICE
#endif

struct Tile {
  PackedInput input;  // It starts at the tile's first row.
  int64_t rows;
  float* y;
  const float* addend;
};

constexpr int PREFETCH_DISTANCE_BYTES = 1024;
// A core reads memory faster from several sequential streams than from one.
constexpr int PREFETCH_STREAMS = 4;

// Prefetches the next panels of weights while the current ones are multiplied.
struct Prefetcher {
  uintptr_t next;           // The address up to which the first stream should be prefetched.
  uintptr_t step;           // The bytes to advance for each chunk and tap.
  uintptr_t stream_stride;  // The bytes between two streams.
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

// Writes y = sums * scale + bias + addend, starting at `panel`. `sums` is [tile.rows][vectors].
__attribute__((noinline)) inline void epilogue(const GemmArgs& args, const Tile& tile, int64_t panel,
                                               const Floats* sums, int vectors) {
  const int64_t outputs = args.outputs;
  const int64_t rows = tile.rows;
  const int64_t first = panel * PANEL;
  for (int64_t output = first; output < std::min(outputs, first + vectors * LANES); output += LANES, sums++) {
    const Floats scale = args.scale ? load(args.scale + output) : Floats{} + 1;
    const Floats bias = args.bias ? load(args.bias + output) : Floats{};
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

// Forces `values` into memory. Otherwise the compiler gives them registers that the accumulators need.
INLINE void keep_in_memory(const void* values) {
  asm volatile("" ::"r"(values) : "memory");
}

template <class Weight, int ROWS, int PANELS>
__attribute__((noinline)) void microkernel(const GemmArgs& args, const Weight* weights, const Tile& tile,
                                           int64_t first_panel, Prefetcher prefetcher) {
  using Sums = std::conditional_t<IS_ONE_OF<Weight, Int8Pair, Int16Pair, Int8Quad>, Ints, Floats>;
  using Weights = std::conditional_t<WEIGHTS_PER_LANE<Weight> == 1, Floats, Ints>;
  constexpr int VECTORS = 2 * PANELS;
  Sums sums[ROWS][VECTORS] = {};
  // These are separate from `sums`, which would not stay in registers if its address were taken.
  Floats results[ROWS][VECTORS];
  if constexpr (IS_ONE_OF<Weight, Int8Quad>) {
    std::fill_n(results[0], ROWS * VECTORS, Floats{});
  }
  // Prefetch the output tile for writing.
  UNROLL
  for (int row = 0; row < ROWS; row++) {
    UNROLL
    for (int at = 0; at < VECTORS * LANES; at += 16) {
      __builtin_prefetch(tile.y + row * args.outputs + first_panel * PANEL + at, 1);
    }
  }
  const int64_t size = args.panel_size();
  const Weight* w = weights + first_panel * size;
  for (int64_t chunk = 0; chunk < args.chunks; chunk++) {
    for (int64_t tap = 0; tap < args.taps; tap++) {
      const float* x = tile.input.line(chunk) + tap * args.dilation * CHUNK;
      const QuantParams* quant = tile.input.quant + chunk * tile.input.stride + tap * args.dilation;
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
      // With several panels, each prefetches just ahead of itself, and near its end moves on to the next tile's panel.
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
          Weights low;
          Weights high;
          unpack(w + panel * size, low, high);
          UNROLL
          for (int row = 0; row < ROWS; row++) {
            multiply_add<Weight>(sums[row][2 * panel], low, x + row * CHUNK);
            multiply_add<Weight>(sums[row][2 * panel + 1], high, x + row * CHUNK);
          }
        }
        w += PANEL;
        x++;
        prefetch_at += PANEL * sizeof(Weight);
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
  epilogue(args, tile, first_panel, results[0], VECTORS);
}

// A tile with few rows takes several panels. That keeps the multipliers busy, and more memory reads in flight.
constexpr int panels_per_tile(int64_t rows) {
  return rows * 4 <= TILE_ROWS ? 4 : rows * 2 <= TILE_ROWS ? 2 : 1;
}

// Calls the microkernel that was compiled for the tile's number of rows.
template <class Weight, int ROWS = TILE_ROWS>
void gemm_tile(const GemmArgs& args, const Weight* weights, const Tile& tile, int64_t panel,
               const Prefetcher& prefetcher, bool multi_panel) {
  if constexpr (ROWS > 1) {
    if (tile.rows < ROWS) {
      return gemm_tile<Weight, ROWS - 1>(args, weights, tile, panel, prefetcher, multi_panel);
    }
  }
  if (multi_panel) {
    return microkernel<Weight, ROWS, panels_per_tile(ROWS)>(args, weights, tile, panel, prefetcher);
  }
  microkernel<Weight, ROWS, 1>(args, weights, tile, panel, prefetcher);
}

// A GEMV for a layer with one output, vectorized over the input channels. The weights are [chunk][tap][CHUNK].
inline void gemm_single_output(const GemmArgs& args, const float* weights, const std::vector<Tile>& tiles) {
  for (const Tile& tile : tiles) {
    // Rows beyond the tile are read from the packed input's padding, and their sums are discarded.
    Floats sums[TILE_ROWS] = {};
    for (int64_t chunk = 0; chunk < args.chunks; chunk++) {
      for (int64_t tap = 0; tap < args.taps; tap++) {
        UNROLL
        for (int lane = 0; lane < CHUNK; lane += LANES) {
          const float* x = tile.input.line(chunk) + tap * args.dilation * CHUNK + lane;
          const Floats weight = load(weights + (chunk * args.taps + tap) * CHUNK + lane);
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
        tile.y[row] = reduce_sum(sums[row]) + *args.bias + (tile.addend ? tile.addend[row] : 0);
      }
    }
  }
}
