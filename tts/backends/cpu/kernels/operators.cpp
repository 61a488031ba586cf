// Registers the kernels as torch operators, so that the eager step and a compiled package run the same code.
//
// The operators' schemas are in library.py. All activations are float32, with the channels on the last axis.

#include "attention.h"
#include "elementwise.h"
#include "gated_conv.h"
#include "gemm_dispatch.h"
#include "winograd.h"

#if defined(_WIN32)
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif

// Selects the weight format from the weights' dtype and their last axis, which is the number of weights in a lane.
void dispatch_gemm(const GemmArgs& args, const Tensor& weights) {
  const bool is_int8 = weights.type == aoti_torch_dtype_int8();
  const bool is_bf16 = weights.type == aoti_torch_dtype_bfloat16();
  if (weights[5] == 4) {
    return gemm_as<Int8Quad>(args, weights);
  }
  if (weights[5] == 2) {
    return (is_int8 ? gemm_as<Int8Pair> : is_bf16 ? gemm_as<Bf16Pair> : gemm_as<Int16Pair>)(args, weights);
  }
  (is_int8 ? gemm_as<int8_t> : is_bf16 ? gemm_as<bf16> : gemm_as<float>)(args, weights);
}

// A convolution, [n, T, channels] -> [n, (T - context size) * stride, outputs / stride].
// `stride` is the upsampling factor. The special value 0 selects a linear layer, [..., channels] -> [..., outputs].
Handle gemm_op(Handle input, Handle packed, Handle scale, Handle bias, int64_t outputs, int64_t stride,
               int64_t dilation, int64_t activation, double slope, int64_t quant_max) {
  const Tensor x(input);
  const Tensor weights(packed);
  const int64_t channels = x.shape.back();
  const int64_t sequences = stride ? x[0] : 1;
  const int64_t length = stride ? x[1] : x.count() / channels;
  GemmArgs args{x.floats(),
                Tensor(scale).floats(),
                Tensor(bias).floats(),
                /*y=*/nullptr,
                sequences,
                length,
                channels,
                outputs,
                /*panels=*/weights[0],
                /*chunks=*/weights[1],
                /*taps=*/weights[2],
                dilation,
                Activation(activation),
                (float)slope,
                (float)quant_max,
                /*per_row_scale=*/!stride};
  check(length >= args.context_size() && Tensor(bias).count() == Tensor(scale).count(),
        "The input's shape does not match the weights.");
  std::vector<int64_t> shape = x.shape;
  shape.back() = stride ? outputs / stride : outputs;
  if (stride) {
    shape[1] = args.output_length() * stride;
  }
  Tensor y(shape);
  args.y = y.floats();
  dispatch_gemm(args, weights);
  return y.release();
}

// Implements `Conv.stream`. An empty addend means that nothing is added.
Handle conv_stream_op(Handle input, Handle history_handle, Handle stream_rows, Handle addend_handle, Handle packed,
                      Handle scale, Handle bias, int64_t outputs, int64_t stride, int64_t dilation, int64_t activation,
                      double slope, int64_t quant_max) {
  const Tensor x(input);
  const Tensor history(history_handle);
  const Tensor rows(stream_rows);
  const Tensor addend(addend_handle);
  const Tensor weights(packed);
  Tensor y({x[0], x[1], x[2] * stride, outputs / stride});
  const GemmArgs args{x.floats(),
                      Tensor(scale).floats(),
                      Tensor(bias).floats(),
                      y.floats(),
                      /*sequences=*/x[0] * x[1],
                      /*length=*/x[2] + history[1],
                      /*channels=*/x[3],
                      outputs,
                      /*panels=*/weights[0],
                      /*chunks=*/weights[1],
                      /*taps=*/weights[2],
                      dilation,
                      Activation(activation),
                      (float)slope,
                      (float)quant_max,
                      /*per_row_scale=*/false,
                      addend.count() ? addend.floats() : nullptr,
                      history.count() ? history.floats() : nullptr,
                      /*history_rows=*/rows.indices(),
                      /*frames=*/x[1]};
  const auto is_valid_row = [&](uint64_t row) {
    return row < uint64_t(history[0]);
  };
  check(history[1] == args.context_size() && history[2] == args.channels && !history.is_copy() &&
            rows.count() == x[0] && (!args.addend || addend.shape == y.shape) &&
            std::all_of(args.history_rows, args.history_rows + x[0], is_valid_row),
        "The shapes of the input, its history and the weights do not match.");
  dispatch_gemm(args, weights);
  if (args.context_size()) {
    run_serial([args, dst = history.floats()] {
      update_history(args, dst);
    });
  }
  return y.release();
}

// Calls `work(first_row, row_count)` in parallel, for ranges of rows that have about 16,384 values each.
template <class Work>
void parallel_rows(int64_t rows, int64_t width, const Work& work) {
  const int64_t rows_per_task = ceil_div(16 << 10, width);
  parallel_for(ceil_div(rows, rows_per_task), [=](int64_t task) {
    work(task * rows_per_task, std::min(rows_per_task, rows - task * rows_per_task));
  });
}

// Implements `HistoryConcat.forward`.
Handle concat_history_op(Handle history_handle, int64_t history_length, Handle input, int64_t zeros) {
  const Tensor history(history_handle);
  const Tensor x(input);
  const int64_t width = x[2];
  const int64_t data_rows = history_length + x[1];
  const int64_t rows = data_rows + zeros;
  const int64_t kept = std::min(rows, history[0]);
  check(x[0] == 1 && history[1] == width && !history.is_copy() && history_length >= 0 && history_length <= history[0] &&
            zeros >= 0,
        "The shapes of the input and its history do not match.");
  Tensor out({1, rows, width});
  float* history_data = history.floats();
  float* y = out.floats();
  parallel_rows(rows, width, [=, src = x.floats()](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; row++) {
      if (row < data_rows) {
        const float* source_row =
            row < history_length ? history_data + row * width : src + (row - history_length) * width;
        std::copy_n(source_row, width, y + row * width);
      } else {
        std::fill_n(y + row * width, width, 0.f);
      }
    }
  });
  run_serial([=] {
    std::copy_n(y + (rows - kept) * width, kept * width, history_data);
  });
  return out.release();
}

// Implements `ChannelConcat.forward`. Each input contributes its channels from `start` up to `stop`.
Handle concat_channels_op(Handle left_handle, int64_t left_start, int64_t left_stop, Handle right_handle,
                          int64_t right_start, int64_t right_stop) {
  const Tensor left(left_handle);
  const Tensor right(right_handle);
  check(left[0] == 1 && right[0] == 1 && left[1] == right[1] && 0 <= left_start && left_start < left_stop &&
            left_stop <= left[2] && 0 <= right_start && right_start < right_stop && right_stop <= right[2],
        "The channels do not match the inputs' shapes.");
  const int64_t width = left_stop - left_start + right_stop - right_start;
  Tensor out({1, left[1], width});
  parallel_rows(left[1], width,
                [=, y = out.floats(), a = left.floats(), a_width = left[2], b = right.floats(), b_width = right[2]](
                    int64_t first, int64_t count) {
                  for (int64_t row = first; row < first + count; row++) {
                    float* rest = std::copy_n(a + row * a_width + left_start, left_stop - left_start, y + row * width);
                    std::copy_n(b + row * b_width + right_start, right_stop - right_start, rest);
                  }
                });
  return out.release();
}

// Implements `GatedConv.forward` for one sequence. A linear layer maps the gated convolution's result to `outputs`.
Handle gated_conv_op(Handle input, Handle conv_weights, Handle conv_bias, Handle out_weights, Handle out_scale,
                     Handle out_bias, int64_t out_quant_max, int64_t outputs, int64_t output_offset) {
  const Tensor x(input);
  const Tensor weights(conv_weights);
  const Tensor out(out_weights);
  const int64_t width = x[2];
  const int64_t rows = x[1] - GatedConv::TAPS + 1;
  const int64_t inner = weights[1] * PANEL / 2;
  const GatedConv conv{weights.floats(), Tensor(conv_bias).floats(), /*channels=*/weights[2], inner, rows};
  check(x[0] == 1 && rows > 0 && conv.channels <= width && output_offset + outputs <= width &&
            conv.channels % CHUNK == 0 && Tensor(conv_bias).count() == 2 * inner && weights[0] == POINTS &&
            weights[3] == PANEL,
        "The input's shape does not match the gated convolution.");
  Tensor workspace({conv.workspace_size() + rows * (inner + outputs)});
  Tensor result({1, rows, width});
  float* gated = workspace.floats() + conv.workspace_size();
  float* update = gated + rows * inner;
  float* y = result.floats();
  conv.run(x.floats(), width, gated, workspace.floats());
  dispatch_gemm({gated, Tensor(out_scale).floats(), Tensor(out_bias).floats(), /*y=*/update, /*sequences=*/1, rows,
                 inner, outputs, /*panels=*/out[0],
                 /*chunks=*/out[1], /*taps=*/1, /*dilation=*/1, IDENTITY, /*slope=*/1, (float)out_quant_max},
                out);
  parallel_rows(rows, width, [=, middle = x.floats() + GatedConv::TAPS / 2 * width](int64_t first, int64_t count) {
    std::copy_n(middle + first * width, count * width, y + first * width);
    for (int64_t row = first; row < first + count; row++) {
      add_to(y + row * width + output_offset, update + row * outputs, outputs);
    }
  });
  return result.release();
}

// Implements `MultiReceptiveField.forward`. `all_shapes` is [branches, convolutions, 2], with each one's taps and
// dilation.
Handle winograd_mrf_op(Handle input, Handle all_weights, Handle all_biases, Handle all_shapes, int64_t block_size,
                       double slope, int64_t emitted, bool last) {
  const Tensor x(input);
  const Tensor weights(all_weights);
  const Tensor biases(all_biases);
  const Tensor shapes(all_shapes);
  const int64_t channels = x[2];
  Mrf mrf{std::vector<std::vector<WinogradConv>>(shapes[0]), block_size};
  int64_t parts = 0;
  for (int64_t i = 0; i < shapes[0] * shapes[1]; i++) {
    const int64_t taps = shapes.indices()[2 * i];
    const int64_t dilation = shapes.indices()[2 * i + 1];
    check(taps % 2 && taps >= 3 && taps <= 11, "The Winograd kernel supports only an odd number of taps from 3 to 11.");
    mrf.branches[i / shapes[1]].push_back({weights.floats() + parts * POINTS * channels * channels,
                                           biases.floats() + i * channels, channels, taps, dilation, (float)slope});
    parts += taps > MAX_TAPS ? 2 : 1;
  }
  check(weights.shape == std::vector<int64_t>{parts, POINTS, channels / PANEL, channels, PANEL} &&
            biases.count() == shapes[0] * shapes[1] * channels && channels % std::max(PANEL, CHUNK) == 0 &&
            block_size > 0 && shapes[1] % block_size == 0,
        "The weights do not match the input's shape, or were packed for a different processor.");
  const int64_t length = x[1] - mrf.context_size();
  check(x[0] == 1 && length > 0, "The input must be one sequence that is longer than the convolutions' context.");
  Tensor y({1, length, channels});
  mrf.run(x.floats(), y.floats(), length, emitted, last);
  return y.release();
}

// Maps [n, T, heads, head_dim] to the same shape. The pages may have fewer heads (grouped-query attention).
Handle paged_attention_op(Handle queries, Handle key_pages, Handle value_pages, Handle table_handle,
                          Handle additive_mask, double scale) {
  const Tensor query(queries);
  const Tensor keys(key_pages);
  const Tensor values(value_pages);
  const Tensor block_tables(table_handle);
  const Tensor mask(additive_mask);
  check(keys.shape == values.shape && query[2] % keys[1] == 0 && query[3] == keys[3] && query[3] >= 8 &&
            mask.count() == query[0] * query[1] * block_tables[1] * keys[2],
        "The shapes of the queries, the pages and the mask do not match.");
  Tensor out(query.shape);
  paged_attention({query.floats(), keys.floats(), values.floats(), mask.floats(), block_tables.indices(), out.floats(),
                   /*rows=*/query[0], /*queries=*/query[1], /*heads=*/query[2], /*kv_heads=*/keys[1],
                   /*head_dim=*/query[3], /*page_size=*/keys[2], /*blocks=*/block_tables[1], (float)scale});
  return out.release();
}

// Runs [n, T, width] through a whole pre-norm transformer layer, and writes its keys and values to the cache.
//
// A `gated` layer uses RMSNorm and SwiGLU. Otherwise it uses LayerNorm and GELU. `all_norms` has the weights and any
// biases of the two norms, followed by the weights of the per-head query and key norms, if there are any. `all_scales`
// has the scales of the four projections. With `kv_only`, it stops after writing to the cache, and its result is
// undefined.
Handle transformer_layer_op(Handle input, Handle all_norms, Handle all_scales, Handle attention_in,
                            Handle attention_out, Handle up, Handle down, Handle cosines, Handle sines,
                            Handle key_pages, Handle value_pages, Handle slot_handle, Handle table_handle,
                            Handle additive_mask, bool kv_only, bool gated, int64_t heads, int64_t inner, double eps,
                            int64_t quant_max_in, int64_t quant_max_out, int64_t quant_max_up, int64_t quant_max_down) {
  const Tensor x(input);
  const Tensor norms(all_norms);
  const Tensor scales(all_scales);
  const Tensor cos(cosines);
  const Tensor sin(sines);
  const Tensor keys(key_pages);
  const Tensor values(value_pages);
  const Tensor slot_mapping(slot_handle);
  const Tensor block_tables(table_handle);
  const Tensor mask(additive_mask);
  const int64_t count = slot_mapping.count();
  const int64_t width = x[2];
  const int64_t kv_heads = keys[1];
  const int64_t head_dim = keys[3];
  const int64_t projected = (heads + 2 * kv_heads) * head_dim;
  const int64_t norm_size = gated ? width : 2 * width;
  const int64_t rope_stride = cos.shape.back();
  const int64_t up_width = gated ? 2 * inner : inner;
  const bool head_norms = norms.count() == 2 * (norm_size + head_dim);
  check(x.count() == count * width && (head_norms || norms.count() == 2 * norm_size) &&
            cos.count() == count * rope_stride && 2 * rope_stride >= head_dim && sin.shape == cos.shape &&
            keys.shape == values.shape && !keys.is_copy() && !values.is_copy() && head_dim >= 8 &&
            heads % kv_heads == 0 && mask.count() == count * block_tables[1] * keys[2],
        "The shapes of the layer, the rotary embedding, the pages and the mask do not match.");

  const int64_t widest = round_up(std::max({width, projected, up_width}), PANEL);
  Tensor workspace({2, count, widest});
  Tensor result(x.shape);
  // Each operation reads one of these two buffers and writes the other.
  float* a = workspace.floats();
  float* b = a + count * widest;
  float* y = result.floats();
  // These two pointers advance to the next parameters after each norm and each projection.
  const float* norm = norms.floats();
  const float* scale = scales.floats();
  const auto norm_into_a = [&](const float* src) {
    parallel_rows(count, width, [=](int64_t row, int64_t rows) {
      const int64_t at = row * width;
      if (gated) {
        rms_norm(src + at, a + at, norm, rows, width, width, eps);
      } else {
        layer_norm(src + at, a + at, norm, rows, width, eps);
      }
    });
    norm += norm_size;
  };
  const auto linear = [&](Handle packed, const float* src, int64_t channels, float* dst, int64_t outputs,
                          int64_t quant_max, const float* addend = nullptr, Activation activation = IDENTITY) {
    const Tensor weights(packed);
    dispatch_gemm({src, scale, /*bias=*/nullptr, dst, /*sequences=*/1, count, channels, outputs, /*panels=*/weights[0],
                   /*chunks=*/weights[1], /*taps=*/1, /*dilation=*/1, activation, /*slope=*/1, (float)quant_max,
                   /*per_row_scale=*/true, addend},
                  weights);
    scale += weights[0] * PANEL;
  };

  norm_into_a(x.floats());
  linear(attention_in, a, width, b, projected, quant_max_in);
  if (head_norms) {
    run_serial([=] {
      for (int64_t head = 0; head < heads + kv_heads; head++) {
        rms_norm(b + head * head_dim, b + head * head_dim, norm + norm_size + (head < heads ? 0 : head_dim), count,
                 head_dim, projected, eps);
      }
    });
  }
  rope_and_store(b, cos.floats(), sin.floats(), rope_stride, slot_mapping.indices(), count, heads,
                 {keys.floats(), values.floats(), keys[0] - 1, kv_heads, keys[2], head_dim}, a);
  if (kv_only) {
    return result.release();
  }
  paged_attention({a, keys.floats(), values.floats(), mask.floats(), block_tables.indices(), b, x[0], x[1], heads,
                   kv_heads, head_dim, keys[2], block_tables[1], 1 / std::sqrt((float)head_dim)});
  linear(attention_out, b, heads * head_dim, y, width, quant_max_out, x.floats());

  norm_into_a(y);
  linear(up, a, width, b, up_width, quant_max_up);
  if (gated) {
    run_serial([=] {
      swiglu(b, a, count, inner);
    });
  }
  linear(down, gated ? a : b, inner, y, width, quant_max_down, y, gated ? IDENTITY : GELU);
  return result.release();
}

// A compiled package calls these C shims directly, without the dispatcher. `c_declarations` in library.py lists them.
EXPORT AOTITorchError aoti_torch_cpu_gemm(Handle x, Handle weights, Handle scale, Handle bias, int64_t outputs,
                                          int64_t stride, int64_t dilation, int64_t activation, double slope,
                                          int64_t quant_max, Handle* y) {
  *y = gemm_op(x, weights, scale, bias, outputs, stride, dilation, activation, slope, quant_max);
  return 0;
}

EXPORT AOTITorchError aoti_torch_cpu_paged_attention(Handle query, Handle keys, Handle values, Handle block_tables,
                                                     Handle mask, double scale, Handle* y) {
  *y = paged_attention_op(query, keys, values, block_tables, mask, scale);
  return 0;
}

EXPORT AOTITorchError aoti_torch_cpu_transformer_layer(Handle x, Handle norms, Handle scales, Handle in, Handle out,
                                                       Handle up, Handle down, Handle cos, Handle sin, Handle keys,
                                                       Handle values, Handle slot_mapping, Handle block_tables,
                                                       Handle mask, int32_t kv_only, int32_t gated, int64_t heads,
                                                       int64_t inner, double eps, int64_t quant_max_in,
                                                       int64_t quant_max_out, int64_t quant_max_up,
                                                       int64_t quant_max_down, Handle* y) {
  *y = transformer_layer_op(x, norms, scales, in, out, up, down, cos, sin, keys, values, slot_mapping, block_tables,
                            mask, kv_only, gated, heads, inner, eps, quant_max_in, quant_max_out, quant_max_up,
                            quant_max_down);
  return 0;
}

using RunPackage = int32_t (*)(void*, Handle*, size_t, Handle*, size_t, void*, void*);

// Runs a compiled package and returns its last output, or null on failure. A package frees its input handles, so each
// call makes new handles for the `bound` tensors (the weights and the state).
EXPORT Handle shiftvoice_run(RunPackage run, void* package, const Handle* bound, const Handle* step_inputs,
                             size_t bound_count, size_t step_input_count, size_t output_count) {
  std::vector<Handle> inputs(bound_count);
  std::vector<Handle> outputs(output_count);
  for (size_t i = 0; i < bound_count; i++) {
    aoti_torch_new_tensor_handle(bound[i], &inputs[i]);
  }
  inputs.insert(inputs.end(), step_inputs, step_inputs + step_input_count);
  if (run(package, inputs.data(), inputs.size(), outputs.data(), output_count, nullptr, nullptr)) {
    return nullptr;
  }
  for (size_t i = 0; i + 1 < output_count; i++) {
    aoti_torch_delete_tensor_object(outputs[i]);
  }
  return outputs.back();
}

EXPORT void shiftvoice_set_deferring(int is_deferring) {
  WorkQueue::is_deferring = is_deferring;
}

EXPORT void shiftvoice_synchronize() {
  ThreadPool::shared().synchronize();
  Tensor::release_retained();
}

EXPORT int shiftvoice_is_queue_idle() {
  return WorkQueue::shared().is_empty();
}

EXPORT void shiftvoice_set_threads(int threads) {
  ThreadPool::shared().resize(threads);
}

EXPORT int shiftvoice_panel_width() {
  return PANEL;
}

// Returns the bits of `DotFormat` in library.py.
EXPORT int shiftvoice_dot_formats() {
  return IS_BUILT<Int16Pair> | IS_BUILT<Bf16Pair> << 1 | IS_BUILT<Int8Quad> << 2;
}

// Returns 0 for an index past the last root.
EXPORT double shiftvoice_winograd_root(int index) {
  return index < PAIRS ? ROOTS[index] : 0;
}

// Returns a nonzero value on failure.
EXPORT int shiftvoice_register() {
  ThreadPool::shared();
  TorchLibraryHandle library;
  return aoti_torch_library_init_impl("shiftvoice", "CPU", __FILE__, __LINE__, &library) ||
         aoti_torch_library_impl(library, "gemm", boxed<gemm_op>) ||
         aoti_torch_library_impl(library, "winograd_mrf", boxed<winograd_mrf_op>) ||
         aoti_torch_library_impl(library, "paged_attention", boxed<paged_attention_op>) ||
         aoti_torch_library_impl(library, "transformer_layer", boxed<transformer_layer_op>) ||
         aoti_torch_library_impl(library, "conv_stream", boxed<conv_stream_op>) ||
         aoti_torch_library_impl(library, "concat_history", boxed<concat_history_op>) ||
         aoti_torch_library_impl(library, "concat_channels", boxed<concat_channels_op>) ||
         aoti_torch_library_impl(library, "gated_conv", boxed<gated_conv_op>);
}
