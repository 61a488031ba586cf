// Attention that reads keys and values in place, through a block table, and skips masked columns.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "simd.h"
#include "thread_pool.h"

struct AttentionArgs {
  const float *query, *keys, *values, *mask;  // [n, T, H, D]; twice [pages, H_kv, page_size, D]; [n, T, columns]
  const int64_t* block_tables;                // [n, blocks]
  float* out;                                 // [n, T, H, D]
  int64_t rows, queries, heads, kv_heads, head_dim, page_size, blocks;
  float scale;

  int64_t columns() const {
    return blocks * page_size;
  }
  int64_t head_offset(int64_t head) const {
    return head * kv_heads / heads * page_size * head_dim;
  }  // within a page
};

constexpr int QUERY_BLOCK = 16;  // that are worked on together; a frame of Mimi has this many

// What a row's queries, or QUERIES of them, can see. All heads share it.
struct VisibleColumns {
  int64_t row, first, queries;
  std::vector<int64_t> offsets;  // of the columns in the first head's keys and values
  std::vector<float> mask;       // [column][QUERIES], if there are several queries. Spare lanes repeat the last

  void collect(const AttentionArgs& a) {
    const int64_t columns = a.columns();
    const float* masks = a.mask + (row * a.queries + first) * columns;
    offsets.reserve(columns), mask.resize(a.queries > 1 ? columns * QUERY_BLOCK : 0);
    for (int64_t block = 0; block < a.blocks; block++) {
      const int64_t page = a.block_tables[row * a.blocks + block] * a.kv_heads * a.page_size;
      for (int64_t slot = 0; slot < a.page_size; slot++, masks++) {
        bool seen = *masks == 0;
        if (a.queries > 1) {
          for (int64_t lane = 0; lane < QUERY_BLOCK; lane++) {
            seen |= (mask[offsets.size() * QUERY_BLOCK + lane] = masks[std::min(lane, queries - 1) * columns]) == 0;
          }
        }
        if (seen) {
          offsets.push_back((page + slot) * a.head_dim);
        }
      }
    }
  }
};

constexpr float MASKED_SCORE = -1e30f;
constexpr int64_t PREFETCH_COLUMNS = 8;  // columns

INLINE void prefetch(const float* src, int64_t head_dim) {
  for (int64_t d = 0; d < head_dim; d += 16) {
    __builtin_prefetch(src + d, 0, 2);
  }
}

// One query: the lanes run along a head. DEPTH is the head's size, or 0 for a plain loop over any size.
template <int HEAD_DIM>
void attend_single_query(const AttentionArgs& a, const VisibleColumns& view, int64_t head) {
  const int64_t head_dim = HEAD_DIM ? HEAD_DIM : a.head_dim, count = view.offsets.size(),
                at = (view.row * a.heads + head) * head_dim;
  const int64_t* seen = view.offsets.data();
  const float *keys = a.keys + a.head_offset(head), *values = a.values + a.head_offset(head), *query = a.query + at;
  Floats* vectors = scratch(count / LANES + 1);
  float *scores = (float*)vectors, max_score = MASKED_SCORE, total = 0;
  for (int64_t i = 0; i < count; i++) {
    prefetch(keys + seen[std::min(i + PREFETCH_COLUMNS, count - 1)], head_dim);
    prefetch(values + seen[i], head_dim);
    const float* key = keys + seen[i];
    Floats products{};
    UNROLL
    for (int d = 0; d < HEAD_DIM; d += LANES) {
      products += load(query + d) * load(key + d);
    }
    float score = reduce_sum(products);
    for (int64_t d = HEAD_DIM; d < head_dim; d++) {
      score += query[d] * key[d];
    }
    max_score = std::max(max_score, scores[i] = score * a.scale);
  }
  std::fill(scores + count, scores + (count / LANES + 1) * LANES, MASKED_SCORE);
  for (int64_t i = 0; i * LANES < count; i++) {
    vectors[i] = exp_or_zero(vectors[i] - max_score);
  }

  Floats sums[HEAD_DIM / LANES + 1] = {};
  float* out = a.out + at;
  std::fill_n(out, head_dim, 0.f);
  for (int64_t i = 0; i < count; i++) {
    const float weight = scores[i], *value = values + seen[i];
    total += weight;
    UNROLL
    for (int d = 0; d < HEAD_DIM; d += LANES) {
      sums[d / LANES] += weight * load(value + d);
    }
    for (int64_t d = HEAD_DIM; d < head_dim; d++) {
      out[d] += weight * value[d];
    }
  }
  UNROLL
  for (int d = 0; d < HEAD_DIM; d += LANES) {
    store(out + d, sums[d / LANES]);
  }
  for (int64_t d = 0; d < head_dim && count; d++) {
    out[d] /= total;
  }
}

// Several queries: one lane each.
inline void attend_query_block(const AttentionArgs& a, const VisibleColumns& view, int64_t head) {
  constexpr int VECTORS = QUERY_BLOCK / LANES, GROUP = 8 / VECTORS;  // eight sums at a time keep the multipliers busy
  const int64_t lanes = view.queries, head_dim = a.head_dim, stride = a.heads * head_dim, count = view.offsets.size();
  const int64_t at = (view.row * a.queries + view.first) * stride + head * head_dim, *seen = view.offsets.data();
  const float *all_keys = a.keys + a.head_offset(head), *all_values = a.values + a.head_offset(head);
  Floats *query = scratch((head_dim + count + GROUP) * VECTORS), *scores = query + head_dim * VECTORS;
  for (int64_t lane = 0; lane < QUERY_BLOCK; lane++) {
    for (int64_t d = 0; d < head_dim; d++) {
      ((float*)query)[d * QUERY_BLOCK + lane] = a.query[at + std::min(lane, lanes - 1) * stride + d];
    }
  }
  std::copy_n(view.mask.data(), count * QUERY_BLOCK, (float*)scores);

  for (int64_t i = 0; i < count; i += GROUP) {
    Floats sums[GROUP][VECTORS] = {};
    const float* keys[GROUP];
    UNROLL
    for (int k = 0; k < GROUP; k++) {
      keys[k] = all_keys + seen[std::min(i + k, count - 1)];
    }
    const float *next_keys = all_keys + seen[std::min(i + 2 * PREFETCH_COLUMNS, count - 1)],
                *values = all_values + seen[i];
    for (int64_t d = 0; d < head_dim; d++) {
      if (d * GROUP % 16 == 0) {
        prefetch(next_keys + d * GROUP, 1), prefetch(values + d * GROUP, 1);  // a line at a time
      }
      UNROLL
      for (int k = 0; k < GROUP; k++) {
        UNROLL
        for (int v = 0; v < VECTORS; v++) {
          sums[k][v] += query[d * VECTORS + v] * keys[k][d];
        }
      }
    }
    UNROLL
    for (int k = 0; k < GROUP; k++) {
      UNROLL
      for (int v = 0; v < VECTORS; v++) {
        scores[(i + k) * VECTORS + v] += sums[k][v] * a.scale;
      }
    }
  }
  Floats inverse_totals[VECTORS];
  for (int v = 0; v < VECTORS; v++) {
    Floats max_score = Floats{} + MASKED_SCORE, total{};
    for (int64_t i = v; i < count * VECTORS; i += VECTORS) {
      max_score = vmax(max_score, scores[i]);
    }
    for (int64_t i = v; i < count * VECTORS; i += VECTORS) {
      total += scores[i] = exp_or_zero(scores[i] - max_score);
    }
    inverse_totals[v] = 1 / vmax(total, Floats{} + 1e-30f);  // an idle query sees nothing
  }

  for (int64_t start = 0; start < head_dim; start += GROUP) {
    const int64_t d = std::min(start, head_dim - GROUP);
    Floats sums[GROUP][VECTORS] = {};
    for (int64_t i = 0; i < count; i++) {
      const float* value = all_values + seen[i] + d;
      UNROLL
      for (int k = 0; k < GROUP; k++) {
        UNROLL
        for (int v = 0; v < VECTORS; v++) {
          sums[k][v] += scores[i * VECTORS + v] * value[k];
        }
      }
    }
    float results[GROUP][QUERY_BLOCK];
    UNROLL
    for (int k = 0; k < GROUP; k++) {
      UNROLL
      for (int v = 0; v < VECTORS; v++) {
        store(results[k] + v * LANES, sums[k][v] * inverse_totals[v]);
      }
    }
    for (int lane = 0; lane < lanes; lane++) {
      UNROLL
      for (int k = 0; k < GROUP; k++) {
        a.out[at + lane * stride + d + k] = results[k][lane];
      }
    }
  }
}

inline void paged_attention(const AttentionArgs& a) {
  const int64_t groups = round_up(a.queries, QUERY_BLOCK) / QUERY_BLOCK, count = a.rows * groups;
  const std::shared_ptr<VisibleColumns[]> views(new VisibleColumns[count]);
  const auto collect = [=](int64_t index) {
    VisibleColumns& view = views[index];
    view.row = index / groups, view.first = index % groups * QUERY_BLOCK,
    view.queries = std::min<int64_t>(QUERY_BLOCK, a.queries - view.first);
    view.collect(a);
  };
  parallel_for(count, collect);
  // Rows run innermost, so that the pages of a shared voice are still in the processor's cache.
  parallel_for(a.heads * count, [=](int64_t task) {
    const auto attend = a.queries > 1       ? attend_query_block
                        : a.head_dim == 64  ? attend_single_query<64>
                        : a.head_dim == 128 ? attend_single_query<128>
                                            : attend_single_query<0>;
    attend(a, views[task % count], task / count);
  });
}

struct KvPages {
  float *keys, *values;
  int64_t null_page, heads, page_size, head_dim;
};

// For `count` positions, each of `heads` queries, and the pages' heads of keys and of values. Channel d of a head turns
// with channel d + D / 2. A position has `angles` cosines, of which the first D / 2 count.
inline void rope_and_store(const float* x, const float* cos, const float* sin, int64_t rope_stride,
                           const int64_t* slot_mapping, int64_t count, int64_t heads, KvPages pages, float* queries) {
  const int64_t head_dim = pages.head_dim, half = head_dim / 2, width = heads * head_dim,
                kv_width = pages.heads * head_dim;
  parallel_for((count + QUERY_BLOCK - 1) / QUERY_BLOCK, [=](int64_t task) {
    for (int64_t i = task * QUERY_BLOCK; i < std::min(count, (task + 1) * QUERY_BLOCK); i++) {
      const auto rotate = [c = cos + i * rope_stride, s = sin + i * rope_stride, half](const float* src, float* dst) {
        int64_t d = 0;
        for (; d + LANES <= half; d += LANES) {
          const Floats a = load(src + d), b = load(src + half + d);
          store(dst + d, a * load(c + d) - b * load(s + d)), store(dst + half + d, b * load(c + d) + a * load(s + d));
        }
        for (; d < half; d++) {
          dst[d] = src[d] * c[d] - src[half + d] * s[d], dst[half + d] = src[half + d] * c[d] + src[d] * s[d];
        }
      };
      const int64_t page = slot_mapping[i] / pages.page_size;
      for (int64_t head = 0; head < heads; head++) {
        const float* src = x + i * (width + 2 * kv_width) + head * head_dim;
        rotate(src, queries + i * width + head * head_dim);
        if (head >= pages.heads || page >= pages.null_page) {
          continue;  // the null page is an idle place's
        }
        const int64_t dst =
            ((page * pages.heads + head) * pages.page_size + slot_mapping[i] % pages.page_size) * head_dim;
        rotate(src + width, pages.keys + dst);
        std::copy_n(src + width + kv_width, head_dim, pages.values + dst);
      }
    }
  });
}
