#include "ablate/models/families/families.h"

#include "ablate/base/error.h"

namespace ablate {

// Each is defined in the file of that name.
#define ABLATE_FAMILY(name)      \
  extern Family name##_family(); \
  all.push_back(name##_family())

std::deque<Family> built_in_families() {
  std::deque<Family> all;
  ABLATE_FAMILY(bert);
  ABLATE_FAMILY(distilbert);
  ABLATE_FAMILY(roberta);
  ABLATE_FAMILY(xlm_roberta);
  ABLATE_FAMILY(gpt2);
  ABLATE_FAMILY(llama);
  ABLATE_FAMILY(mistral);
  ABLATE_FAMILY(vit);
  ABLATE_FAMILY(resnet);
  return all;
}

// A deque, since a stored model refers to its family while more are added.
std::deque<Family>& family_list() {
  static std::deque<Family> list = built_in_families();
  return list;
}

const std::deque<Family>& families() { return family_list(); }

void add_family(Family family) {
  if (find_family(family.type) != nullptr) reject("'{}' is taken; choose another name", family.type);
  family_list().push_back(std::move(family));
}

std::vector<std::pair<std::string, std::string>> plain_activations() {
  return {{"gelu", "gelu"},           {"gelu_python", "gelu"},
          {"gelu_new", "gelu_tanh"},  {"gelu_pytorch_tanh", "gelu_tanh"},
          {"gelu_fast", "gelu_tanh"}, {"relu", "relu"}};
}

std::vector<FamilyHead> decoder_heads(const std::string& tagger, const std::string& language_model) {
  return {{HeadKind::kSequence,
           "ForSequenceClassification",
           {{"head.output", "score"}},
           R"({"model.pooling": "last", "model.head.bias": false})",
           {},
           0},
          {HeadKind::kToken,
           "ForTokenClassification",
           {{"head.output", tagger}},
           R"({"model.head.bias": true})",
           {"classifier_dropout", "hidden_dropout"},
           0.1,
           R"({"token_classification_bias": true})"},
          {HeadKind::kCausalLm, language_model, {{"head.vocabulary", "lm_head"}}}};
}

}  // namespace ablate
