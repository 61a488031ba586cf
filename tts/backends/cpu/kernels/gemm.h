// Linear layers and convolutions as one product of packed weights and float32 rows, cut into tasks for the threads.
//
// Weights are [panel][chunk][tap][CHUNK][PANEL], in one of the forms of forms.h. A sequence is cut into spans by its
// own shape alone, and is summed in one order. So its result does not depend on the other sequences, or on the threads.
#pragma once

#include <vector>

#include "gemm_amx.h"
#include "thread_pool.h"

constexpr int64_t SPAN_ROWS = 48;        // that share a scale, unless a long reach would be copied too often
constexpr int64_t MAX_BLOCK_ROWS = 144;  // that share one copy of their input,
constexpr int64_t MAX_BLOCK_BYTES = LANES
                                    << 15;  // which must stay in a core's own cache: larger where vectors are wider
constexpr int64_t TASKS_PER_THREAD = 16;    // for each thread, about

constexpr int64_t ceil_div(int64_t total, int64_t spans_per_block) {
  return (total + spans_per_block - 1) / spans_per_block;
}

// Copies the input of some spans into the calling thread's memory, and cuts them into tiles.
template <class Weight>
const std::vector<Tile>& pack_block(const GemmArgs& p, Range block, int64_t spans_per_sequence, int64_t tile_rows) {
  const int64_t output_length = p.output_length(), context_size = p.context_size();
  const int64_t stride = block.size() * (ceil_div(output_length, spans_per_sequence) + context_size) |
                         1;  // an odd number keeps the chunks out of each other's cache sets
  const int64_t lines = p.chunks * stride + AMX_TILE_ROWS;
  float* memory = (float*)scratch(lines * (CHUNK + 2) / LANES + 1);
  PackedInput packed{memory, (QuantParams*)(memory + lines * CHUNK), stride};
  thread_local std::vector<Tile> tile_lists[2];
  std::vector<Tile>& tiles = tile_lists[in_deferred_task];
  tiles.clear();
  for (int64_t index = block.first; index < block.end; index++) {
    const int64_t sequence = index / spans_per_sequence;
    const Range span(output_length, index % spans_per_sequence, spans_per_sequence);
    pack_input<Weight>(p, sequence, span.first, span.size() + context_size, packed);
    for (int64_t i = 0, count = ceil_div(span.size(), tile_rows); i < count; i++) {
      const Range tile(span.size(), i, count);
      const int64_t row = span.first + tile.first, at = (sequence * output_length + row) * p.outputs;
      const float* addend = p.residual ? p.input(sequence, row + context_size / 2) : p.addend ? p.addend + at : nullptr;
      tiles.push_back({packed.from_row(tile.first), tile.size(), p.y + at, addend});
    }
    packed = packed.from_row(span.size() + context_size);
  }
  return tiles;
}

template <class Weight>
void gemm_block(const GemmArgs& p, const Weight* weights, const std::vector<Tile>& tiles, int64_t panel, int64_t end,
                bool amx) {
  const int64_t panel_bytes = p.panel_size() * sizeof(Weight), count = tiles.size();
  const int max_panels = count == 1 && !amx ? panels_per_tile(tiles[0].rows) : 1;
  if (amx) {
    prepare_amx();
  }
  while (panel < end) {
    const int tile_panels = panel + max_panels <= end ? max_panels : 1;
    const uintptr_t next = (uintptr_t)weights + (panel + tile_panels) * panel_bytes;
    for (int64_t i = 0; i < count; i++) {  // the tiles share out the fetching of the next panels
      const uintptr_t stream_bytes = tile_panels * panel_bytes / PREFETCH_STREAMS;
      const Prefetcher prefetcher{next + i * stream_bytes / count,
                                  (uintptr_t)ceil_div(stream_bytes, count * p.chunks * p.taps), stream_bytes};
      amx ? gemm_tile_amx(p, weights, tiles[i], panel, prefetcher)
          : gemm_tile(p, weights, tiles[i], panel, prefetcher, tile_panels > 1);
    }
    panel += tile_panels;
  }
}

template <class Weight>
void gemm(const GemmArgs& p, const Weight* weights) {
  const int64_t output_length = p.output_length(), rows = p.sequences * output_length, threads = thread_count();
  if (!rows) {
    return;
  }
  const bool amx = uses_amx<Weight>(rows);
  const int64_t tile_rows = amx ? AMX_TILE_ROWS : TILE_ROWS;
  const int64_t block_rows =
      std::clamp<int64_t>(MAX_BLOCK_BYTES / (p.chunks * CHUNK * sizeof(float)), TILE_ROWS, MAX_BLOCK_ROWS);
  const int64_t spans_per_sequence =
      ceil_div(output_length, round_up(std::min(block_rows, std::max(SPAN_ROWS, 4 * p.context_size())), TILE_ROWS));
  const int64_t spans = p.sequences * spans_per_sequence,
                spans_per_block = std::max<int64_t>(1, block_rows * spans_per_sequence / output_length);

  // Threads share the same blocks where the weights outweigh the input. Otherwise each has blocks of its own.
  const int64_t block_multiple = p.outputs * p.taps > 16 * rows ? 1 : threads,
                blocks = std::min(spans, round_up(spans, spans_per_block * block_multiple) / spans_per_block);
  // The backlog's tasks are short, since other work waits for them.
  const int64_t panels =
                    WorkQueue::is_deferring ? 1 : round_up(blocks * p.panels / (TASKS_PER_THREAD * threads) + 1, 4),
                groups = ceil_div(p.panels, panels);
  parallel_for(blocks * groups, [=, packed_block = int64_t{-1},
                                 tiles = (const std::vector<Tile>*)nullptr](int64_t task) mutable {
    const int64_t block = task / groups, panel = task % groups * panels;
    if (packed_block != block) {
      packed_block = block, tiles = &pack_block<Weight>(p, Range(spans, block, blocks), spans_per_sequence, tile_rows);
    }
    if constexpr (IS_ONE_OF<Weight, float>) {
      if (p.outputs == 1) {
        return gemm_single_output(p, weights, *tiles);
      }
    }
    gemm_block(p, weights, *tiles, panel, std::min(panel + panels, p.panels), amx);
  });
}

// After a stream's product: each stream's last inputs become its past.
inline void update_history(const GemmArgs& p, float* history) {
  for (int64_t stream = 0; stream < p.sequences / p.frames; stream++) {
    for (int64_t row = 0; row < p.context_size(); row++) {
      std::copy_n(p.input((stream + 1) * p.frames - 1, p.output_length() + row), p.channels,
                  history + (p.history_rows[stream] * p.context_size() + row) * p.channels);
    }
  }
}
