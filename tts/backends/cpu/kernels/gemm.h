// Multithreaded GEMM for linear layers and 1-D convolutions (implicit GEMM, without im2col):
//
//     y[t][o] = scale[o] * sum over tap, c of (w[o][tap][c] * activation(x[t + tap * dilation][c])) + bias[o]
//
// x and y are row-major float32. The weights are packed as [panel][chunk][tap][CHUNK][PANEL][weights per lane], in one
// of the formats of weight_formats.h. A panel is PANEL output channels, and a chunk is CHUNK lanes of input channels.
//
// The terms here differ from the engine's. A row is one time step, a sequence is a run of rows that is convolved on its
// own (one frame of one stream, for a streaming convolution), and a block has nothing to do with the KV cache's pages.
//
// The rows are split at three levels:
// - A span is a run of one sequence's rows that share a quantization scale.
// - A block is a group of spans whose input is packed together. A task multiplies one block with some panels.
// - A tile is the rows of a span that one call of the microkernel computes.
//
// A sequence's spans depend only on its own shape, and its sums always have the same order. So its result does not
// depend on the other sequences in the batch, or on the number of threads.
#pragma once

#include <vector>

#include "gemm_amx.h"
#include "thread_pool.h"

// The target length of a span. Each span packs its own context rows, so a long context makes the spans longer.
constexpr int64_t SPAN_ROWS = 48;
constexpr int64_t MAX_BLOCK_ROWS = 144;
// A packed block must fit in a core's private cache, which is larger on processors with wider vectors.
constexpr int64_t MAX_BLOCK_BYTES = LANES << 15;
constexpr int64_t TASKS_PER_THREAD = 16;  // This is a target, not an exact number.

// Packs the input of a block of spans into the calling thread's scratch memory, and returns the block's tiles.
template <class Weight>
const std::vector<Tile>& pack_block(const GemmArgs& args, Range block, int64_t spans_per_sequence, int64_t tile_rows) {
  const int64_t output_length = args.output_length();
  const int64_t context_size = args.context_size();
  // An odd stride keeps the chunks from mapping to the same cache sets.
  const int64_t stride = block.size() * (ceil_div(output_length, spans_per_sequence) + context_size) | 1;
  const int64_t lines = args.chunks * stride + AMX_TILE_ROWS;
  float* memory = (float*)scratch(lines * (CHUNK + 2) / LANES + 1);
  PackedInput packed{memory, (QuantParams*)(memory + lines * CHUNK), stride};
  thread_local std::vector<Tile> tile_lists[2];
  std::vector<Tile>& tiles = tile_lists[in_deferred_task];
  tiles.clear();
  for (int64_t index = block.first; index < block.end; index++) {
    const int64_t sequence = index / spans_per_sequence;
    const Range span(output_length, index % spans_per_sequence, spans_per_sequence);
    pack_input<Weight>(args, sequence, span.first, span.size() + context_size, packed);
    for (int64_t i = 0, count = ceil_div(span.size(), tile_rows); i < count; i++) {
      const Range tile(span.size(), i, count);
      const int64_t row = span.first + tile.first;
      const int64_t at = (sequence * output_length + row) * args.outputs;
      const float* addend = args.addend ? args.addend + at : nullptr;
      tiles.push_back({packed.from_row(tile.first), tile.size(), args.y + at, addend});
    }
    packed = packed.from_row(span.size() + context_size);
  }
  return tiles;
}

// Multiplies all tiles of a block with the panels in [panel, end).
template <class Weight>
void gemm_block(const GemmArgs& args, const Weight* weights, const std::vector<Tile>& tiles, int64_t panel, int64_t end,
                bool amx) {
  const int64_t panel_bytes = args.panel_size() * sizeof(Weight);
  const int64_t count = tiles.size();
  const int max_panels = count == 1 && !amx ? panels_per_tile(tiles[0].rows) : 1;
  if (amx) {
    prepare_amx();
  }
  while (panel < end) {
    const int tile_panels = panel + max_panels <= end ? max_panels : 1;
    const uintptr_t next = (uintptr_t)weights + (panel + tile_panels) * panel_bytes;
    // Each tile prefetches an equal part of the next panels.
    for (int64_t i = 0; i < count; i++) {
      const uintptr_t stream_bytes = tile_panels * panel_bytes / PREFETCH_STREAMS;
      const Prefetcher prefetcher{next + i * stream_bytes / count,
                                  (uintptr_t)ceil_div(stream_bytes, count * args.chunks * args.taps), stream_bytes};
      if (amx) {
        gemm_tile_amx(args, weights, tiles[i], panel, prefetcher);
      } else {
        gemm_tile(args, weights, tiles[i], panel, prefetcher, tile_panels > 1);
      }
    }
    panel += tile_panels;
  }
}

template <class Weight>
void gemm(const GemmArgs& args, const Weight* weights) {
  const int64_t output_length = args.output_length();
  const int64_t rows = args.sequences * output_length;
  const int64_t threads = thread_count();
  if (!rows) {
    return;
  }
  const bool amx = uses_amx<Weight>(rows);
  const int64_t tile_rows = amx ? AMX_TILE_ROWS : TILE_ROWS;
  const int64_t block_rows =
      std::clamp<int64_t>(MAX_BLOCK_BYTES / (args.chunks * CHUNK * sizeof(float)), TILE_ROWS, MAX_BLOCK_ROWS);
  const int64_t spans_per_sequence =
      ceil_div(output_length, round_up(std::min(block_rows, std::max(SPAN_ROWS, 4 * args.context_size())), TILE_ROWS));
  const int64_t spans = args.sequences * spans_per_sequence;
  const int64_t spans_per_block = std::max<int64_t>(1, block_rows * spans_per_sequence / output_length);

  // If the weights are much larger than the input, the threads split the panels. Otherwise they split the blocks.
  const int64_t block_multiple = args.outputs * args.taps > 16 * rows ? 1 : threads;
  const int64_t blocks = std::min(spans, round_up(spans, spans_per_block * block_multiple) / spans_per_block);
  // Deferred tasks take one panel each. They must be short, because a worker finishes one before it joins other work.
  const int64_t panels_per_task =
      WorkQueue::is_deferring ? 1 : round_up(blocks * args.panels / (TASKS_PER_THREAD * threads) + 1, 4);
  const int64_t groups = ceil_div(args.panels, panels_per_task);
  // Each thread has its own copy of this lambda, so consecutive tasks of one block reuse the packed input.
  parallel_for(blocks * groups,
               [=, packed_block = int64_t{-1}, tiles = (const std::vector<Tile>*)nullptr](int64_t task) mutable {
                 const int64_t block = task / groups;
                 const int64_t panel = task % groups * panels_per_task;
                 if (packed_block != block) {
                   packed_block = block;
                   tiles = &pack_block<Weight>(args, Range(spans, block, blocks), spans_per_sequence, tile_rows);
                 }
                 if constexpr (IS_ONE_OF<Weight, float>) {
                   if (args.outputs == 1) {
                     return gemm_single_output(args, weights, *tiles);
                   }
                 }
                 gemm_block(args, weights, *tiles, panel, std::min(panel + panels_per_task, args.panels), amx);
               });
}

// Saves the last input rows of each stream as its history. Call it after a streaming convolution.
inline void update_history(const GemmArgs& args, float* history) {
  for (int64_t stream = 0; stream < args.sequences / args.frames; stream++) {
    for (int64_t row = 0; row < args.context_size(); row++) {
      std::copy_n(args.input((stream + 1) * args.frames - 1, args.output_length() + row), args.channels,
                  history + (args.history_rows[stream] * args.context_size() + row) * args.channels);
    }
  }
}
