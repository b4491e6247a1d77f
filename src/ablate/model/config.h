#pragma once

#include "ablate/base/fields.h"
#include "ablate/data/images/config.h"

namespace ablate {

enum class Backbone : uint8_t { kTransformer, kResNet18, kResNet50 };
enum class Stem : uint8_t { kImageNet, kSmall };
enum class ModelType : uint8_t { kAuto, kEncoder, kDecoder };
enum class Position : uint8_t { kLearned, kSinusoidal, kRotary, kAlibi, kNone };
enum class Norm : uint8_t { kLayer, kRms, kNone };
enum class NormPosition : uint8_t { kPre, kPost };
enum class Ffn : uint8_t { kGelu, kGeluTanh, kRelu, kSwiglu, kGeglu };
enum class Mixing : uint8_t { kAttention, kWindow, kAverage, kFfn };
enum class Pooling : uint8_t { kMean, kFirst, kLast };
enum class HeadBias : uint8_t { kAuto, kTrue, kFalse };
enum class Pooler : uint8_t { kNone, kTanh, kRelu };

constexpr int64_t kNoPadding = -1;

struct RotaryConfig {
  double theta = 10000;
  double scale = 1;
  int64_t original_length = 0;
  double low_frequency = 1;
  double high_frequency = 4;
};

struct ResNetConfig {
  std::vector<int64_t> depths;
  std::vector<int64_t> widths;
  Stem stem = Stem::kImageNet;
  int64_t stem_width = 64;
};

// What sits on top of the layers.
struct HeadConfig {
  Pooler pooler = Pooler::kNone;
  std::vector<int64_t> layers;
  std::optional<double> dropout;
  bool dropout_before_pooler = false;
  HeadBias bias = HeadBias::kAuto;
  bool one_logit = false;
};

// The names of a program's own blocks; see custom_block.h.
struct BlocksConfig {
  std::string attention;
  std::string ffn;
};

struct ModelConfig {
  Backbone backbone = Backbone::kTransformer;
  ImageConfig image;
  ResNetConfig resnet;

  ModelType type = ModelType::kAuto;
  int64_t layers = 2;
  int64_t width = 128;
  int64_t heads = 4;
  int64_t kv_heads = 0;
  int64_t head_size = 0;
  int64_t ffn_width = 0;

  Position position = Position::kLearned;
  int64_t max_positions = 0;
  int64_t position_offset = 0;
  RotaryConfig rotary;
  int64_t token_types = 0;
  bool embedding_norm = false;

  Norm norm = Norm::kLayer;
  NormPosition norm_position = NormPosition::kPre;
  double norm_epsilon = 1e-5;
  Ffn ffn = Ffn::kGelu;
  std::vector<Mixing> mixing = {Mixing::kAttention};
  int64_t window = 8;
  BlocksConfig blocks;
  bool residual = true;
  bool bias = true;

  double dropout = 0.1;
  std::optional<double> attention_dropout;
  std::optional<double> embedding_dropout;
  bool dropout_after_attention = true;

  bool tie_embeddings = true;
  Pooling pooling = Pooling::kMean;
  int64_t padding_id = kNoPadding;
  HeadConfig head;
  double init_std = 0.02;

  std::vector<std::string> remove;
  std::vector<std::string> freeze;

  void describe(Fields& fields);
};

inline bool is_gated(Ffn ffn) { return ffn == Ffn::kSwiglu || ffn == Ffn::kGeglu; }

}  // namespace ablate
