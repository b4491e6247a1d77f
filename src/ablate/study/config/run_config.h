#pragma once

#include "ablate/data/config.h"
#include "ablate/models/config.h"
#include "ablate/train/config.h"

namespace ablate {

// Where a model's starting weights come from.
struct SourceConfig {
  std::string model;
  std::string revision;
  std::string study;
  std::string out;
  bool weights = true;

  bool given() const { return !model.empty() || !study.empty(); }
};

// Every key that a variant may override.
struct RunConfig {
  DataConfig data;
  SourceConfig from;
  ModelConfig model;
  TrainConfig train;

  TaskFormat task() const { return format_of(train.task); }
  void describe(Fields& fields);

  Json values() const;
  // Only the keys that shape results and differ from their defaults, so that a key added later changes no hash.
  // For that reason a default can never change.
  std::string canonical() const;
};

}  // namespace ablate
