#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {

std::vector<std::string> tokenizer_file_names() {
  return {"tokenizer.json", "vocab.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"};
}

}  // namespace ablate
