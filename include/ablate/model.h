#pragma once

#include <functional>
#include <map>

#include "ablate/tensor.h"

// Runs a trained model on a text, and reads or edits its hooks. See docs/extending.md, which lists their names.
namespace ablate {

struct HostTensor {
  Shape shape;
  std::vector<float> values;  // row by row
};

// These values as a constant in the graph, as for patching in what another text gave.
Tensor to_tensor(const HostTensor& host);

struct ModelOptions {
  std::string revision;         // of a model on the hub
  std::string device = "auto";  // auto, cpu, gpu or tpu
};

// By the hook's name. Each is given the hook's value, and gives one of the same shape and type to go on with.
using HookEdits = std::map<std::string, std::function<Tensor(const Tensor&)>>;

struct ModelOutput {
  // [tokens, outputs] if the model answers for each token, and else [1, outputs]. Empty if it has no trained head.
  HostTensor logits;
  std::map<std::string, HostTensor> hooks;  // after their edits
};

// A model for texts, in float32. Its functions throw std::invalid_argument when what they are given is wrong.
// It starts threads that stay, so the program can run no study after it has made one.
class Model {
 public:
  // A hub name, a model folder or a run folder.
  explicit Model(const std::string& name, const ModelOptions& options = {});

  // With the special tokens that the model expects.
  std::vector<int32_t> tokenize(const std::string& text) const;
  std::string decode(const std::vector<int32_t>& ids) const;
  std::vector<std::string> hook_names() const;

  // Each new length, list of hooks to `read` or edit compiles a program.
  ModelOutput run(const std::vector<int32_t>& ids, const std::vector<std::string>& read = {},
                  const HookEdits& edits = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ablate
