#pragma once

#include <string>
#include <vector>

#include "ablate/base/fields.h"
#include "ablate/base/random.h"
#include "ablate/data/split.h"

// Training data that is drawn from several sources, each with a weight.
namespace ablate {

// An entry of data.train.
struct WeightedPath {
  std::string path;
  double weight = 0;
};

// data.train, which sets either `path` or, with two entries or more, `mixture`.
Field::Records path_or_mixture(std::string& path, std::vector<WeightedPath>& mixture);

// How many of a run's first `draws` examples come from each source. No count ever falls as `draws` grows, and each
// stays within a few examples of its share, so a step finds its own place in every source without the steps before it.
std::vector<int64_t> draws_by_source(const std::vector<MixtureSource>& sources, int64_t draws, const Random& random);

// Any example of a split of rows, as likely as it is in training.
int64_t random_example(const Split& train, const Random& random);
// In tokens, of the examples that training draws.
double mean_drawn_length(const Split& train, int64_t max_length);

}  // namespace ablate
