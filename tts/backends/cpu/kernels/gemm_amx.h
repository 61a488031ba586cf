// The GEMM microkernel on Intel AMX, for the Bf16Pair and Int8Quad formats. It computes the same tile as gemm_tile.h.
//
// It also reads the same layouts. One chunk of a weight panel is two AMX tiles of 16 by 16 lanes side by side, and one
// chunk of 16 rows of the packed input is one AMX tile.
#pragma once

#include "gemm_tile.h"

// AMX always loads this many rows, so the packed input is padded by as many.
constexpr int AMX_TILE_ROWS = 16;

#if defined(EMULATE_AMX) || \
    (defined(__AMX_INT8__) && defined(__AMX_BF16__) && defined(__AVX512F__) && defined(__linux__))

#if defined(EMULATE_AMX)
inline bool has_amx() {
  return true;
}
#else
#include <sys/syscall.h>
#include <unistd.h>

// Linux enables the AMX registers only for a process that requests them.
inline bool has_amx() {
  constexpr int REQUEST_PERMISSION = 0x1023;
  constexpr int TILE_DATA = 18;
  static const bool granted = !syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA);
  return granted;
}
#endif

// Loads the tile configuration. Other code on this thread may have changed it, or released the tile registers.
inline void prepare_amx() {
  alignas(64) static const struct {
    uint8_t palette = 1;
    uint8_t reserved[15] = {};
    uint16_t bytes[16] = {64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16};
  } TILE_CONFIG{};

  _tile_loadconfig(&TILE_CONFIG);
}

// Tile registers 0 and 1 hold the sums, 2 holds the input, and 3 and 4 hold the weights.
template <class Weight>
void gemm_tile_amx(const GemmArgs& args, const Weight* weights, const Tile& tile, int64_t panel,
                   Prefetcher prefetcher) {
  // GCC does not know that the AMX loads and stores access memory.
  const auto memory_barrier = [] {
    asm volatile("" ::: "memory");
  };
  Floats results[AMX_TILE_ROWS][2] = {};
  Ints sums[AMX_TILE_ROWS][2];
  const Weight* w = weights + panel * args.panel_size();
  asm volatile("" ::"r"(results), "r"(sums) : "memory");
  _tile_zero(0);
  _tile_zero(1);
  for (int64_t chunk = 0; chunk < args.chunks; chunk++) {
    for (int64_t tap = 0; tap < args.taps; tap++, w += CHUNK * PANEL) {
      prefetcher.fetch();
      _tile_loadd(2, tile.input.line(chunk) + tap * args.dilation * CHUNK, 64);
      _tile_loadd(3, w, 128);
      _tile_loadd(4, w + LANES, 128);
      if constexpr (IS_ONE_OF<Weight, Bf16Pair>) {
        _tile_dpbf16ps(0, 2, 3);
        _tile_dpbf16ps(1, 2, 4);
      } else {
        _tile_dpbssd(0, 2, 3);
        _tile_dpbssd(1, 2, 4);
        _tile_stored(0, &sums[0][0], 128);
        _tile_stored(1, &sums[0][1], 128);
        _tile_zero(0);
        _tile_zero(1);
        memory_barrier();
        const QuantParams* quant = tile.input.quant + chunk * tile.input.stride + tap * args.dilation;
        for (int64_t row = 0; row < tile.rows; row++) {
          UNROLL
          for (int v = 0; v < 2; v++) {
            results[row][v] += __builtin_convertvector(sums[row][v], Floats) * quant[row].scale;
          }
        }
        memory_barrier();
      }
    }
  }
  if constexpr (IS_ONE_OF<Weight, Bf16Pair>) {
    _tile_stored(0, &results[0][0], 128);
    _tile_stored(1, &results[0][1], 128);
    memory_barrier();
  }
  epilogue(args, tile, panel, results[0], 2);
}

#else

inline bool has_amx() {
  return false;
}

inline void prepare_amx() {
}

template <class Weight>
void gemm_tile_amx(const GemmArgs&, const Weight*, const Tile&, int64_t, Prefetcher) {
}

#endif

// AMX rounds bf16 sums differently from the vector code. It therefore handles either all bf16 GEMMs or none, so that a
// result does not depend on the batch size. Its int8 sums are exact, so that choice may depend on the number of rows.
template <class Weight>
bool uses_amx(int64_t rows) {
  return (IS_ONE_OF<Weight, Bf16Pair> || (IS_ONE_OF<Weight, Int8Quad> && rows > TILE_ROWS / 2)) && has_amx();
}
