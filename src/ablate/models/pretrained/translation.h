#pragma once

#include "ablate/models/architecture.h"
#include "ablate/models/pretrained/family.h"

namespace ablate {

// A model as one of a family, or why it is none.
struct Translation {
  const Family* family = nullptr;
  Architecture model;                  // the same function without removals: its layers are numbered from 0
  std::vector<std::string> obstacles;  // each completes "Transformers has no bert ..."
};

// Whether they give the same logits from the same weights.
bool compute_the_same(const Architecture& a, const Architecture& b);

// An empty `family` tries each, and gives the nearest.
Translation translate(const Architecture& model, const std::string& family);

}  // namespace ablate
