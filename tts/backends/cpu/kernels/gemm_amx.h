// The inner loop of a product on Intel's matrix unit. It reads the same weights and the same copy as the vector code:
// a chunk of a panel is two of its 16 by 16 matrices side by side, and a chunk of the copy is one.
#pragma once

#include "gemm_tile.h"

constexpr int AMX_TILE_ROWS = 16;  // rows. It always reads that many, so a copy has as many to spare.

#if defined(EMULATE_AMX) || \
    (defined(__AMX_INT8__) && defined(__AMX_BF16__) && defined(__AVX512F__) && defined(__linux__))

#if defined(EMULATE_AMX)
inline bool has_amx() {
  return true;
}
#else
#include <sys/syscall.h>
#include <unistd.h>

inline bool has_amx() {  // Linux lends the registers only to a process that asks
  constexpr int REQUEST_PERMISSION = 0x1023, TILE_DATA = 18;
  static const bool granted = !syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA);
  return granted;
}
#endif

// Other code on this thread may have changed the shapes, or given the unit back.
inline void prepare_amx() {
  alignas(64) static const struct {
    uint8_t palette = 1, reserved[15] = {};
    uint16_t bytes[16] = {64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16};
  } TILE_CONFIG{};
  _tile_loadconfig(&TILE_CONFIG);
}

// Matrices 0 and 1 are the sums, 2 is the input, and 3 and 4 are the weights.
template <class Weight>
void gemm_tile_amx(const GemmArgs& p, const Weight* weights, const Tile& tile, int64_t panel, Prefetcher prefetcher) {
  const auto memory_barrier = [] {
    asm volatile("" ::: "memory");
  };  // GCC does not know that these instructions touch memory
  Floats results[AMX_TILE_ROWS][2] = {};
  Ints sums[AMX_TILE_ROWS][2];
  const Weight* w = weights + panel * p.panel_size();
  asm volatile("" ::"r"(results), "r"(sums) : "memory");
  _tile_zero(0);
  _tile_zero(1);
  for (int64_t chunk = 0; chunk < p.chunks; chunk++) {
    for (int64_t tap = 0; tap < p.taps; tap++, w += CHUNK * PANEL) {
      prefetcher.fetch();
      _tile_loadd(2, tile.input.line(chunk) + tap * p.dilation * CHUNK, 64);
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
        const QuantParams* quant = tile.input.quant + chunk * tile.input.stride + tap * p.dilation;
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
  epilogue(p, tile, panel, results[0], 2);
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

// Its sums of bfloat16 round in their own way, so it takes all of them or none. Those of quads are the vector code's.
template <class Weight>
bool uses_amx(int64_t rows) {
  return (IS_ONE_OF<Weight, Bf16Pair> || (IS_ONE_OF<Weight, Int8Quad> && rows > TILE_ROWS / 2)) && has_amx();
}
