#pragma once

#include "ablate/io/hub/hub.h"

namespace ablate {

// The files that `name` stands for: a model on the hub or in a folder, the model of a run, or one of the checkpoints
// in the output folder of Transformers' Trainer.
struct ModelFolder {
  ModelFolder(const std::string& name, const std::string& revision, const fs::path& base);

  // Those that have one of these files. A Trainer's checkpoint may leave its tokenizer to the output folder.
  const ModelFiles& with_one_of(const std::vector<std::string>& names) const;

  std::shared_ptr<ModelFiles> files;
  std::shared_ptr<ModelFiles> trainer_output;  // if `files` are a checkpoint in it
};

// Refuses a LoRA adapter, and any adapter without a model. Gives the warning for another kind beside a model.
std::optional<std::string> check_adapter(const ModelFiles& files);

}  // namespace ablate
