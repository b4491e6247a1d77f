#pragma once

#include <map>

#include "ablate/io/hub/hub.h"
#include "ablate/models/architecture.h"

// What Sentence Transformers keeps beside a checkpoint, to say how a text becomes a vector.
namespace ablate {

struct SentenceModules {
  std::optional<Pooling> pooling;
  int64_t max_length = 0;             // 0 if they state none
  std::vector<std::string> warnings;  // of the settings that are not followed
};

// Empty for a folder that has none. Throws InputError for modules that give other vectors than a pooling of ours.
SentenceModules read_sentence_modules(const ModelFiles& files);

// The text of each file, by its name.
std::map<std::string, std::string> write_sentence_modules(const Architecture& model);
std::vector<std::string> sentence_module_names();

}  // namespace ablate
