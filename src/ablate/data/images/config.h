#pragma once

#include <cstdint>
#include <vector>

namespace ablate {

class Fields;

enum class Resample : uint8_t { kBilinear, kBicubic };

// How a model sees an image. It is stored with the model, as a tokenizer would be.
struct ImageConfig {
  int64_t size = 0;  // 0 in a model that reads text
  int64_t channels = 0;
  double crop = 0;
  Resample resample = Resample::kBilinear;
  std::vector<double> mean = {0.5};
  std::vector<double> deviation = {0.5};
  int64_t patch = 0;
  bool class_token = true;

  // What an image's shorter side is scaled to when `crop` is set, rounded down as Transformers rounds it.
  int64_t shorter_side() const { return static_cast<int64_t>(static_cast<double>(size) / crop); }
  void describe(Fields& fields);
};

struct AugmentConfig {
  double crop = 1;
  int64_t shift = 0;
  bool flip = false;

  void describe(Fields& fields);
};

}  // namespace ablate
