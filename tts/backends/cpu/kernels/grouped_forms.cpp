// The forms with a group of weights in a lane.

#include "packed.h"

template void multiply_as<BytePair>(const Product&, const Tensor&);
template void multiply_as<ShortPair>(const Product&, const Tensor&);
template void multiply_as<HalfPair>(const Product&, const Tensor&);
template void multiply_as<ByteQuad>(const Product&, const Tensor&);
