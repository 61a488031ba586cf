// Attention that reads keys and values in place, through a block table, and skips masked columns.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "threads.h"
#include "vector.h"

struct Attention {
  const float *query, *keys, *values, *mask;  // [n, T, H, D]; twice [pages, H_kv, page_size, D]; [n, T, columns]
  const int64_t* tables;                      // [n, blocks]
  float* out;                                 // [n, T, H, D]
  int64_t rows, queries, heads, shared_heads, depth, page_size, blocks;
  float scale;

  int64_t columns() const { return blocks * page_size; }
  int64_t start_of(int64_t head) const { return head * shared_heads / heads * page_size * depth; }  // within a page
};

constexpr int QUERIES = 16;  // that are worked on together; a frame of Mimi has this many

// What a row's queries, or QUERIES of them, can see. All heads share it.
struct View {
  int64_t row, first, queries;
  std::vector<int64_t> offsets;  // of the columns in the first head's keys and values
  std::vector<float> mask;       // [column][QUERIES], if there are several queries. Spare lanes repeat the last

  void look(const Attention& a) {
    const int64_t columns = a.columns();
    const float* masks = a.mask + (row * a.queries + first) * columns;
    offsets.reserve(columns), mask.resize(a.queries > 1 ? columns * QUERIES : 0);
    for (int64_t block = 0; block < a.blocks; block++) {
      const int64_t page = a.tables[row * a.blocks + block] * a.shared_heads * a.page_size;
      for (int64_t slot = 0; slot < a.page_size; slot++, masks++) {
        bool seen = *masks == 0;
        if (a.queries > 1)
          for (int64_t lane = 0; lane < QUERIES; lane++)
            seen |= (mask[offsets.size() * QUERIES + lane] = masks[std::min(lane, queries - 1) * columns]) == 0;
        if (seen) offsets.push_back((page + slot) * a.depth);
      }
    }
  }
};

constexpr float HIDDEN = -1e30f;
constexpr int64_t READ_AHEAD = 8;  // columns

INLINE void fetch(const float* from, int64_t depth) {
  for (int64_t d = 0; d < depth; d += 16) __builtin_prefetch(from + d, 0, 2);
}

// One query: the lanes run along a head. DEPTH is the head's size, or 0 for a plain loop over any size.
template <int DEPTH>
void attend_one(const Attention& a, const View& view, int64_t head) {
  const int64_t depth = DEPTH ? DEPTH : a.depth, count = view.offsets.size(), at = (view.row * a.heads + head) * depth;
  const int64_t* seen = view.offsets.data();
  const float *keys = a.keys + a.start_of(head), *values = a.values + a.start_of(head), *query = a.query + at;
  Floats* vectors = scratch(count / LANES + 1);
  float *scores = (float*)vectors, top = HIDDEN, total = 0;
  for (int64_t i = 0; i < count; i++) {
    fetch(keys + seen[std::min(i + READ_AHEAD, count - 1)], depth);
    fetch(values + seen[i], depth);
    const float* key = keys + seen[i];
    Floats products{};
    UNROLL for (int d = 0; d < DEPTH; d += LANES) products += load(query + d) * load(key + d);
    float score = sum_of_lanes(products);
    for (int64_t d = DEPTH; d < depth; d++) score += query[d] * key[d];
    top = std::max(top, scores[i] = score * a.scale);
  }
  std::fill(scores + count, scores + (count / LANES + 1) * LANES, HIDDEN);
  for (int64_t i = 0; i * LANES < count; i++) vectors[i] = exp_of_negative(vectors[i] - top);

  Floats sums[DEPTH / LANES + 1] = {};
  float* out = a.out + at;
  std::fill_n(out, depth, 0.f);
  for (int64_t i = 0; i < count; i++) {
    const float weight = scores[i], *value = values + seen[i];
    total += weight;
    UNROLL for (int d = 0; d < DEPTH; d += LANES) sums[d / LANES] += weight * load(value + d);
    for (int64_t d = DEPTH; d < depth; d++) out[d] += weight * value[d];
  }
  UNROLL for (int d = 0; d < DEPTH; d += LANES) store(out + d, sums[d / LANES]);
  for (int64_t d = 0; d < depth && count; d++) out[d] /= total;
}

// Several queries: one lane each.
inline void attend_many(const Attention& a, const View& view, int64_t head) {
  constexpr int VECTORS = QUERIES / LANES, GROUP = 8 / VECTORS;  // eight sums at a time keep the multipliers busy
  const int64_t lanes = view.queries, depth = a.depth, stride = a.heads * depth, count = view.offsets.size();
  const int64_t at = (view.row * a.queries + view.first) * stride + head * depth, *seen = view.offsets.data();
  const float *all_keys = a.keys + a.start_of(head), *all_values = a.values + a.start_of(head);
  Floats *query = scratch((depth + count + GROUP) * VECTORS), *scores = query + depth * VECTORS;
  for (int64_t lane = 0; lane < QUERIES; lane++)
    for (int64_t d = 0; d < depth; d++) ((float*)query)[d * QUERIES + lane] = a.query[at + std::min(lane, lanes - 1) * stride + d];
  std::copy_n(view.mask.data(), count * QUERIES, (float*)scores);

  for (int64_t i = 0; i < count; i += GROUP) {
    Floats sums[GROUP][VECTORS] = {};
    const float* keys[GROUP];
    UNROLL for (int k = 0; k < GROUP; k++) keys[k] = all_keys + seen[std::min(i + k, count - 1)];
    const float *next_keys = all_keys + seen[std::min(i + 2 * READ_AHEAD, count - 1)], *values = all_values + seen[i];
    for (int64_t d = 0; d < depth; d++) {
      if (d * GROUP % 16 == 0) fetch(next_keys + d * GROUP, 1), fetch(values + d * GROUP, 1);  // a line at a time
      UNROLL for (int k = 0; k < GROUP; k++) UNROLL for (int v = 0; v < VECTORS; v++) sums[k][v] += query[d * VECTORS + v] * keys[k][d];
    }
    UNROLL for (int k = 0; k < GROUP; k++) UNROLL for (int v = 0; v < VECTORS; v++) scores[(i + k) * VECTORS + v] += sums[k][v] * a.scale;
  }
  Floats shares[VECTORS];
  for (int v = 0; v < VECTORS; v++) {
    Floats top = Floats{} + HIDDEN, total{};
    for (int64_t i = v; i < count * VECTORS; i += VECTORS) top = larger(top, scores[i]);
    for (int64_t i = v; i < count * VECTORS; i += VECTORS) total += scores[i] = exp_of_negative(scores[i] - top);
    shares[v] = 1 / larger(total, Floats{} + 1e-30f);  // an idle query sees nothing
  }

  for (int64_t start = 0; start < depth; start += GROUP) {
    const int64_t d = std::min(start, depth - GROUP);
    Floats sums[GROUP][VECTORS] = {};
    for (int64_t i = 0; i < count; i++) {
      const float* value = all_values + seen[i] + d;
      UNROLL for (int k = 0; k < GROUP; k++) UNROLL for (int v = 0; v < VECTORS; v++) sums[k][v] += scores[i * VECTORS + v] * value[k];
    }
    float results[GROUP][QUERIES];
    UNROLL for (int k = 0; k < GROUP; k++) UNROLL for (int v = 0; v < VECTORS; v++) store(results[k] + v * LANES, sums[k][v] * shares[v]);
    for (int lane = 0; lane < lanes; lane++) UNROLL for (int k = 0; k < GROUP; k++) a.out[at + lane * stride + d + k] = results[k][lane];
  }
}

inline void attend_all(const Attention& a) {
  const int64_t groups = rounded_up(a.queries, QUERIES) / QUERIES, count = a.rows * groups;
  const std::shared_ptr<View[]> views(new View[count]);
  const auto look = [=](int64_t index) {
    View& view = views[index];
    view.row = index / groups, view.first = index % groups * QUERIES, view.queries = std::min<int64_t>(QUERIES, a.queries - view.first);
    view.look(a);
  };
  share_out(count, look);
  // Rows run innermost, so that the pages of a shared voice are still in the processor's cache.
  share_out(a.heads * count, [=](int64_t task) {
    const auto attend = a.queries > 1 ? attend_many : a.depth == 64 ? attend_one<64> : a.depth == 128 ? attend_one<128> : attend_one<0>;
    attend(a, views[task % count], task / count);
  });
}

struct Pages {
  float *keys, *values;
  int64_t null_page, heads, page_size, depth;
};

// For `count` positions, each of `heads` queries, and the pages' heads of keys and of values. Channel d of a head turns
// with channel d + D / 2. A position has `angles` cosines, of which the first D / 2 count.
inline void store_rotated(const float* x, const float* cos, const float* sin, int64_t angles, const int64_t* slots, int64_t count,
                          int64_t heads, Pages pages, float* queries) {
  const int64_t depth = pages.depth, half = depth / 2, width = heads * depth, shared = pages.heads * depth;
  share_out((count + QUERIES - 1) / QUERIES, [=](int64_t task) {
    for (int64_t i = task * QUERIES; i < std::min(count, (task + 1) * QUERIES); i++) {
      const auto rotate = [c = cos + i * angles, s = sin + i * angles, half](const float* from, float* to) {
        int64_t d = 0;
        for (; d + LANES <= half; d += LANES) {
          const Floats a = load(from + d), b = load(from + half + d);
          store(to + d, a * load(c + d) - b * load(s + d)), store(to + half + d, b * load(c + d) + a * load(s + d));
        }
        for (; d < half; d++) to[d] = from[d] * c[d] - from[half + d] * s[d], to[half + d] = from[half + d] * c[d] + from[d] * s[d];
      };
      const int64_t page = slots[i] / pages.page_size;
      for (int64_t head = 0; head < heads; head++) {
        const float* from = x + i * (width + 2 * shared) + head * depth;
        rotate(from, queries + i * width + head * depth);
        if (head >= pages.heads || page >= pages.null_page) continue;  // the null page is an idle place's
        const int64_t to = ((page * pages.heads + head) * pages.page_size + slots[i] % pages.page_size) * depth;
        rotate(from + width, pages.keys + to);
        std::copy_n(from + width + shared, depth, pages.values + to);
      }
    }
  });
}
