// Intel's matrix instructions as plain loops, for a processor that lacks them. They follow its manual's pseudo-code.
#pragma once

#include <cassert>
#include <cstdint>
#include <cstring>

#define PRETEND_AMX
#define PRETEND_16_LANES

inline thread_local struct {
  uint8_t palette, reserved[15];
  uint16_t bytes[16];
  uint8_t rows[16];
} shapes;

inline thread_local union {
  int8_t bytes[64];
  uint16_t halves[32];
  int32_t ints[16];
  float floats[16];
} matrices[8][16];

inline void _tile_loadconfig(const void* from) { std::memcpy(&shapes, from, 64); }
inline int rows_of(int matrix) { return assert(shapes.palette == 1 && shapes.rows[matrix]), shapes.rows[matrix]; }
inline void _tile_zero(int matrix) { std::memset(matrices[matrix], 0, 64 * rows_of(matrix)); }

inline void _tile_loadd(int matrix, const void* from, int stride) {
  for (int row = 0; row < rows_of(matrix); row++) std::memcpy(&matrices[matrix][row], (const char*)from + row * stride, shapes.bytes[matrix]);
}

inline void _tile_stored(int matrix, void* to, int stride) {
  for (int row = 0; row < rows_of(matrix); row++) std::memcpy((char*)to + row * stride, &matrices[matrix][row], shapes.bytes[matrix]);
}

template <int GROUP, class Add>
void for_each_product(int sums, int a, int b, Add add) {
  assert(rows_of(sums) == rows_of(a) && shapes.bytes[a] == 4 * rows_of(b) && shapes.bytes[sums] == shapes.bytes[b]);
  for (int m = 0; m < rows_of(sums); m++)
    for (int k = 0; k < rows_of(b); k++)
      for (int n = 0; n < shapes.bytes[sums] / 4; n++)
        for (int i = 0; i < GROUP; i++) add(matrices[sums][m], n, matrices[a][m], GROUP * k + i, matrices[b][k], GROUP * n + i);
}

inline void _tile_dpbssd(int sums, int a, int b) {
  for_each_product<4>(sums, a, b, [](auto& to, int n, auto& x, int i, auto& y, int j) { to.ints[n] += x.bytes[i] * y.bytes[j]; });
}

inline float widened(uint32_t half) {
  float value;
  return half <<= 16, std::memcpy(&value, &half, 4), value;
}

inline void _tile_dpbf16ps(int sums, int a, int b) {
  for_each_product<2>(sums, a, b, [](auto& to, int n, auto& x, int i, auto& y, int j) { to.floats[n] += widened(x.halves[i]) * widened(y.halves[j]); });
}
