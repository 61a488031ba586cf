// The kernels as torch operators, so that the eager step and a compiled package call the same code.

#include <ATen/ops/empty.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include "attention.h"
#include "product.h"
#include "winograd.h"

using at::Tensor;

// [n, T, channels] -> [n, T - reach, outputs]
Tensor product(const Tensor& input, const Tensor& weights, const Tensor& scale, const Tensor& bias, int64_t outputs,
               int64_t dilation, double slope, bool residual, int64_t steps) {
  TORCH_CHECK(weights.dim() == (steps ? 6 : 5) && weights.is_contiguous() && weights.size(4) == PANEL,
              "The weights were packed for another processor.");
  const Tensor x = input.contiguous();
  Product p{x.const_data_ptr<float>(), scale.const_data_ptr<float>(), bias.const_data_ptr<float>(), nullptr,
            x.size(0), x.size(1), x.size(2), outputs, weights.size(0), weights.size(1), weights.size(2), dilation,
            (float)slope, residual, (float)steps};
  const int64_t line = steps ? 2 * CHUNK : CHUNK;
  TORCH_CHECK(p.chunks == (p.channels + line - 1) / line && p.panels == (outputs + PANEL - 1) / PANEL &&
                  (!residual || p.channels == outputs),
              "The input does not fit the weights.");
  Tensor y = at::empty({p.sequences, p.length - p.reach(), outputs}, x.options());
  p.y = y.data_ptr<float>();
  const void* data = weights.const_data_ptr();
  const bool bytes = weights.scalar_type() == at::kChar;
  if (steps)
    bytes ? multiply_all(p, (const Pair<int8_t>*)data) : multiply_all(p, (const Pair<int16_t>*)data);
  else if (bytes)
    multiply_all(p, (const int8_t*)data);
  else if (weights.scalar_type() == at::kBFloat16)
    multiply_all(p, (const uint16_t*)data);
  else
    multiply_all(p, weights.const_data_ptr<float>());
  return y;
}

// As `Branches.forward`. Each thread takes a stretch of time through every layer, so it stays in that core's cache.
Tensor branches(const Tensor& input, at::TensorList weights, at::TensorList biases, at::IntArrayRef taps,
                at::IntArrayRef dilations, double slope, int64_t made, bool last) {
  constexpr int64_t STRETCH = 48 << 10;  // values
  const Tensor x = input.contiguous();
  const int64_t channels = x.size(2);
  std::vector<WinogradConv> convs;
  int64_t reach = 0;
  for (size_t i = 0; i < weights.size(); i++) {
    TORCH_CHECK(weights[i].sizes().equals({POINTS, channels / PANEL, channels, PANEL}) && weights[i].is_contiguous() &&
                    channels % std::max(PANEL, CHUNK) == 0 && (taps.at(i) == 3 || taps[i] == 5 || taps[i] == 7),
                "The weights do not fit the input, or were packed for another processor.");
    convs.push_back({weights[i].const_data_ptr<float>(), biases.at(i).const_data_ptr<float>(), channels, taps[i],
                     dilations.at(i), (float)slope});
    if (i % 2) reach = std::max(reach, convs[i - 1].reach() + convs[i].reach());
  }
  const int64_t length = x.size(1) - reach, threads = thread_count();
  TORCH_CHECK(x.size(0) == 1 && length > 0 && convs.size() % 2 == 0, "The input does not fit the branches.");
  Tensor y = at::empty({1, length, channels}, x.options());
  const int64_t parts = std::min(length, (length * channels / (STRETCH * threads) + 1) * threads);
  share_out(parts, [&](int64_t part) {
    thread_local std::vector<Floats> buffer;
    buffer.resize(std::max<size_t>(buffer.size(), (length / parts + 1 + reach) * channels / LANES));
    float* between = (float*)buffer.data();
    const int64_t start = part * length / parts, rows = (part + 1) * length / parts - start;
    for (size_t i = 0; i < convs.size(); i += 2) {
      const int64_t inner = convs[i].reach(), outer = convs[i + 1].reach(), kept = rows + outer;
      convs[i].run(x.const_data_ptr<float>() + (start + (reach - inner - outer) / 2) * channels, kept, between, false);
      const int64_t before = std::clamp<int64_t>(outer / 2 - made - start, 0, kept);
      const int64_t after = last ? std::clamp<int64_t>(start + rows + outer / 2 - length, 0, kept) : 0;
      std::fill_n(between, before * channels, 0.f);
      std::fill_n(between + (kept - after) * channels, after * channels, 0.f);
      convs[i + 1].run(between, rows, y.data_ptr<float>() + start * channels, i > 0);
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
  m.def("winograd_roots() -> float[]", []() { return std::vector<double>(ROOTS.begin(), ROOTS.end()); });
  m.def("branches(Tensor x, Tensor[] weights, Tensor[] biases, int[] taps, int[] dilations, float slope, int made, bool last) -> Tensor");
  m.def("attend(Tensor query, Tensor keys, Tensor values, Tensor tables, Tensor mask, float scale) -> Tensor");
}

TORCH_LIBRARY_IMPL(shiftvoice, CPU, m) {
  m.impl("product", product);
  m.impl("branches", branches);
  m.impl("attend", attend);
}
