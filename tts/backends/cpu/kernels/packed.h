// The product with a tensor of packed weights. Its forms are most of the code, so they compile in files of their own, side by side.
#pragma once

#include "product.h"
#include "tensor.h"

#if defined(EVERY_FORM)
template <class Weight>
constexpr bool IS_BUILT = true;
#else
template <class Weight>
constexpr bool IS_BUILT = IS_NATIVE<Weight>;
#endif

template <class Weight>
void multiply_as(const Product& p, const Tensor& weights) {
  constexpr int64_t LINE = CHUNK * IN_LANE<Weight>;
  check(IS_BUILT<Weight> && weights[4] == (p.outputs == 1 ? 1 : PANEL), "The weights were packed for another processor.");
  check(p.chunks == parts_of(p.channels, LINE) && p.panels == parts_of(p.outputs, PANEL), "The input does not fit the weights.");
  if constexpr (IS_BUILT<Weight>) multiply_all(p, (const Weight*)weights.data());
}

extern template void multiply_as<float>(const Product&, const Tensor&);
extern template void multiply_as<Half>(const Product&, const Tensor&);
extern template void multiply_as<int8_t>(const Product&, const Tensor&);
extern template void multiply_as<BytePair>(const Product&, const Tensor&);
extern template void multiply_as<ShortPair>(const Product&, const Tensor&);
extern template void multiply_as<HalfPair>(const Product&, const Tensor&);
extern template void multiply_as<ByteQuad>(const Product&, const Tensor&);
