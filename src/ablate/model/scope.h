#pragma once

#include <map>

#include "ablate/graph/output_layer.h"
#include "ablate/kernels/forms.h"
#include "ablate/model/batch.h"
#include "ablate/model/parameters.h"
#include "ablate/runtime/hardware.h"

namespace ablate {

// Where a hook sees the model's values. Each is [tokens, features], unless it says otherwise.
enum class HookPoint : uint8_t {
  kPositionEmbedding,
  kAttentionWeights,  // [rows, heads, queries, keys]; in the plain form, which a hook that changes them brings back
  kHeads,             // the heads' outputs side by side, before the output projection
  kAttention,         // the block's output, before the residual sum
  kNeurons,           // after the activation
  kFfn,
};

// Gives the value to go on with. `layer` is -1 outside the layers.
using Hook = std::function<Tensor(HookPoint point, int64_t layer, const Tensor& value)>;

struct ForwardOptions {
  DType compute = DType::kF32;  // of the products; weights, the residual stream and statistics stay float32
  bool dropout = false;         // a training pass, in which a batch norm also measures its batch
  bool recompute = false;
  bool fused_attention = false;  // cuDNN's, where a layer allows it
  // The same sums, arranged for a GPU, where each kernel is a launch and a trip through memory.
  bool few_kernels = false;
  int64_t weight_shards = 1;
  Forms forms;
  Hook hook;
};

// For a program that this many devices share.
inline Forms forms_for(Platform platform, int64_t devices = 1) {
  return Forms::tuned(platform == Platform::kCpu, devices);
}

// One pass over a batch, and the parameters that it has asked for.
struct ForwardContext {
  const Architecture& model;
  Batch batch;
  ForwardOptions options;
  std::map<std::string, std::pair<Parameter, Tensor>> parameters;
  std::vector<std::pair<Tensor, Tensor>> statistics;  // each input, with its value after this pass
  OutputLayer output;                                 // what gave the logits
};

// A place in the model: it names the parameters, the dropout draws and the ops made there.
class Scope {
 public:
  explicit Scope(ForwardContext& pass) : context_(&pass), dropout_keys_(pass.batch.dropout_keys) {}

  Scope operator/(const std::string& name) const;
  Scope layer(int64_t number) const;
  // For values that have a row for each of these tokens only.
  Scope narrowed(const Tensor& tokens) const;

  const Architecture& model() const { return context_->model; }
  const ModelConfig& config() const { return context_->model.config; }
  const Batch& batch() const { return context_->batch; }
  const ForwardOptions& options() const { return context_->options; }
  OpLabel label() const { return OpLabel(path_); }

  // The float32 input of that name, created on first use.
  Tensor parameter(const std::string& name, std::vector<Units> axes, Init init) const;
  // In the compute type, and whole on each device.
  Tensor for_product(const Tensor& weight) const;
  Tensor hook(HookPoint point, const Tensor& value) const;
  void track(const Tensor& statistic, const Tensor& next) const { context_->statistics.emplace_back(statistic, next); }
  void note_output(const OutputLayer& layer) const { context_->output = layer; }

  bool drops(double rate) const { return options().dropout && rate > 0; }
  // A u32 for each token, particular to this place.
  Tensor dropout_keys() const;
  Tensor dropout(const Tensor& x, double rate) const;

 private:
  ForwardContext* context_;
  std::string path_;
  int64_t layer_ = -1;
  Tensor dropout_keys_;
};

// x·Wᵀ + b in the compute type. With no inputs, as when every head is gone, only the bias is left.
Tensor linear(const Scope& at, const Tensor& x, const Units& outputs, const Units& inputs);
Tensor linear(const Scope& at, const Tensor& x, int64_t outputs);
// The outputs of several linear layers that read `x`, each given by its name below `at`.
Tensors linears(const Scope& at, const Tensor& x, const std::vector<std::pair<std::string, Units>>& layers);
Tensor norm(const Scope& at, const Tensor& x);

}  // namespace ablate
