// A tokenizer's folder. Each line of the input is a file: its name, a space, and its text with | for a line break.

#include <algorithm>

#include "ablate/data/tokenizer/tokenizer.h"
#include "support/fuzz.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  const std::string bpe = R"(vocab.json {"a": 0, "b": 1, "ab": 2, "Ġ": 3, "Ġab": 4, "<s>": 5})"
                          "\nmerges.txt #version: 0.2|a b|Ġ ab|\n";
  return {
      bpe + R"(tokenizer_config.json {"tokenizer_class": "GPT2Tokenizer", "add_bos_token": true, "bos_token": "<s>", )"
            R"("truncation_side": "left", "model_max_length": 8})",
      bpe + R"(tokenizer_config.json {"tokenizer_class": "RobertaTokenizerFast", "add_prefix_space": true, )"
            R"("added_tokens_decoder": {"6": {"content": "<mask>", "lstrip": true, "special": true}}})",
      "vocab.txt [PAD]|[UNK]|[CLS]|[SEP]|a|##b \n"
      R"(added_tokens.json {"<x>": 6})"
      "\n"
      R"(special_tokens_map.json {"mask_token": {"content": "<m>"}, "additional_special_tokens": ["<x>"]})",
      R"(tokenizer.json {"added_tokens": [{"id": 1, "content": "[CLS]"}], "truncation": {"direction": "Left"}, )"
      R"("normalizer": {"type": "BertNormalizer"}, "model": {"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3}, )"
      R"("unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}})"
      "\n"
      R"(tokenizer_config.json {"do_lower_case": false, "split_special_tokens": true, "image_token": "<i>", )"
      R"("model_input_names": ["input_ids"], "extra_special_tokens": {"x_token": "<x>"}})"};
}

void fuzz_one(std::string_view input) {
  TokenizerFiles files;
  for (std::string line : split(input, '\n')) {
    std::ranges::replace(line, '|', '\n');
    const size_t space = line.find(' ');
    if (space != std::string::npos) files[line.substr(0, space)] = line.substr(space + 1);
  }
  const Tokenizer tokenizer(std::move(files), {}, ModelHints{.model_type = "bert"});
  const Encoding encoding = tokenizer.encode_pair("ab Ab <x> a", "<s> [SEP] b", {.max_length = 8});
  fuzz_check(encoding.ids.size() <= 8 && encoding.types.size() == encoding.ids.size(), "the pair fits");
  for (const int32_t id : encoding.ids) fuzz_check(id >= 0 && id < tokenizer.vocabulary_size(), "each id has a token");
}

}  // namespace ablate
