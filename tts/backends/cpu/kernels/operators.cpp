// The kernels as torch operators, so that the eager step and a compiled package call the same code.

#include "attention.h"
#include "elementwise.h"
#include "gemm_dispatch.h"
#include "winograd.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// The last axis of the weights is a lane's group.
void dispatch_gemm(const GemmArgs& p, const Tensor& weights) {
  const bool is_int8 = weights.type == aoti_torch_dtype_int8(), is_bf16 = weights.type == aoti_torch_dtype_bfloat16();
  if (weights[5] == 4) {
    return gemm_as<Int8Quad>(p, weights);
  }
  if (weights[5] == 2) {
    return (is_int8 ? gemm_as<Int8Pair> : is_bf16 ? gemm_as<Bf16Pair> : gemm_as<Int16Pair>)(p, weights);
  }
  (is_int8 ? gemm_as<int8_t> : is_bf16 ? gemm_as<bf16> : gemm_as<float>)(p, weights);
}

// A convolution, [n, T, channels] -> [n, (T - reach) * stride, outputs / stride].
// With a stride of 0 a linear layer, [..., channels] -> [..., outputs].
Handle gemm_op(Handle input, Handle packed, Handle scale, Handle bias, int64_t outputs, int64_t stride,
               int64_t dilation, int64_t activation, double slope, bool residual, int64_t quant_max) {
  const Tensor x(input), weights(packed);
  const int64_t channels = x.shape.back(), sequences = stride ? x[0] : 1, length = stride ? x[1] : x.count() / channels;
  GemmArgs p{x.floats(),
             Tensor(scale).floats(),
             Tensor(bias).floats(),
             nullptr,
             sequences,
             length,
             channels,
             outputs,
             weights[0],
             weights[1],
             weights[2],
             dilation,
             Activation(activation),
             (float)slope,
             residual,
             (float)quant_max,
             !stride};
  check(length >= p.context_size() && (!residual || channels == outputs), "The input does not fit the weights.");
  std::vector<int64_t> shape = x.shape;
  shape.back() = stride ? outputs / stride : outputs;
  if (stride) {
    shape[1] = p.output_length() * stride;
  }
  Tensor y(shape);
  p.y = y.floats();
  dispatch_gemm(p, weights);
  return y.release();
}

// As `Conv.stream`. An empty `addend` stands for none.
Handle conv_stream_op(Handle input, Handle history_handle, Handle stream_rows, Handle addend_handle, Handle packed,
                      Handle scale, Handle bias, int64_t outputs, int64_t stride, int64_t dilation, int64_t activation,
                      double slope, bool residual, int64_t quant_max) {
  const Tensor x(input), history(history_handle), rows(stream_rows), addend(addend_handle), weights(packed);
  Tensor y({x[0], x[1], x[2] * stride, outputs / stride});
  const GemmArgs p{x.floats(),
                   Tensor(scale).floats(),
                   Tensor(bias).floats(),
                   y.floats(),
                   x[0] * x[1],
                   x[2] + history[1],
                   x[3],
                   outputs,
                   weights[0],
                   weights[1],
                   weights[2],
                   dilation,
                   Activation(activation),
                   (float)slope,
                   false,
                   (float)quant_max,
                   false,
                   addend.count() ? addend.floats() : nullptr,
                   history.count() ? history.floats() : nullptr,
                   rows.indices(),
                   x[1]};
  check(!residual && history[1] == p.context_size() && history[2] == p.channels && !history.is_copy() &&
            rows.count() == x[0] && (!p.addend || addend.shape == y.shape) &&
            std::all_of(p.history_rows, p.history_rows + x[0],
                        [&](uint64_t row) {
                          return row < uint64_t(history[0]);
                        }),
        "The input, its past and the weights do not fit together.");
  dispatch_gemm(p, weights);
  if (p.context_size()) {
    run_serial([p, dst = history.floats()] {
      update_history(p, dst);
    });
  }
  return y.release();
}

// Calls `work(first, count)` for stretches of about 16k values.
template <class Work>
void parallel_rows(int64_t rows, int64_t width, const Work& work) {
  const int64_t rows_per_task = ceil_div(16 << 10, width);
  parallel_for(ceil_div(rows, rows_per_task), [=](int64_t task) {
    work(task * rows_per_task, std::min(rows_per_task, rows - task * rows_per_task));
  });
}

// As `Join.forward`.
Handle concat_history_op(Handle history_handle, int64_t history_length, Handle input, int64_t zeros) {
  const Tensor history(history_handle), x(input);
  const int64_t width = x[2], data_rows = history_length + x[1], rows = data_rows + zeros,
                kept = std::min(rows, history[0]);
  check(x[0] == 1 && history[1] == width && !history.is_copy() && history_length >= 0 && history_length <= history[0] &&
            zeros >= 0,
        "The input and its past do not fit together.");
  Tensor out({1, rows, width});
  float *history_data = history.floats(), *y = out.floats();
  parallel_rows(rows, width, [=, src = x.floats()](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; row++) {
      row < data_rows
          ? std::copy_n(row < history_length ? history_data + row * width : src + (row - history_length) * width, width,
                        y + row * width)
          : std::fill_n(y + row * width, width, 0.f);
    }
  });
  run_serial([=] {
    std::copy_n(y + (rows - kept) * width, kept * width, history_data);
  });
  return out.release();
}

// As `Gate.forward`, for one sequence. Its convolution takes `read` channels to twice `inner`, and those give
// `outputs`.
Handle gated_conv_op(Handle input, Handle conv_weights, Handle conv_scale, Handle conv_bias, int64_t conv_quant_max,
                     Handle out_weights, Handle out_scale, Handle out_bias, int64_t out_quant_max, int64_t in_channels,
                     int64_t inner, int64_t outputs, int64_t output_offset) {
  const Tensor x(input), conv(conv_weights), out(out_weights);
  const int64_t width = x[2], taps = conv[2], rows = x[1] - taps + 1;
  check(x[0] == 1 && rows > 0 && in_channels <= width && output_offset + outputs <= width && inner % LANES == 0,
        "The input does not fit the gate.");
  Tensor workspace({rows, 3 * inner + outputs}), result({1, rows, width});
  float *conv_out = workspace.floats(), *gated = conv_out + rows * 2 * inner, *update = gated + rows * inner,
        *y = result.floats();
  GemmArgs first{x.floats(),
                 Tensor(conv_scale).floats(),
                 Tensor(conv_bias).floats(),
                 conv_out,
                 1,
                 x[1],
                 in_channels,
                 2 * inner,
                 conv[0],
                 conv[1],
                 taps,
                 1,
                 LEAKY_RELU,
                 1,
                 false,
                 (float)conv_quant_max,
                 false};
  first.skipped_channels = width - in_channels;
  dispatch_gemm(first, conv);
  parallel_rows(rows, 4 * inner, [=](int64_t row, int64_t count) {
    gated_tanh(conv_out + row * 2 * inner, gated + row * inner, count, inner);
  });
  dispatch_gemm({gated, Tensor(out_scale).floats(), Tensor(out_bias).floats(), update, 1, rows, inner, outputs, out[0],
                 out[1], 1, 1, LEAKY_RELU, 1, false, (float)out_quant_max},
                out);
  parallel_rows(rows, width, [=, middle = x.floats() + taps / 2 * width](int64_t first, int64_t count) {
    std::copy_n(middle + first * width, count * width, y + first * width);
    for (int64_t row = first; row < first + count; row++) {
      add_to(y + row * width + output_offset, update + row * outputs, outputs);
    }
  });
  return result.release();
}

// As `Branches.forward`. `shapes` has the taps and the dilation of each convolution.
Handle winograd_mrf_op(Handle input, Handle all_weights, Handle all_biases, Handle all_shapes, double slope,
                       int64_t emitted, bool last) {
  const Tensor x(input), weights(all_weights), biases(all_biases), shapes(all_shapes);
  const int64_t channels = x[2], count = shapes[0];
  check(weights.shape == std::vector<int64_t>{count, POINTS, channels / PANEL, channels, PANEL} && count % 2 == 0 &&
            biases.count() == count * channels && channels % std::max(PANEL, CHUNK) == 0,
        "The weights do not fit the input, or were packed for another processor.");
  std::vector<WinogradConv> convs;
  for (int64_t i = 0; i < count; i++) {
    const int64_t taps = shapes.indices()[2 * i], dilation = shapes.indices()[2 * i + 1];
    check(taps == 3 || taps == 5 || taps == 7, "Winograd's method is written for 3, 5 or 7 taps.");
    convs.push_back({weights.floats() + i * weights.count() / count, biases.floats() + i * channels, channels, taps,
                     dilation, (float)slope});
  }
  const int64_t length = x[1] - mrf_context_size(convs);
  check(x[0] == 1 && length > 0, "The input does not fit the branches.");
  Tensor y({1, length, channels});
  winograd_mrf(convs, x.floats(), y.floats(), length, emitted, last);
  return y.release();
}

// [n, T, H, D] -> [n, T, H, D]. The pages may have fewer heads, each shared by a group of the queries' heads.
Handle paged_attention_op(Handle queries, Handle key_pages, Handle value_pages, Handle table_handle,
                          Handle additive_mask, double scale) {
  const Tensor query(queries), keys(key_pages), values(value_pages), block_tables(table_handle), mask(additive_mask);
  check(keys.shape == values.shape && query[2] % keys[1] == 0 && query[3] == keys[3] && query[3] >= 8 &&
            mask.count() == query[0] * query[1] * block_tables[1] * keys[2],
        "The queries, pages and mask do not fit together.");
  Tensor out(query.shape);
  paged_attention({query.floats(), keys.floats(), values.floats(), mask.floats(), block_tables.indices(), out.floats(),
                   query[0], query[1], query[2], keys[1], query[3], keys[2], block_tables[1], (float)scale});
  return out.release();
}

// [n, T, width] through a whole layer. A `gated` one has RMS norms and a SiLU gate, and the other has layer norms and
// GELU. `all_norms` has each norm's weights and biases, and then the weights of the queries' and the keys' norms, if
// any. With `stores_only` it stops once the keys and values are in their slots, and its result means nothing.
Handle transformer_layer_op(Handle input, Handle all_norms, Handle all_scales, Handle attention_in,
                            Handle attention_out, Handle up, Handle down, Handle cosines, Handle sines,
                            Handle key_pages, Handle value_pages, Handle slot_handle, Handle table_handle,
                            Handle additive_mask, bool kv_only, bool gated, int64_t heads, int64_t inner, double eps,
                            int64_t quant_max_in, int64_t quant_max_out, int64_t quant_max_up, int64_t quant_max_down) {
  const Tensor x(input), norms(all_norms), scales(all_scales), cos(cosines), sin(sines), keys(key_pages),
      values(value_pages);
  const Tensor slot_mapping(slot_handle), block_tables(table_handle), mask(additive_mask);
  const int64_t count = slot_mapping.count(), width = x[2], kv_heads = keys[1], head_dim = keys[3],
                projected = (heads + 2 * kv_heads) * head_dim;
  const int64_t norm_size = gated ? width : 2 * width, rope_stride = cos.shape.back(),
                up_width = gated ? 2 * inner : inner;
  const bool head_norms = norms.count() == 2 * (norm_size + head_dim);
  check(x.count() == count * width && (head_norms || norms.count() == 2 * norm_size) &&
            cos.count() == count * rope_stride && 2 * rope_stride >= head_dim && sin.shape == cos.shape &&
            keys.shape == values.shape && !keys.is_copy() && !values.is_copy() && head_dim >= 8 &&
            heads % kv_heads == 0 && mask.count() == count * block_tables[1] * keys[2],
        "The layer, the angles, the pages and the mask do not fit together.");

  const int64_t widest = round_up(std::max({width, projected, up_width}), PANEL);
  Tensor workspace({2, count, widest}), result(x.shape);
  float *a = workspace.floats(), *b = a + count * widest, *y = result.floats();
  const float *norm = norms.floats(), *scale = scales.floats();
  const auto norm_into_a = [&](const float* src) {
    parallel_rows(count, width, [=](int64_t row, int64_t rows) {
      const int64_t at = row * width;
      gated ? rms_norm(src + at, a + at, norm, rows, width, width, eps)
            : layer_norm(src + at, a + at, norm, rows, width, eps);
    });
    norm += norm_size;
  };
  const auto linear = [&](Handle packed, const float* src, int64_t channels, float* dst, int64_t outputs,
                          int64_t quant_max, const float* addend = nullptr, Activation activation = LEAKY_RELU) {
    const Tensor weights(packed);
    dispatch_gemm({src, scale, nullptr, dst, 1, count, channels, outputs, weights[0], weights[1], 1, 1, activation, 1,
                   false, (float)quant_max, true, addend},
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
  linear(down, gated ? a : b, inner, y, width, quant_max_down, y, gated ? LEAKY_RELU : GELU);
  return result.release();
}

// What a package calls, with no dispatcher between. `library.py` declares these to it.
EXPORT AOTITorchError aoti_torch_cpu_gemm(Handle x, Handle weights, Handle scale, Handle bias, int64_t outputs,
                                          int64_t stride, int64_t dilation, int64_t activation, double slope,
                                          int32_t residual, int64_t quant_max, Handle* y) {
  return *y = gemm_op(x, weights, scale, bias, outputs, stride, dilation, activation, slope, residual, quant_max), 0;
}

EXPORT AOTITorchError aoti_torch_cpu_paged_attention(Handle query, Handle keys, Handle values, Handle block_tables,
                                                     Handle mask, double scale, Handle* y) {
  return *y = paged_attention_op(query, keys, values, block_tables, mask, scale), 0;
}

EXPORT AOTITorchError aoti_torch_cpu_transformer_layer(Handle x, Handle norms, Handle scales, Handle in, Handle out,
                                                       Handle up, Handle down, Handle cos, Handle sin, Handle keys,
                                                       Handle values, Handle slot_mapping, Handle block_tables,
                                                       Handle mask, int32_t kv_only, int32_t gated, int64_t heads,
                                                       int64_t inner, double eps, int64_t quant_max_in,
                                                       int64_t quant_max_out, int64_t quant_max_up,
                                                       int64_t quant_max_down, Handle* y) {
  return *y = transformer_layer_op(x, norms, scales, in, out, up, down, cos, sin, keys, values, slot_mapping,
                                   block_tables, mask, kv_only, gated, heads, inner, eps, quant_max_in, quant_max_out,
                                   quant_max_up, quant_max_down),
         0;
}

using RunPackage = int32_t (*)(void*, Handle*, size_t, Handle*, size_t, void*, void*);

// The step's result, or null. A package frees the handles that it is given, so the bound ones are made anew.
EXPORT Handle shiftvoice_run(RunPackage run, void* package, const Handle* bound, const Handle* step_inputs,
                             size_t bound_count, size_t step_input_count, size_t output_count) {
  std::vector<Handle> inputs(bound_count), outputs(output_count);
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
  ThreadPool::shared().synchronize(), Tensor::release_retained();
}
EXPORT void shiftvoice_set_threads(int threads) {
  ThreadPool::shared().resize(threads);
}
EXPORT int shiftvoice_panel_width() {
  return PANEL;
}
EXPORT int shiftvoice_dot_formats() {
  return IS_BUILT<Int16Pair> | IS_BUILT<Bf16Pair> << 1 | IS_BUILT<Int8Quad> << 2;
}
EXPORT double shiftvoice_winograd_root(int index) {
  return index < PAIRS ? ROOTS[index] : 0;
}

EXPORT int shiftvoice_register() {
  TorchLibraryHandle library;
  return aoti_torch_library_init_impl("shiftvoice", "CPU", __FILE__, __LINE__, &library) ||
         aoti_torch_library_impl(library, "gemm", boxed<gemm_op>) ||
         aoti_torch_library_impl(library, "winograd_mrf", boxed<winograd_mrf_op>) ||
         aoti_torch_library_impl(library, "paged_attention", boxed<paged_attention_op>) ||
         aoti_torch_library_impl(library, "transformer_layer", boxed<transformer_layer_op>) ||
         aoti_torch_library_impl(library, "conv_stream", boxed<conv_stream_op>) ||
         aoti_torch_library_impl(library, "concat_history", boxed<concat_history_op>) ||
         aoti_torch_library_impl(library, "gated_conv", boxed<gated_conv_op>);
}
