// Emulates Intel's AMX instructions with plain loops, following the pseudocode in Intel's manual.
#pragma once

#include <cassert>
#include <cstdint>
#include <cstring>

#define EMULATE_AMX
#define EMULATE_16_LANES

inline thread_local struct {
  uint8_t palette;
  uint8_t reserved[15];
  uint16_t bytes[16];
  uint8_t rows[16];
} tile_config;

inline thread_local union {
  int8_t bytes[64];
  uint16_t bf16s[32];
  int32_t ints[16];
  float floats[16];
} tiles[8][16];

inline void _tile_loadconfig(const void* src) {
  std::memcpy(&tile_config, src, 64);
}

inline int rows_of(int tile) {
  assert(tile_config.palette == 1 && tile_config.rows[tile]);
  return tile_config.rows[tile];
}

inline void _tile_zero(int tile) {
  std::memset(tiles[tile], 0, 64 * rows_of(tile));
}

inline void _tile_loadd(int tile, const void* src, int stride) {
  for (int row = 0; row < rows_of(tile); row++) {
    std::memcpy(&tiles[tile][row], (const char*)src + row * stride, tile_config.bytes[tile]);
  }
}

inline void _tile_stored(int tile, void* dst, int stride) {
  for (int row = 0; row < rows_of(tile); row++) {
    std::memcpy((char*)dst + row * stride, &tiles[tile][row], tile_config.bytes[tile]);
  }
}

template <int GROUP, class Add>
void for_each_product(int sums, int a, int b, Add add) {
  assert(rows_of(sums) == rows_of(a) && tile_config.bytes[a] == 4 * rows_of(b) &&
         tile_config.bytes[sums] == tile_config.bytes[b]);
  for (int m = 0; m < rows_of(sums); m++) {
    for (int k = 0; k < rows_of(b); k++) {
      for (int n = 0; n < tile_config.bytes[sums] / 4; n++) {
        for (int i = 0; i < GROUP; i++) {
          add(tiles[sums][m], n, tiles[a][m], GROUP * k + i, tiles[b][k], GROUP * n + i);
        }
      }
    }
  }
}

inline void _tile_dpbssd(int sums, int a, int b) {
  for_each_product<4>(sums, a, b, [](auto& dst, int n, auto& x, int i, auto& y, int j) {
    dst.ints[n] += x.bytes[i] * y.bytes[j];
  });
}

inline float bf16_to_float(uint32_t bits) {
  float value;
  bits <<= 16;
  std::memcpy(&value, &bits, 4);
  return value;
}

inline void _tile_dpbf16ps(int sums, int a, int b) {
  for_each_product<2>(sums, a, b, [](auto& dst, int n, auto& x, int i, auto& y, int j) {
    dst.floats[n] += bf16_to_float(x.bf16s[i]) * bf16_to_float(y.bf16s[j]);
  });
}
