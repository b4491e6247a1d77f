#include "ablate/models/families/families.h"

namespace ablate {

Family xlm_roberta_family() {
  Family family = roberta_family();
  family.type = "xlm-roberta";
  family.class_prefix = "XLMRoberta";
  family.example = "FacebookAI/xlm-roberta-base";
  family.set_key({"vocab_size", "vocabulary", "30522"});
  return family;
}

}  // namespace ablate
