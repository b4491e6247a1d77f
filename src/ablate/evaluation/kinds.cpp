#include "ablate/evaluation/evaluation.h"

// Each is defined in the file of that name, in kinds/.
#define ABLATE_EVALUATION(name)                        \
  void add_##name##_evaluation(Registry<Evaluation>&); \
  add_##name##_evaluation(all)

namespace ablate {

Registry<Evaluation>& Evaluation::registry() {
  static Registry<Evaluation> kinds = [] {
    Registry<Evaluation> all;
    ABLATE_EVALUATION(test_set);
    ABLATE_EVALUATION(multiple_choice);
    ABLATE_EVALUATION(last_word);
    ABLATE_EVALUATION(minimal_pairs);
    ABLATE_EVALUATION(synthetic);
    ABLATE_EVALUATION(samples);
    return all;
  }();
  return kinds;
}

}  // namespace ablate
