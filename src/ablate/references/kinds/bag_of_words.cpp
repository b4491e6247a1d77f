#include "ablate/references/labelled.h"

namespace ablate {
namespace {

class BagOfWordsReference final : public Reference {
 public:
  void describe(Fields& /*fields*/) override {}

  std::string load(const ReferenceContext& context) override {
    context.require_labelled_texts();
    return "";
  }

  ReferenceResult fit(const ReferenceContext& context) const override { return fit_word_counts(context, 1); }
};

}  // namespace

void add_bag_of_words_reference(Registry<Reference>& kinds) { kinds.add<BagOfWordsReference>("bag_of_words"); }

}  // namespace ablate
