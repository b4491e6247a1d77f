#pragma once

#include "ablate/io/hub/hub.h"
#include "ablate/models/pretrained/peft/adapter_config.h"

namespace ablate {

// The files that `name` stands for: a model on the hub or in a folder, the model of a run, or one of the checkpoints
// in the output folder of Transformers' Trainer.
struct ModelFolder {
  ModelFolder(const std::string& name, const std::string& revision, const fs::path& base);

  // Those that have one of these files. A Trainer's checkpoint may leave its tokenizer to the output folder, and an
  // adapter to its base.
  const ModelFiles& with_one_of(const std::vector<std::string>& names) const;

  std::shared_ptr<ModelFiles> files;
  std::shared_ptr<ModelFiles> trainer_output;  // if `files` are a checkpoint in it
  std::optional<AdapterConfig> adapter;        // if `files` have a LoRA adapter
  std::shared_ptr<ModelFiles> model;           // with config.json and the weights: `files`, or the adapter's base
  std::vector<std::string> warnings;
};

}  // namespace ablate
