// Compares each kernel with plain loops. It does not use torch, so it can be cross-compiled and run under an emulator.

#include <cmath>
#include <cstdio>
#include <random>

#include "attention.h"
#include "winograd.h"

using Values = std::vector<float>;

std::mt19937 generator(0);
bool all_passed = true;

Values random_values(size_t count) {
  Values values(count);
  for (float& value : values) {
    value = std::normal_distribution<float>()(generator);
  }
  return values;
}

void compare(const char* name, const Values& got, const Values& expected, float tolerance) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); i++) {
    error += std::pow(got[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  const bool passed = std::sqrt(error / size) < tolerance;
  std::printf("%s: %s\n", name, passed ? "passed" : "FAILED");
  all_passed &= passed;
}

double activate(double x, Activation activation) {
  if (activation == GELU) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  }
  return x > 0 ? x : activation == ELU ? std::expm1(x) : 0.1 * x;
}

// The reference for a residual convolution. `weights` is [out][tap][in], with as many outputs as inputs.
Values convolve(const Values& x, const Values& weights, const Values& bias, int taps, int dilation,
                Activation activation) {
  const int channels = bias.size();
  const int context_size = (taps - 1) * dilation;
  const int rows = x.size() / channels - context_size;
  Values y;
  for (int row = 0; row < rows; row++) {
    for (int out = 0; out < channels; out++) {
      double sum = bias[out] + x[(row + context_size / 2) * channels + out];
      for (int tap = 0; tap < taps; tap++) {
        for (int in = 0; in < channels; in++) {
          sum += weights[(out * taps + tap) * channels + in] *
                 activate(x[(row + tap * dilation) * channels + in], activation);
        }
      }
      y.push_back(sum);
    }
  }
  return y;
}

template <class Weight, class Value = Weight>
void check_gemm(const char* name, float tolerance) {
  constexpr int GROUP = WEIGHTS_PER_LANE<Weight>;
  constexpr int CHANNELS = 141;
  constexpr int TAPS = 3;
  constexpr int DILATION = 2;
  constexpr int LINE = GROUP * CHUNK;
  constexpr int PANELS = (CHANNELS + PANEL - 1) / PANEL;
  constexpr int CHUNKS = (CHANNELS + LINE - 1) / LINE;
  Values weights = random_values(CHANNELS * TAPS * CHANNELS);
  Values bias = random_values(CHANNELS);
  std::vector<Value> packed(PANELS * CHUNKS * TAPS * LINE * PANEL);
  for (int out = 0, at = 0; out < CHANNELS; out++) {
    for (int tap = 0; tap < TAPS; tap++) {
      for (int in = 0; in < CHANNELS; in++, at++) {
        const float quantized = std::round(20 * weights[at]);
        const int lane = IS_ONE_OF<Weight, bf16> ? out % LANES * 2 + out % PANEL / LANES : out % PANEL;
        const int line = ((out / PANEL * CHUNKS + in / LINE) * TAPS + tap) * CHUNK + in % CHUNK;
        packed[(line * PANEL + lane) * GROUP + in % LINE / CHUNK] =
            Value(IS_ONE_OF<Value, bf16> ? load<uint32_t>(&quantized) >> 16 : (int64_t)quantized);
        weights[at] = quantized / 64;
      }
    }
  }
  Values scale(PANELS * PANEL, 1.f / 64);
  Values padded = bias;
  padded.resize(PANELS * PANEL);
  for (const auto& [rows, activation] : {std::pair{1, LEAKY_RELU}, {2, LEAKY_RELU}, {5, ELU}, {61, GELU}}) {
    const Values x = random_values((rows + 4) * CHANNELS);
    Values y(rows * CHANNELS);
    gemm({x.data(), scale.data(), padded.data(), y.data(), 1, rows + 4, CHANNELS, CHANNELS, PANELS, CHUNKS, TAPS,
          DILATION, activation, 0.1f, 32000, false, /*addend=*/&x[2 * CHANNELS]},
         (const Weight*)packed.data());
    compare(name, y, convolve(x, weights, bias, TAPS, DILATION, activation), tolerance);
  }
}

void check_attention(int queries, int head_dim) {
  constexpr int HEADS = 4;
  constexpr int KV_HEADS = 2;
  constexpr int PAGE = 5;
  constexpr int BLOCKS = 3;
  constexpr int COLUMNS = PAGE * BLOCKS;
  const int64_t block_tables[BLOCKS] = {2, 0, 1};
  const Values query = random_values(queries * HEADS * head_dim);
  const Values keys = random_values(COLUMNS * KV_HEADS * head_dim);
  const Values values = random_values(keys.size());
  Values mask(queries * COLUMNS);
  Values got(query.size());
  Values expected(query.size());
  for (size_t i = 0; i < mask.size(); i++) {
    mask[i] = i % 4 == 1 ? -3e38f : 0;
  }
  for (int at = 0; at < queries * HEADS; at++) {
    double total = 0;
    for (int column = 0; column < COLUMNS; column++) {
      const int src = ((block_tables[column / PAGE] * KV_HEADS + at % HEADS / 2) * PAGE + column % PAGE) * head_dim;
      double score = mask[at / HEADS * COLUMNS + column];
      for (int d = 0; d < head_dim; d++) {
        score += 0.1 * query[at * head_dim + d] * keys[src + d];
      }
      for (int d = 0; d < head_dim; d++) {
        expected[at * head_dim + d] += std::exp(score) * values[src + d];
      }
      total += std::exp(score);
    }
    for (int d = 0; d < head_dim; d++) {
      expected[at * head_dim + d] /= total;
    }
  }
  paged_attention({query.data(), keys.data(), values.data(), mask.data(), block_tables, got.data(), 1, queries, HEADS,
                   KV_HEADS, head_dim, PAGE, BLOCKS, 0.1f});
  compare("attention", got, expected, 1e-5);
}

void check_rope() {
  constexpr int HEAD_DIM = 20;
  constexpr int HALF = HEAD_DIM / 2;
  const Values x = random_values(3 * HEAD_DIM);
  const Values cos = random_values(HALF);
  const Values sin = random_values(HALF);
  Values got(3 * HEAD_DIM);
  Values expected = x;
  for (int at : {0, HEAD_DIM}) {
    for (int d = 0; d < HALF; d++) {
      expected[at + d] = x[at + d] * cos[d] - x[at + HALF + d] * sin[d];
      expected[at + HALF + d] = x[at + HALF + d] * cos[d] + x[at + d] * sin[d];
    }
  }
  const int64_t slot = 0;
  rope_and_store(x.data(), cos.data(), sin.data(), HALF, &slot, 1, 1,
                 {&got[HEAD_DIM], &got[2 * HEAD_DIM], 1, 1, 1, HEAD_DIM}, got.data());
  compare("rotation", got, expected, 1e-6);
}

void check_winograd(int taps) {
  constexpr int CHANNELS = 32;
  constexpr int ROWS = 90;
  constexpr int DILATION = 2;
  const Values weights = random_values(CHANNELS * taps * CHANNELS);
  const Values bias = random_values(CHANNELS);
  std::vector<double> points{0};
  for (double root : ROOTS) {
    points.insert(points.end(), {root, -root});
  }
  Values packed(POINTS * CHANNELS * CHANNELS);
  for (int point = 0; point < POINTS; point++) {
    for (int out = 0; out < CHANNELS; out++) {
      for (int in = 0; in < CHANNELS; in++) {
        const auto weight = [&](int tap) {
          return weights[(out * taps + tap) * CHANNELS + in];
        };
        double value = point == POINTS - 1 ? weight(taps - 1) : 0;
        for (int tap = 0; tap < taps && point < POINTS - 1; tap++) {
          value += weight(tap) * std::pow(points[point], tap);
        }
        for (int other = 0; other < POINTS - 1 && point < POINTS - 1; other++) {
          value /= other == point ? 1 : points[point] - points[other];
        }
        packed[((point * CHANNELS / PANEL + out / PANEL) * CHANNELS + in) * PANEL + out % PANEL] = value;
      }
    }
  }
  const Mrf mrf{{std::vector(2, WinogradConv{packed.data(), bias.data(), CHANNELS, taps, DILATION, 0.1f})}, 1};
  const Values x = random_values((ROWS + mrf.context_size()) * CHANNELS);
  Values y(ROWS * CHANNELS);
  mrf.run(x.data(), y.data(), ROWS, 100, false);
  compare("Winograd", y,
          convolve(convolve(x, weights, bias, taps, DILATION, LEAKY_RELU), weights, bias, taps, DILATION, LEAKY_RELU),
          1e-5);
}

int main() {
  ThreadPool::shared().resize(3);
  check_gemm<float>("float32", 1e-5);
  check_gemm<bf16>("bfloat16", 1e-5);
  check_gemm<int8_t>("int8", 1e-5);
  check_gemm<Int8Pair, int8_t>("int8 pairs", 1e-3);
  check_gemm<Int16Pair, int16_t>("int16 pairs", 1e-3);
  check_gemm<Bf16Pair, bf16>("bfloat16 pairs", 3e-3);
  check_gemm<Int8Quad, int8_t>("int8 quads", 1e-2);
  check_attention(1, 20);
  check_attention(1, 64);
  check_attention(1, 128);
  check_attention(16, 64);
  check_attention(19, 20);
  check_rope();
  for (int taps : {3, 5, 7}) {
    check_winograd(taps);
  }
  return !all_passed;
}
