#pragma once

#include <functional>
#include <map>

#include "ablate/parameter_group.h"
#include "ablate/tensor.h"

// Kinds of your own, which a study then names as it does the built-in ones. See docs/extending.md.
//
// Register them from one thread, before anything else of the library is called. A function that registers throws
// std::invalid_argument when a name is taken or malformed. The functions that you give are called many times, from any
// thread, and must give the same for the same arguments. The classes here are for calling, not for deriving from.
namespace ablate {

// A number that a study may set.
struct KindKey {
  std::string name;
  double value = 0;  // its default
  std::string doc;
};

// Names are of lower-case letters, digits and '_'. In a study, the key K of the kind N is model.N.K for a mixer or an
// FFN, train.N.K for an optimizer, a schedule or a task, and N_K for an analysis.
struct KindInfo {
  std::string name;
  std::vector<KindKey> keys = {};
};

// The study's value for each of a kind's keys.
struct KeyValues {
  // Throws std::invalid_argument for a key that the kind does not have.
  double at(const std::string& key) const;

  std::string kind;
  std::map<std::string, double> values;
};

// The place in one layer where a mixer or an FFN stands. A name is of letters, digits and '_'; in layer 0's FFN, the
// linear map "up" has the parameter layers.0.ffn.up.weight. One name is one parameter, however often it is asked for.
// Tensors are float32, unless it says otherwise.
class LayerScope {
 public:
  enum class Start : uint8_t { kNormal, kZeros, kOnes };

  virtual ~LayerScope() = default;

  virtual int64_t layer() const = 0;
  // This layer's values of the study's keys. `match: parameters` changes the last.
  virtual int64_t width() const = 0;
  virtual int64_t heads() const = 0;
  virtual int64_t head_size() const = 0;
  virtual int64_t ffn_width() const = 0;

  // These follow the study's model.bias, model.norm, model.init_std and train.precision, and act on the last axis.
  virtual Tensor linear(const std::string& name, const Tensor& x, int64_t outputs) const = 0;
  virtual Tensor norm(const std::string& name, const Tensor& x) const = 0;
  virtual Tensor parameter(const std::string& name, const Shape& shape, Start start) const = 0;
  // Of [tokens, features], and only in training.
  virtual Tensor dropout(const std::string& name, const Tensor& x, double rate) const = 0;

  // Lets others read and edit `x` under this name. Go on with what it gives.
  virtual Tensor hook(const std::string& name, const Tensor& x) const = 0;
  // Training adds the mean of `each_token`, [tokens], over a step's tokens, padding apart.
  virtual void add_loss(const std::string& name, const Tensor& each_token) const = 0;

  // The rest is for mixers. Tokens are laid out as [rows, length], and a row holds several examples and padding.
  // kBool [rows, 1, length, length]: whether a token may see another. It may not see another example's token, or in a
  // decoder a later one. It always sees itself.
  virtual Tensor attention_mask() const = 0;
  // kI32 [tokens]: each token's place in its example.
  virtual Tensor positions() const = 0;
  // Queries or keys, [tokens, heads, size], turned if model.position is rotary.
  virtual Tensor rotate(const Tensor& x) const = 0;
  // To add to the scores, [rows, heads, length, length]; 0 unless model.position is alibi.
  virtual Tensor position_bias() const = 0;
};

// From [tokens, width] to the same shape. The layer puts its norm, dropout and residual sum around it.
using LayerFunction = std::function<Tensor(const LayerScope& at, const Tensor& x, const KeyValues& keys)>;

void register_mixer(const KindInfo& kind, LayerFunction mixer);  // model.mixing
// It must treat each token by itself.
void register_ffn(const KindInfo& kind, LayerFunction ffn);  // model.ffn

// One weight tensor in one step of training. Its tensors are float32.
class WeightStep {
 public:
  virtual ~WeightStep() = default;

  virtual const std::string& name() const = 0;  // layers.0.attention.query.weight
  virtual ParameterGroup group() const = 0;
  virtual Tensor weight() const = 0;
  virtual Tensor grad() const = 0;  // after clipping
  virtual Tensor step() const = 0;  // a scalar, which is 1 in the first step
  // x + weight × train.weight_decay; for a bias or a norm, x.
  virtual Tensor with_weight_decay(const Tensor& x) const = 0;

  // What is kept between steps, and in checkpoints. It starts at 0. Set what you read.
  virtual Tensor state(const std::string& key, const Shape& shape) = 0;
  Tensor state(const std::string& key) { return state(key, weight().shape()); }
  virtual void set_state(const std::string& key, const Tensor& value) = 0;
};

// The step subtracts what this gives, times the learning rate, from the weight.
using DirectionFunction = std::function<Tensor(WeightStep& step, const KeyValues& keys)>;

void register_optimizer(const KindInfo& kind, DirectionFunction direction);  // train.optimizer

struct ScheduleTime {
  int64_t step = 0;  // steps already taken, those of the warm-up included
  int64_t warmup_steps = 0;
  int64_t total_steps = 0;
};

// The rate after the warm-up, as a share of train.lr.
using ScheduleFunction = std::function<double(const ScheduleTime& time, const KeyValues& keys)>;

void register_schedule(const KindInfo& kind, ScheduleFunction factor);  // train.schedule

struct TaskMetric {
  std::string name;
  bool higher_is_better = true;
  // Of a whole split. `logits` is [items, outputs], and `targets` is as for the loss.
  std::function<double(const std::vector<double>& logits, const std::vector<double>& targets)> score;
};

// An item is an example, or where tokens are labelled, a token.
struct TaskDefinition {
  // The task whose columns, head, metrics and predictions it has: classify, multilabel, regress, tag or causal_lm.
  std::string like;
  // What training lowers: [items], from logits, [items, outputs]. The targets are classes, kI32 [items], or for
  // multilabel and regress float32 in the logits' shape. The metric `loss` stays that of `like`.
  std::function<Tensor(const Tensor& logits, const Tensor& targets, const KeyValues& keys)> loss;
  std::vector<TaskMetric> metrics = {};  // further ones; not for causal_lm
};

void register_task(const KindInfo& kind, TaskDefinition task);  // task

// A model_type of Transformers that computes what a known one does, under other names or settings.
struct FamilyDefinition {
  std::string model_type;
  std::string like;          // one of `ablate models`
  std::string class_prefix;  // Camembert, for CamembertForMaskedLM
  // Our keys that it sets otherwise, as in {"model.norm_position", "pre"}.
  std::map<std::string, std::string> settings = {};
  // Where it differs, each name in the config.json of `like`, with its own.
  std::map<std::string, std::string> config_keys = {};
  // The same for the parts, between dots, of its tensors' names, as in {"q_proj", "wq"}.
  std::map<std::string, std::string> modules = {};
};

void register_family(const FamilyDefinition& family);

// Is shown each hook of the intact model. Gives a number for each token, [tokens], or an empty tensor to pass it by.
using MeasureFunction = std::function<Tensor(const std::string& hook, const Tensor& value, const KeyValues& keys)>;

// Its table has a row for each hook that it measures: the mean over the examples of their tokens' mean.
void register_analysis(const KindInfo& kind, MeasureFunction measure);  // `analysis` under `knockouts`

}  // namespace ablate
