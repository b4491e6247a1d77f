#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ablate/io/locate.h"

namespace ablate {

struct WordVectors {
  int64_t width = 0;
  std::unordered_map<std::string, std::vector<float>> by_word;
};

// GloVe's text format, or word2vec's and fastText's, which opens with the two sizes. Keeps the `wanted` words, each as
// it first comes. Throws InputError.
WordVectors read_word_vectors(const DataFile& file, const std::unordered_set<std::string>& wanted,
                              std::vector<std::string>& notes);

}  // namespace ablate
