// The kernels as torch operators, so that the eager step and a compiled package call the same code.

#include <ATen/ops/empty.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include "attention.h"
#include "product.h"

using at::Tensor;

// [n, T, channels] -> [n, T - reach, outputs]
Tensor product(const Tensor& input, const Tensor& weights, const Tensor& scale, const Tensor& bias, int64_t outputs,
               int64_t dilation, double slope, bool residual, int64_t steps) {
  const Tensor x = input.contiguous();
  TORCH_CHECK(x.dim() == 3 && weights.dim() == (steps ? 6 : 5) && weights.is_contiguous() && weights.size(4) == PANEL,
              "The weights were packed for another processor.");
  Product p{x.const_data_ptr<float>(), scale.const_data_ptr<float>(), bias.const_data_ptr<float>(), nullptr,
            x.size(0), x.size(1), x.size(2), outputs, weights.size(0), weights.size(1), weights.size(2), dilation,
            (float)slope, residual, (float)steps};
  const int64_t line = steps ? 2 * CHUNK : CHUNK;
  TORCH_CHECK(p.chunks == (p.channels + line - 1) / line && p.panels == (outputs + PANEL - 1) / PANEL &&
                  p.length >= p.reach() && (!residual || p.channels == outputs),
              "The input does not fit the weights.");
  Tensor y = at::empty({p.sequences, p.length - p.reach(), outputs}, x.options());
  p.y = y.data_ptr<float>();
  if (steps && weights.scalar_type() == at::kChar)
    multiply_all(p, (const Pair<int8_t>*)weights.const_data_ptr());
  else if (steps)
    multiply_all(p, (const Pair<int16_t>*)weights.const_data_ptr<int16_t>());
  else if (weights.scalar_type() == at::kChar)
    multiply_all(p, weights.const_data_ptr<int8_t>());
  else if (weights.scalar_type() == at::kBFloat16)
    multiply_all(p, (const uint16_t*)weights.const_data_ptr());
  else
    multiply_all(p, weights.const_data_ptr<float>());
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
  m.def("attend(Tensor query, Tensor keys, Tensor values, Tensor tables, Tensor mask, float scale) -> Tensor");
}

TORCH_LIBRARY_IMPL(shiftvoice, CPU, m) {
  m.impl("product", product);
  m.impl("attend", attend);
}
