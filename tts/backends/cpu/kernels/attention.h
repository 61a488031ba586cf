// Paged attention in float32, with grouped queries: out = softmax(scale * query @ keys^T + mask) @ values.
//
// Queries and outputs are [n][T][heads][head_dim]. Keys and values are read in place from the cache's pages,
// [page][kv_heads][page_size][head_dim], through one block table for each row. A mask entry is 0 for a visible column
// and very negative otherwise. Columns that no query can see are never read. The softmax is the usual stable one, which
// stores all scores and subtracts their maximum.
//
// `rope_and_store` applies the rotary position embedding (RoPE) and writes new keys and values to the pages.
#pragma once

#include <algorithm>
#include <vector>

#include "simd.h"
#include "thread_pool.h"

struct AttentionArgs {
  const float* query;           // [rows][queries][heads][head_dim]
  const float* keys;            // [pages][kv_heads][page_size][head_dim]
  const float* values;          // It has the shape of `keys`.
  const float* mask;            // [rows][queries][columns()]
  const int64_t* block_tables;  // [rows][blocks]
  float* out;                   // It has the shape of `query`.
  int64_t rows;
  int64_t queries;  // The number of new positions in each row.
  int64_t heads;
  int64_t kv_heads;
  int64_t head_dim;
  int64_t page_size;
  int64_t blocks;
  float scale;

  int64_t columns() const {
    return blocks * page_size;
  }

  // Returns the offset, within a page, of the KV head that a query head uses.
  int64_t head_offset(int64_t head) const {
    return head * kv_heads / heads * page_size * head_dim;
  }
};

// The number of queries that are processed together. One frame of the Mimi codec has this many.
constexpr int QUERY_BLOCK = 16;

// The columns that any query in one block of a row's queries can see. It is computed once and shared by all heads.
struct VisibleColumns {
  int64_t row;
  int64_t first;                 // The index of the block's first query.
  int64_t queries;               // At most QUERY_BLOCK.
  std::vector<int64_t> offsets;  // Where each visible column starts in the keys and values of head 0.
  // [visible column][QUERY_BLOCK], only if the row has several queries. Unused lanes repeat the last query.
  std::vector<float> mask;

  void collect(const AttentionArgs& args) {
    const int64_t columns = args.columns();
    const float* masks = args.mask + (row * args.queries + first) * columns;
    offsets.reserve(columns);
    mask.resize(args.queries > 1 ? columns * QUERY_BLOCK : 0);
    for (int64_t block = 0; block < args.blocks; block++) {
      const int64_t page = args.block_tables[row * args.blocks + block] * args.kv_heads * args.page_size;
      for (int64_t slot = 0; slot < args.page_size; slot++, masks++) {
        bool seen = *masks == 0;
        if (args.queries > 1) {
          for (int64_t lane = 0; lane < QUERY_BLOCK; lane++) {
            const float bias = masks[std::min(lane, queries - 1) * columns];
            mask[offsets.size() * QUERY_BLOCK + lane] = bias;
            seen |= bias == 0;
          }
        }
        if (seen) {
          offsets.push_back((page + slot) * args.head_dim);
        }
      }
    }
  }
};

constexpr float MASKED_SCORE = -1e30f;
constexpr int64_t PREFETCH_COLUMNS = 8;  // How far ahead the keys are prefetched.

INLINE void prefetch(const float* src, int64_t count) {
  for (int64_t d = 0; d < count; d += 16) {
    __builtin_prefetch(src + d, 0, 2);
  }
}

// The decode case: one query, vectorized over the head's channels. HEAD_DIM is 0 for a scalar loop over any size.
template <int HEAD_DIM>
void attend_single_query(const AttentionArgs& args, const VisibleColumns& visible, int64_t head) {
  const int64_t head_dim = HEAD_DIM ? HEAD_DIM : args.head_dim;
  const int64_t count = visible.offsets.size();
  const int64_t at = (visible.row * args.heads + head) * head_dim;
  const int64_t* seen = visible.offsets.data();
  const float* keys = args.keys + args.head_offset(head);
  const float* values = args.values + args.head_offset(head);
  const float* query = args.query + at;
  Floats* vectors = scratch(count / LANES + 1);
  float* scores = (float*)vectors;
  float max_score = MASKED_SCORE;
  float total = 0;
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
    max_score = std::max(max_score, scores[i] = score * args.scale);
  }
  std::fill(scores + count, scores + (count / LANES + 1) * LANES, MASKED_SCORE);
  for (int64_t i = 0; i * LANES < count; i++) {
    vectors[i] = exp_or_zero(vectors[i] - max_score);
  }

  Floats sums[HEAD_DIM / LANES + 1] = {};
  float* out = args.out + at;
  std::fill_n(out, head_dim, 0.f);
  for (int64_t i = 0; i < count; i++) {
    const float weight = scores[i];
    const float* value = values + seen[i];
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

// Attention for a block of queries, vectorized over the queries.
inline void attend_query_block(const AttentionArgs& args, const VisibleColumns& visible, int64_t head) {
  constexpr int VECTORS = QUERY_BLOCK / LANES;
  constexpr int GROUP = 8 / VECTORS;  // Eight independent accumulators keep the multipliers busy.
  const int64_t lanes = visible.queries;
  const int64_t head_dim = args.head_dim;
  const int64_t stride = args.heads * head_dim;
  const int64_t count = visible.offsets.size();
  const int64_t at = (visible.row * args.queries + visible.first) * stride + head * head_dim;
  const int64_t* seen = visible.offsets.data();
  const float* all_keys = args.keys + args.head_offset(head);
  const float* all_values = args.values + args.head_offset(head);
  Floats* query = scratch((head_dim + count + GROUP) * VECTORS);  // [head_dim][QUERY_BLOCK]
  Floats* scores = query + head_dim * VECTORS;                    // [count][QUERY_BLOCK]
  for (int64_t lane = 0; lane < QUERY_BLOCK; lane++) {
    for (int64_t d = 0; d < head_dim; d++) {
      ((float*)query)[d * QUERY_BLOCK + lane] = args.query[at + std::min(lane, lanes - 1) * stride + d];
    }
  }
  std::copy_n(visible.mask.data(), count * QUERY_BLOCK, (float*)scores);

  // scores = mask + scale * query @ keys^T, for GROUP keys at a time.
  for (int64_t i = 0; i < count; i += GROUP) {
    Floats sums[GROUP][VECTORS] = {};
    const float* keys[GROUP];
    UNROLL
    for (int k = 0; k < GROUP; k++) {
      keys[k] = all_keys + seen[std::min(i + k, count - 1)];
    }
    const float* next_keys = all_keys + seen[std::min(i + 2 * PREFETCH_COLUMNS, count - 1)];
    const float* values = all_values + seen[i];
    for (int64_t d = 0; d < head_dim; d++) {
      // Prefetch one cache line at a time.
      if (d * GROUP % 16 == 0) {
        prefetch(next_keys + d * GROUP, 1);
        prefetch(values + d * GROUP, 1);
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
        scores[(i + k) * VECTORS + v] += sums[k][v] * args.scale;
      }
    }
  }

  // The softmax. Its division is postponed until after the values are summed.
  Floats inverse_totals[VECTORS];
  for (int v = 0; v < VECTORS; v++) {
    Floats max_score = Floats{} + MASKED_SCORE;
    Floats total{};
    for (int64_t i = v; i < count * VECTORS; i += VECTORS) {
      max_score = vmax(max_score, scores[i]);
    }
    for (int64_t i = v; i < count * VECTORS; i += VECTORS) {
      total += scores[i] = exp_or_zero(scores[i] - max_score);
    }
    inverse_totals[v] = 1 / vmax(total, Floats{} + 1e-30f);  // A padding query sees no column.
  }

  // out = scores @ values, for GROUP channels at a time. The last group may overlap the previous one.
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
        args.out[at + lane * stride + d + k] = results[k][lane];
      }
    }
  }
}

inline void paged_attention(const AttentionArgs& args) {
  const int64_t groups = ceil_div(args.queries, QUERY_BLOCK);
  const int64_t count = args.rows * groups;
  VisibleColumns* visible_by_block = new VisibleColumns[count];
  const auto collect = [=](int64_t index) {
    VisibleColumns& visible = visible_by_block[index];
    visible.row = index / groups;
    visible.first = index % groups * QUERY_BLOCK;
    visible.queries = std::min<int64_t>(QUERY_BLOCK, args.queries - visible.first);
    visible.collect(args);
  };
  parallel_for(count, collect);
  // Consecutive tasks take the same head of different rows, so the pages of a shared prefix stay in the CPU cache.
  parallel_for(args.heads * count, [=](int64_t task) {
    const auto attend = args.queries > 1       ? attend_query_block
                        : args.head_dim == 64  ? attend_single_query<64>
                        : args.head_dim == 128 ? attend_single_query<128>
                                               : attend_single_query<0>;
    attend(args, visible_by_block[task % count], task / count);
  });
  run_serial([=] {
    delete[] visible_by_block;
  });
}

struct KvPages {
  float* keys;
  float* values;
  int64_t null_page;  // Padding positions map to this page, which must stay zero.
  int64_t heads;
  int64_t page_size;
  int64_t head_dim;
};

// Applies RoPE to the queries and keys of `count` positions. It writes the queries to `queries`, and the keys and
// values to their slots in the pages.
//
// x is [count][heads + 2 * pages.heads][head_dim]: the queries, the keys and then the values. Channel d is paired with
// channel d + head_dim / 2 (the GPT-NeoX style). `cos` and `sin` are [count][rope_stride], and only the first head_dim
// / 2 values of a row are used.
inline void rope_and_store(const float* x, const float* cos, const float* sin, int64_t rope_stride,
                           const int64_t* slot_mapping, int64_t count, int64_t heads, KvPages pages, float* queries) {
  const int64_t head_dim = pages.head_dim;
  const int64_t half = head_dim / 2;
  const int64_t width = heads * head_dim;
  const int64_t kv_width = pages.heads * head_dim;
  parallel_for(ceil_div(count, QUERY_BLOCK), [=](int64_t task) {
    for (int64_t i = task * QUERY_BLOCK; i < std::min(count, (task + 1) * QUERY_BLOCK); i++) {
      const auto rotate = [c = cos + i * rope_stride, s = sin + i * rope_stride, half](const float* src, float* dst) {
        int64_t d = 0;
        for (; d + LANES <= half; d += LANES) {
          const Floats a = load(src + d);
          const Floats b = load(src + half + d);
          store(dst + d, a * load(c + d) - b * load(s + d));
          store(dst + half + d, b * load(c + d) + a * load(s + d));
        }
        for (; d < half; d++) {
          dst[d] = src[d] * c[d] - src[half + d] * s[d];
          dst[half + d] = src[half + d] * c[d] + src[d] * s[d];
        }
      };
      const int64_t page = slot_mapping[i] / pages.page_size;
      for (int64_t head = 0; head < heads; head++) {
        const float* src = x + i * (width + 2 * kv_width) + head * head_dim;
        rotate(src, queries + i * width + head * head_dim);
        if (head >= pages.heads || page >= pages.null_page) {
          continue;
        }
        const int64_t dst =
            ((page * pages.heads + head) * pages.page_size + slot_mapping[i] % pages.page_size) * head_dim;
        rotate(src + width, pages.keys + dst);
        std::copy_n(src + width + kv_width, head_dim, pages.values + dst);
      }
    }
  });
}
