// The kernels as torch operators, so that the eager step and a compiled package call the same code.

#include "attention.h"
#include "layer.h"
#include "packed.h"
#include "winograd.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// The last axis of the weights is a lane's group.
void multiply_packed(const Product& p, const Tensor& weights) {
  const bool bytes = weights.type == aoti_torch_dtype_int8(), halves = weights.type == aoti_torch_dtype_bfloat16();
  if (weights[5] == 4) return multiply_as<ByteQuad>(p, weights);
  if (weights[5] == 2) return (bytes ? multiply_as<BytePair> : halves ? multiply_as<HalfPair> : multiply_as<ShortPair>)(p, weights);
  (bytes ? multiply_as<int8_t> : halves ? multiply_as<Half> : multiply_as<float>)(p, weights);
}

// A convolution, [n, T, channels] -> [n, (T - reach) * stride, outputs / stride].
// With a stride of 0 a linear layer, [..., channels] -> [..., outputs].
Handle product(Handle input, Handle packed, Handle scale, Handle bias, int64_t outputs, int64_t stride, int64_t dilation,
               int64_t activation, double slope, bool residual, int64_t steps) {
  const Tensor x(input), weights(packed);
  const int64_t channels = x.shape.back(), sequences = stride ? x[0] : 1, length = stride ? x[1] : x.count() / channels;
  Product p{x.floats(), Tensor(scale).floats(), Tensor(bias).floats(), nullptr, sequences, length, channels, outputs,
            weights[0], weights[1], weights[2], dilation, Activation(activation), (float)slope, residual, (float)steps, !stride};
  check(length >= p.reach() && (!residual || channels == outputs), "The input does not fit the weights.");
  std::vector<int64_t> shape = x.shape;
  shape.back() = stride ? outputs / stride : outputs;
  if (stride) shape[1] = p.made() * stride;
  Tensor y(shape);
  p.y = y.floats();
  multiply_packed(p, weights);
  return y.release();
}

// As `Conv.stream`. An empty `addend` stands for none.
Handle stream(Handle input, Handle pasts, Handle stream_rows, Handle addend, Handle packed, Handle scale, Handle bias, int64_t outputs,
              int64_t stride, int64_t dilation, int64_t activation, double slope, bool residual, int64_t steps) {
  const Tensor x(input), past(pasts), rows(stream_rows), added(addend), weights(packed);
  Tensor y({x[0], x[1], x[2] * stride, outputs / stride});
  const Product p{x.floats(), Tensor(scale).floats(), Tensor(bias).floats(), y.floats(), x[0] * x[1], x[2] + past[1], x[3], outputs,
                  weights[0], weights[1], weights[2], dilation, Activation(activation), (float)slope, false, (float)steps, false,
                  added.count() ? added.floats() : nullptr, past.count() ? past.floats() : nullptr, rows.indices(), x[1]};
  check(!residual && past[1] == p.reach() && past[2] == p.channels && !past.is_copy() && rows.count() == x[0] &&
            (!p.added || added.shape == y.shape) && std::all_of(p.past_rows, p.past_rows + x[0], [&](uint64_t row) { return row < uint64_t(past[0]); }),
        "The input, its past and the weights do not fit together.");
  multiply_packed(p, weights);
  if (p.reach()) in_turn([p, to = past.floats()] { keep_past(p, to); });
  return y.release();
}

// Calls `work(first, count)` for stretches of about 16k values.
template <class Work>
void by_rows(int64_t rows, int64_t width, const Work& work) {
  const int64_t most = parts_of(16 << 10, width);
  share_out(parts_of(rows, most), [=](int64_t task) { work(task * most, std::min(most, rows - task * most)); });
}

// As `Join.forward`.
Handle join(Handle pasts, int64_t held, Handle input, int64_t zeros) {
  const Tensor past(pasts), x(input);
  const int64_t width = x[2], ended = held + x[1], rows = ended + zeros, kept = std::min(rows, past[0]);
  check(x[0] == 1 && past[1] == width && !past.is_copy() && held >= 0 && held <= past[0] && zeros >= 0, "The input and its past do not fit together.");
  Tensor out({1, rows, width});
  float *before = past.floats(), *y = out.floats();
  by_rows(rows, width, [=, from = x.floats()](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; row++)
      row < ended ? std::copy_n(row < held ? before + row * width : from + (row - held) * width, width, y + row * width)
                  : std::fill_n(y + row * width, width, 0.f);
  });
  in_turn([=] { std::copy_n(y + (rows - kept) * width, kept * width, before); });
  return out.release();
}

// As `Gate.forward`, for one sequence. Its convolution takes `read` channels to twice `inner`, and those give `outputs`.
Handle wave_gate(Handle input, Handle conv_weights, Handle conv_scale, Handle conv_bias, int64_t conv_steps, Handle out_weights,
                 Handle out_scale, Handle out_bias, int64_t out_steps, int64_t read, int64_t inner, int64_t outputs, int64_t changed) {
  const Tensor x(input), conv(conv_weights), out(out_weights);
  const int64_t width = x[2], taps = conv[2], rows = x[1] - taps + 1;
  check(x[0] == 1 && rows > 0 && read <= width && changed + outputs <= width && inner % LANES == 0, "The input does not fit the gate.");
  Tensor room({rows, 3 * inner + outputs}), result({1, rows, width});
  float *both = room.floats(), *open = both + rows * 2 * inner, *change = open + rows * inner, *y = result.floats();
  Product first{x.floats(), Tensor(conv_scale).floats(), Tensor(conv_bias).floats(), both, 1, x[1], read, 2 * inner,
                conv[0], conv[1], taps, 1, LEAKY_RELU, 1, false, (float)conv_steps, false};
  first.unread = width - read;
  multiply_packed(first, conv);
  by_rows(rows, 4 * inner, [=](int64_t row, int64_t count) { gate_by_tanh(both + row * 2 * inner, open + row * inner, count, inner); });
  multiply_packed({open, Tensor(out_scale).floats(), Tensor(out_bias).floats(), change, 1, rows, inner, outputs, out[0], out[1], 1, 1,
                   LEAKY_RELU, 1, false, (float)out_steps}, out);
  by_rows(rows, width, [=, middle = x.floats() + taps / 2 * width](int64_t first, int64_t count) {
    std::copy_n(middle + first * width, count * width, y + first * width);
    for (int64_t row = first; row < first + count; row++) add_to(y + row * width + changed, change + row * outputs, outputs);
  });
  return result.release();
}

// As `Branches.forward`. `shapes` has the taps and the dilation of each convolution.
Handle branches(Handle input, Handle all_weights, Handle all_biases, Handle all_shapes, double slope, int64_t made, bool last) {
  const Tensor x(input), weights(all_weights), biases(all_biases), shapes(all_shapes);
  const int64_t channels = x[2], count = shapes[0];
  check(weights.shape == std::vector<int64_t>{count, POINTS, channels / PANEL, channels, PANEL} && count % 2 == 0 &&
            biases.count() == count * channels && channels % std::max(PANEL, CHUNK) == 0,
        "The weights do not fit the input, or were packed for another processor.");
  std::vector<WinogradConv> convs;
  for (int64_t i = 0; i < count; i++) {
    const int64_t taps = shapes.indices()[2 * i], dilation = shapes.indices()[2 * i + 1];
    check(taps == 3 || taps == 5 || taps == 7, "Winograd's method is written for 3, 5 or 7 taps.");
    convs.push_back({weights.floats() + i * weights.count() / count, biases.floats() + i * channels, channels, taps, dilation, (float)slope});
  }
  const int64_t length = x[1] - reach_of(convs);
  check(x[0] == 1 && length > 0, "The input does not fit the branches.");
  Tensor y({1, length, channels});
  sum_branches(convs, x.floats(), y.floats(), length, made, last);
  return y.release();
}

// [n, T, H, D] -> [n, T, H, D]. The pages may have fewer heads, each shared by a group of the queries' heads.
Handle attend(Handle queries, Handle key_pages, Handle value_pages, Handle block_tables, Handle additive_mask, double scale) {
  const Tensor query(queries), keys(key_pages), values(value_pages), tables(block_tables), mask(additive_mask);
  check(keys.shape == values.shape && query[2] % keys[1] == 0 && query[3] == keys[3] && query[3] >= 8 &&
            mask.count() == query[0] * query[1] * tables[1] * keys[2],
        "The queries, pages and mask do not fit together.");
  Tensor out(query.shape);
  attend_all({query.floats(), keys.floats(), values.floats(), mask.floats(), tables.indices(), out.floats(), query[0],
              query[1], query[2], keys[1], query[3], keys[2], tables[1], (float)scale});
  return out.release();
}

// [n, T, width] through a whole layer. A `gated` one has RMS norms and a SiLU gate, and the other has layer norms and GELU.
// `all_norms` has each norm's weights and biases, and then the weights of the queries' and the keys' norms, if any.
// With `stores_only` it stops once the keys and values are in their slots, and its result means nothing.
Handle layer(Handle input, Handle all_norms, Handle all_scales, Handle attention_in, Handle attention_out, Handle up, Handle down,
             Handle cosines, Handle sines, Handle key_pages, Handle value_pages, Handle places, Handle block_tables,
             Handle additive_mask, bool stores_only, bool gated, int64_t heads, int64_t inner, double eps, int64_t steps_in,
             int64_t steps_out, int64_t steps_up, int64_t steps_down) {
  const Tensor x(input), norms(all_norms), scales(all_scales), cos(cosines), sin(sines), keys(key_pages), values(value_pages);
  const Tensor slots(places), tables(block_tables), mask(additive_mask);
  const int64_t count = slots.count(), width = x[2], shared = keys[1], depth = keys[3], projected = (heads + 2 * shared) * depth;
  const int64_t norm_size = gated ? width : 2 * width, angles = cos.shape.back(), raised = gated ? 2 * inner : inner;
  const bool head_norms = norms.count() == 2 * (norm_size + depth);
  check(x.count() == count * width && (head_norms || norms.count() == 2 * norm_size) && cos.count() == count * angles && 2 * angles >= depth &&
            sin.shape == cos.shape && keys.shape == values.shape && !keys.is_copy() && !values.is_copy() && depth >= 8 &&
            heads % shared == 0 && mask.count() == count * tables[1] * keys[2],
        "The layer, the angles, the pages and the mask do not fit together.");

  const int64_t widest = rounded_up(std::max({width, projected, raised}), PANEL);
  Tensor room({2, count, widest}), result(x.shape);
  float *a = room.floats(), *b = a + count * widest, *y = result.floats();
  const float *norm = norms.floats(), *scale = scales.floats();
  const auto norm_into_a = [&](const float* from) {
    by_rows(count, width, [=](int64_t row, int64_t rows) {
      const int64_t at = row * width;
      gated ? normalize(from + at, a + at, norm, rows, width, width, eps) : standardize(from + at, a + at, norm, rows, width, eps);
    });
    norm += norm_size;
  };
  const auto linear = [&](Handle packed, const float* from, int64_t channels, float* to, int64_t outputs, int64_t steps,
                          const float* added = nullptr, Activation activation = LEAKY_RELU) {
    const Tensor weights(packed);
    multiply_packed({from, scale, nullptr, to, 1, count, channels, outputs, weights[0], weights[1], 1, 1, activation, 1, false,
                     (float)steps, true, added}, weights);
    scale += weights[0] * PANEL;
  };

  norm_into_a(x.floats());
  linear(attention_in, a, width, b, projected, steps_in);
  if (head_norms)
    in_turn([=] {
      for (int64_t head = 0; head < heads + shared; head++)
        normalize(b + head * depth, b + head * depth, norm + norm_size + (head < heads ? 0 : depth), count, depth, projected, eps);
    });
  store_rotated(b, cos.floats(), sin.floats(), angles, slots.indices(), count, heads,
                {keys.floats(), values.floats(), keys[0] - 1, shared, keys[2], depth}, a);
  if (stores_only) return result.release();
  attend_all({a, keys.floats(), values.floats(), mask.floats(), tables.indices(), b, x[0], x[1], heads, shared, depth, keys[2],
              tables[1], 1 / std::sqrt((float)depth)});
  linear(attention_out, b, heads * depth, y, width, steps_out, x.floats());

  norm_into_a(y);
  linear(up, a, width, b, raised, steps_up);
  if (gated) in_turn([=] { gate(b, a, count, inner); });
  linear(down, gated ? a : b, inner, y, width, steps_down, y, gated ? LEAKY_RELU : GELU);
  return result.release();
}

// What a package calls, with no dispatcher between. `library.py` declares these to it.
EXPORT AOTITorchError aoti_torch_cpu_product(Handle x, Handle weights, Handle scale, Handle bias, int64_t outputs, int64_t stride,
                                             int64_t dilation, int64_t activation, double slope, int32_t residual, int64_t steps, Handle* y) {
  return *y = product(x, weights, scale, bias, outputs, stride, dilation, activation, slope, residual, steps), 0;
}

EXPORT AOTITorchError aoti_torch_cpu_attend(Handle query, Handle keys, Handle values, Handle tables, Handle mask, double scale, Handle* y) {
  return *y = attend(query, keys, values, tables, mask, scale), 0;
}

EXPORT AOTITorchError aoti_torch_cpu_layer(Handle x, Handle norms, Handle scales, Handle in, Handle out, Handle up, Handle down,
                                           Handle cos, Handle sin, Handle keys, Handle values, Handle slots, Handle tables, Handle mask,
                                           int32_t stores_only, int32_t gated, int64_t heads, int64_t inner, double eps,
                                           int64_t steps_in, int64_t steps_out, int64_t steps_up, int64_t steps_down, Handle* y) {
  return *y = layer(x, norms, scales, in, out, up, down, cos, sin, keys, values, slots, tables, mask, stores_only, gated, heads, inner,
                    eps, steps_in, steps_out, steps_up, steps_down), 0;
}

using RunPackage = int32_t (*)(void*, Handle*, size_t, Handle*, size_t, void*, void*);

// The step's result, or null. A package frees the handles that it is given, so the bound ones are made anew.
EXPORT Handle shiftvoice_run(RunPackage run, void* package, const Handle* bound, const Handle* fresh, size_t bound_count,
                             size_t fresh_count, size_t output_count) {
  std::vector<Handle> inputs(bound_count), outputs(output_count);
  for (size_t i = 0; i < bound_count; i++) aoti_torch_new_tensor_handle(bound[i], &inputs[i]);
  inputs.insert(inputs.end(), fresh, fresh + fresh_count);
  if (run(package, inputs.data(), inputs.size(), outputs.data(), output_count, nullptr, nullptr)) return nullptr;
  for (size_t i = 0; i + 1 < output_count; i++) aoti_torch_delete_tensor_object(outputs[i]);
  return outputs.back();
}

EXPORT void shiftvoice_put_off(int is_taking) { Backlog::is_taking = is_taking; }
EXPORT void shiftvoice_catch_up() { Pool::shared().catch_up(), Tensor::free_kept(); }
EXPORT void shiftvoice_set_threads(int threads) { Pool::shared().resize(threads); }
EXPORT int shiftvoice_panel_width() { return PANEL; }
EXPORT int shiftvoice_native_groups() { return IS_BUILT<ShortPair> | IS_BUILT<HalfPair> << 1 | IS_BUILT<ByteQuad> << 2; }
EXPORT double shiftvoice_winograd_root(int index) { return index < PAIRS ? ROOTS[index] : 0; }

EXPORT int shiftvoice_register() {
  TorchLibraryHandle library;
  return aoti_torch_library_init_impl("shiftvoice", "CPU", __FILE__, __LINE__, &library) ||
         aoti_torch_library_impl(library, "product", boxed<product>) || aoti_torch_library_impl(library, "branches", boxed<branches>) ||
         aoti_torch_library_impl(library, "attend", boxed<attend>) || aoti_torch_library_impl(library, "layer", boxed<layer>) ||
         aoti_torch_library_impl(library, "stream", boxed<stream>) || aoti_torch_library_impl(library, "join", boxed<join>) ||
         aoti_torch_library_impl(library, "gate", boxed<wave_gate>);
}
