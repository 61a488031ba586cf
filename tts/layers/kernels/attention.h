// Attention that reads keys and values in place, through a block table, and skips masked columns.
#pragma once

#include <ATen/Parallel.h>

#include <algorithm>
#include <vector>

#include "vector.h"

struct Attention {
  const float *query, *keys, *values, *mask;  // [n, T, H, D]; twice [pages, H, page_size, D]; [n, T, columns]
  const int64_t* tables;                      // [n, blocks]
  float* out;                                 // [n, T, H, D]
  int64_t rows, queries, heads, depth, page_size, blocks;
  float scale;

  int64_t columns() const { return blocks * page_size; }
};

struct Column {
  int64_t index, offset;  // in the mask, and in the keys and values
};

// The columns that any of `count` queries can see.
inline const std::vector<Column>& visible_columns(const Attention& a, int64_t row, int64_t head, const float* mask, int64_t count) {
  thread_local std::vector<Column> visible;
  visible.clear();
  for (int64_t block = 0, index = 0; block < a.blocks; block++) {
    const int64_t page = (a.tables[row * a.blocks + block] * a.heads + head) * a.page_size;
    for (int64_t slot = 0; slot < a.page_size; slot++, index++)
      for (int64_t query = 0; query < count; query++)
        if (mask[query * a.columns() + index] == 0) {
          visible.push_back({index, (page + slot) * a.depth});
          break;
        }
  }
  return visible;
}

constexpr float HIDDEN = -1e30f;
constexpr int64_t READ_AHEAD = 8;  // columns

INLINE void fetch(const float* from, int64_t depth) {
  for (int64_t d = 0; d < depth; d += 16) __builtin_prefetch(from + d, 0, 2);
}

// One query: the lanes run along a head. DEPTH is the head's size, or 0 for any.
template <int DEPTH>
void attend_one(const Attention& a, int64_t row, int64_t head) {
  const auto& visible = visible_columns(a, row, head, a.mask + row * a.columns(), 1);
  const int64_t depth = DEPTH ? DEPTH : a.depth, count = visible.size(), at = (row * a.heads + head) * depth;
  Floats* vectors = scratch(count / LANES + 1);
  float *scores = (float*)vectors, top = HIDDEN, total = 0;
  for (int64_t i = 0; i < count; i++) {
    fetch(a.keys + visible[std::min(i + READ_AHEAD, count - 1)].offset, depth);
    fetch(a.values + visible[i].offset, depth);
    const float *query = a.query + at, *key = a.keys + visible[i].offset;
    float score = 0;
#pragma omp simd reduction(+ : score)
    for (int64_t d = 0; d < depth; d++) score += query[d] * key[d];
    top = std::max(top, scores[i] = score * a.scale);
  }
  std::fill(scores + count, scores + (count / LANES + 1) * LANES, HIDDEN);
  for (int64_t i = 0; i * LANES < count; i++) vectors[i] = exp_of_negative(vectors[i] - top);

  float held[DEPTH ? DEPTH : 1], *sum = DEPTH ? held : a.out + at;
  std::fill_n(sum, depth, 0.f);
  for (int64_t i = 0; i < count; i++) {
    const float weight = scores[i], *value = a.values + visible[i].offset;
    total += weight;
#pragma omp simd
    for (int64_t d = 0; d < depth; d++) sum[d] += weight * value[d];
  }
  for (int64_t d = 0; d < depth; d++) a.out[at + d] = count ? sum[d] / total : 0;
}

// Up to LANES queries from `first` on: one lane each.
inline void attend_many(const Attention& a, int64_t row, int64_t head, int64_t first) {
  constexpr int GROUP = 8;
  const int64_t lanes = std::min<int64_t>(LANES, a.queries - first), stride = a.heads * a.depth;
  const float* mask = a.mask + (row * a.queries + first) * a.columns();
  const auto& visible = visible_columns(a, row, head, mask, lanes);
  const int64_t count = visible.size(), at = (row * a.queries + first) * stride + head * a.depth;
  Floats *query = scratch(a.depth + count + GROUP), *scores = query + a.depth;
  for (int64_t d = 0; d < a.depth; d++)
    for (int lane = 0; lane < LANES; lane++) query[d][lane] = lane < lanes ? a.query[at + lane * stride + d] * a.scale : 0;
  for (int lane = 0; lane < LANES; lane++)
    for (int64_t i = 0; i < count; i++) scores[i][lane] = lane < lanes ? mask[lane * a.columns() + visible[i].index] : 0;

  Floats top = Floats{} + HIDDEN, total{};
  for (int64_t i = 0; i < count; i += GROUP) {
    Floats sums[GROUP] = {};
    const float* keys[GROUP];
    UNROLL for (int k = 0; k < GROUP; k++) {
      keys[k] = a.keys + visible[std::min(i + k, count - 1)].offset;
      fetch(a.keys + visible[std::min(i + k + READ_AHEAD, count - 1)].offset, a.depth);
      fetch(a.values + (keys[k] - a.keys), a.depth);
    }
    for (int64_t d = 0; d < a.depth; d++) UNROLL for (int k = 0; k < GROUP; k++) sums[k] += query[d] * keys[k][d];
    UNROLL for (int k = 0; k < GROUP; k++) if (i + k < count) top = larger(top, scores[i + k] += sums[k]);
  }
  for (int64_t i = 0; i < count; i++) total += scores[i] = exp_of_negative(scores[i] - top);
  total = larger(total, Floats{} + 1e-30f);  // an idle query sees nothing

  for (int64_t start = 0; start < a.depth; start += GROUP) {
    const int64_t d = std::min(start, a.depth - GROUP);
    Floats sums[GROUP] = {};
    for (int64_t i = 0; i < count; i++) UNROLL for (int k = 0; k < GROUP; k++) sums[k] += scores[i] * a.values[visible[i].offset + d + k];
    UNROLL for (int k = 0; k < GROUP; k++) {
      const Floats result = sums[k] / total;
      for (int lane = 0; lane < lanes; lane++) a.out[at + lane * stride + d + k] = result[lane];
    }
  }
}

inline void attend_all(const Attention& a) {
  // Rows run innermost, so that the pages of a shared voice are still in the processor's cache.
  at::parallel_for(0, a.heads * a.rows, 1, [&](int64_t task, int64_t last) {
    for (; task < last; task++) {
      const int64_t head = task / a.rows, row = task % a.rows;
      if (a.queries > 1)
        for (int64_t first = 0; first < a.queries; first += LANES) attend_many(a, row, head, first);
      else if (a.depth == 64)
        attend_one<64>(a, row, head);
      else
        attend_one<0>(a, row, head);
    }
  });
}
