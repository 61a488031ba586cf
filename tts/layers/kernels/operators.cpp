// The kernels as torch operators, so that the eager step and a compiled package call the same code.

#include <ATen/ops/empty.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include "attention.h"
#include "product.h"

using at::Tensor;

namespace {

// A packed layer, ready to be given its rows.
struct Layer {
  Tensor weights;
  Product shape;

  Layer(const Tensor& packed, const Tensor& scale, const Tensor& bias, int64_t channels, int64_t outputs, int64_t dilation,
        double slope, bool residual, int64_t steps) : weights(packed) {
    TORCH_CHECK(packed.dim() == (steps ? 6 : 5) && packed.is_contiguous() && packed.size(4) == PANEL,
                "The weights were packed for another processor.");
    shape = {nullptr, scale.const_data_ptr<float>(), bias.const_data_ptr<float>(), nullptr, 0, 0, channels, outputs,
             packed.size(0), packed.size(1), packed.size(2), dilation, (float)slope, residual, (float)steps};
    const int64_t line = steps ? 2 * CHUNK : CHUNK;
    TORCH_CHECK(shape.chunks == (channels + line - 1) / line && shape.panels == (outputs + PANEL - 1) / PANEL &&
                    (!residual || channels == outputs),
                "The input does not fit the weights.");
  }

  void run(const float* x, int64_t sequences, int64_t length, float* y) const {
    Product p = shape;
    p.x = x, p.sequences = sequences, p.length = length, p.y = y;
    const void* data = weights.const_data_ptr();
    const bool bytes = weights.scalar_type() == at::kChar;
    if (p.steps) return bytes ? multiply_all(p, (const Pair<int8_t>*)data) : multiply_all(p, (const Pair<int16_t>*)data);
    if (bytes) return multiply_all(p, (const int8_t*)data);
    if (weights.scalar_type() == at::kBFloat16) return multiply_all(p, (const uint16_t*)data);
    multiply_all(p, weights.const_data_ptr<float>());
  }
};

}  // namespace

// [n, T, channels] -> [n, T - reach, outputs]
Tensor product(const Tensor& input, const Tensor& weights, const Tensor& scale, const Tensor& bias, int64_t outputs,
               int64_t dilation, double slope, bool residual, int64_t steps) {
  const Tensor x = input.contiguous();
  const Layer layer(weights, scale, bias, x.size(2), outputs, dilation, slope, residual, steps);
  Tensor y = at::empty({x.size(0), x.size(1) - layer.shape.reach(), outputs}, x.options());
  layer.run(x.const_data_ptr<float>(), x.size(0), x.size(1), y.data_ptr<float>());
  return y;
}

// As `Branches.forward`. Each thread takes a stretch of time through every layer, so it stays in that core's cache.
Tensor branches(const Tensor& input, at::TensorList tensors, at::IntArrayRef dilations, at::IntArrayRef steps, double slope,
                int64_t made, bool last) {
  constexpr int64_t STRETCH = 48 << 10;  // values
  const Tensor x = input.contiguous();
  const int64_t channels = x.size(2);
  std::vector<Layer> layers;
  int64_t reach = 0;
  for (size_t i = 0; i < dilations.size(); i++) {
    layers.emplace_back(tensors.at(3 * i), tensors.at(3 * i + 1), tensors.at(3 * i + 2), channels, channels, dilations[i],
                        slope, true, steps.at(i));
    if (i % 2) reach = std::max(reach, layers[i - 1].shape.reach() + layers[i].shape.reach());
  }
  const int64_t length = x.size(1) - reach, threads = at::get_num_threads();
  TORCH_CHECK(x.size(0) == 1 && length > 0 && layers.size() % 2 == 0, "The input does not fit the branches.");
  Tensor y = at::empty({1, length, channels}, x.options());
  const int64_t parts = std::min(length, (length * channels / (STRETCH * threads) + 1) * threads);
  at::parallel_for(0, parts, 1, [&](int64_t part, int64_t end) {
    thread_local std::vector<float> buffer;
    buffer.resize(std::max<size_t>(buffer.size(), (2 * (length / parts + 1) + reach) * channels));
    for (; part < end; part++) {
      const int64_t start = part * length / parts, rows = (part + 1) * length / parts - start;
      float *sum = y.data_ptr<float>() + start * channels, *term = buffer.data(), *between = term + rows * channels;
      for (size_t i = 0; i < layers.size(); i += 2) {
        const int64_t inner = layers[i].shape.reach(), outer = layers[i + 1].shape.reach(), kept = rows + outer;
        layers[i].run(x.const_data_ptr<float>() + (start + (reach - inner - outer) / 2) * channels, 1, kept + inner, between);
        const int64_t before = std::clamp<int64_t>(outer / 2 - made - start, 0, kept);
        const int64_t after = last ? std::clamp<int64_t>(start + rows + outer / 2 - length, 0, kept) : 0;
        std::fill_n(between, before * channels, 0.f);
        std::fill_n(between + (kept - after) * channels, after * channels, 0.f);
        layers[i + 1].run(between, 1, kept, i ? term : sum);
        if (i == 0) continue;
#pragma omp simd
        for (int64_t at = 0; at < rows * channels; at++) sum[at] += term[at];
      }
    }
  });
  return y;
}

// [n, T, H, D] -> [n, T, H, D]
Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& block_tables,
              const Tensor& additive_mask, double scale) {
  const Tensor query = queries.contiguous(), tables = block_tables.contiguous(), mask = additive_mask.contiguous();
  TORCH_CHECK(keys.is_contiguous() && values.is_contiguous() && keys.size(1) == query.size(2) && query.size(3) >= 8 &&
                  mask.numel() == query.size(0) * query.size(1) * tables.size(1) * keys.size(2),
              "The queries, pages and mask do not fit together.");
  Tensor out = at::empty(query.sizes(), query.options());
  attend_all({query.const_data_ptr<float>(), keys.const_data_ptr<float>(), values.const_data_ptr<float>(),
              mask.const_data_ptr<float>(), tables.const_data_ptr<int64_t>(), out.data_ptr<float>(), query.size(0),
              query.size(1), query.size(2), query.size(3), keys.size(2), tables.size(1), (float)scale});
  return out;
}

// A compiled step with its weights and state. Torch's own binding holds the GIL while a step runs, which would
// stall every reader and the server for that long.
struct Package : torch::CustomClassHolder {
  torch::inductor::AOTIModelPackageLoader loader;
  std::vector<Tensor> tensors;

  Package(const std::string& path, std::vector<Tensor> bound) : loader(path, "model", true), tensors(std::move(bound)) {}

  Tensor run(std::vector<Tensor> inputs) {
    inputs.insert(inputs.begin(), tensors.begin(), tensors.end());
    return loader.boxed_run(std::move(inputs)).back();
  }
};

TORCH_LIBRARY(shiftvoice, m) {
  m.class_<Package>("Package").def(torch::init<std::string, std::vector<Tensor>>()).def("run", &Package::run);
  m.def("panel_width() -> int", []() -> int64_t { return PANEL; });
  m.def("product(Tensor x, Tensor weights, Tensor scale, Tensor bias, int outputs, int dilation, float slope, bool residual, int steps) -> Tensor");
  m.def("branches(Tensor x, Tensor[] tensors, int[] dilations, int[] steps, float slope, int made, bool last) -> Tensor");
  m.def("attend(Tensor query, Tensor keys, Tensor values, Tensor tables, Tensor mask, float scale) -> Tensor");
}

TORCH_LIBRARY_IMPL(shiftvoice, CPU, m) {
  m.impl("product", product);
  m.impl("branches", branches);
  m.impl("attend", attend);
}
