// Linear layers and convolutions as one product of packed weights and float32 rows, cut into tasks for the threads.
//
// Weights are [panel][chunk][tap][CHUNK][PANEL], in one of the forms of forms.h. A sequence is cut into spans by its own
// shape alone, and is summed in one order. So its result does not depend on the other sequences, or on the threads.
#pragma once

#include <vector>

#include "amx.h"
#include "threads.h"

constexpr int64_t SPAN_ROWS = 48;             // that share a scale, unless a long reach would be copied too often
constexpr int64_t BLOCK_ROWS = 144;           // that share one copy of their input,
constexpr int64_t BLOCK_BYTES = LANES << 15;  // which must stay in a core's own cache: larger where vectors are wider
constexpr int64_t TASKS = 16;                 // for each thread, about

constexpr int64_t parts_of(int64_t total, int64_t most) { return (total + most - 1) / most; }

// Copies the input of some spans into the calling thread's memory, and cuts them into tiles.
template <class Weight>
const std::vector<Tile>& read_block(const Product& p, Part block, int64_t spans_each, int64_t tile_rows) {
  const int64_t made = p.made(), reach = p.reach();
  const int64_t stride = block.size() * (parts_of(made, spans_each) + reach) | 1;  // an odd number keeps the chunks out of each other's cache sets
  const int64_t lines = p.chunks * stride + AMX_TILE;
  float* memory = (float*)scratch(lines * (CHUNK + 2) / LANES + 1);
  Copy copy{memory, (Step*)(memory + lines * CHUNK), stride};
  thread_local std::vector<Tile> lists[2];
  std::vector<Tile>& tiles = lists[in_backlog];
  tiles.clear();
  for (int64_t index = block.first; index < block.end; index++) {
    const int64_t sequence = index / spans_each;
    const Part span(made, index % spans_each, spans_each);
    copy_rows<Weight>(p, sequence, span.first, span.size() + reach, copy);
    for (int64_t i = 0, count = parts_of(span.size(), tile_rows); i < count; i++) {
      const Part tile(span.size(), i, count);
      const int64_t row = span.first + tile.first, at = (sequence * made + row) * p.outputs;
      const float* added = p.residual ? p.input(sequence, row + reach / 2) : p.added ? p.added + at : nullptr;
      tiles.push_back({copy.from(tile.first), tile.size(), p.y + at, added});
    }
    copy = copy.from(span.size() + reach);
  }
  return tiles;
}

template <class Weight>
void multiply_block(const Product& p, const Weight* weights, const std::vector<Tile>& tiles, int64_t panel, int64_t end, bool amx) {
  const int64_t bytes = p.panel_size() * sizeof(Weight), count = tiles.size();
  const int widest = count == 1 && !amx ? panels_at_once(tiles[0].rows) : 1;
  if (amx) prepare_amx();
  while (panel < end) {
    const int at_once = panel + widest <= end ? widest : 1;
    const uintptr_t next = (uintptr_t)weights + (panel + at_once) * bytes;
    for (int64_t i = 0; i < count; i++) {  // the tiles share out the fetching of the next panels
      const uintptr_t share = at_once * bytes / STREAMS;
      const Ahead ahead{next + i * share / count, (uintptr_t)parts_of(share, count * p.chunks * p.taps), share};
      amx ? multiply_on_amx(p, weights, tiles[i], panel, ahead) : multiply_tile(p, weights, tiles[i], panel, ahead, at_once > 1);
    }
    panel += at_once;
  }
}

template <class Weight>
void multiply_all(const Product& p, const Weight* weights) {
  const int64_t made = p.made(), rows = p.sequences * made, threads = thread_count();
  if (!rows) return;
  const bool amx = uses_amx<Weight>(rows);
  const int64_t tile_rows = amx ? AMX_TILE : TILE;
  const int64_t block_rows = std::clamp<int64_t>(BLOCK_BYTES / (p.chunks * CHUNK * sizeof(float)), TILE, BLOCK_ROWS);
  const int64_t spans_each = parts_of(made, rounded_up(std::min(block_rows, std::max(SPAN_ROWS, 4 * p.reach())), TILE));
  const int64_t spans = p.sequences * spans_each, most = std::max<int64_t>(1, block_rows * spans_each / made);

  // Threads share the same blocks where the weights outweigh the input. Otherwise each has blocks of its own.
  const int64_t ways = p.outputs * p.taps > 16 * rows ? 1 : threads, blocks = std::min(spans, rounded_up(spans, most * ways) / most);
  // The backlog's tasks are short, since other work waits for them.
  const int64_t panels = Backlog::is_taking ? 1 : rounded_up(blocks * p.panels / (TASKS * threads) + 1, 4), groups = parts_of(p.panels, panels);
  share_out(blocks * groups, [=, held = int64_t{-1}, tiles = (const std::vector<Tile>*)nullptr](int64_t task) mutable {
    const int64_t block = task / groups, panel = task % groups * panels;
    if (held != block) held = block, tiles = &read_block<Weight>(p, Part(spans, block, blocks), spans_each, tile_rows);
    if constexpr (IS<Weight, float>)
      if (p.outputs == 1) return multiply_mono(p, weights, *tiles);
    multiply_block(p, weights, *tiles, panel, std::min(panel + panels, p.panels), amx);
  });
}

// After a stream's product: each stream's last inputs become its past.
inline void keep_past(const Product& p, float* past) {
  for (int64_t stream = 0; stream < p.sequences / p.frames; stream++)
    for (int64_t row = 0; row < p.reach(); row++)
      std::copy_n(p.input((stream + 1) * p.frames - 1, p.made() + row), p.channels, past + (p.past_rows[stream] * p.reach() + row) * p.channels);
}
