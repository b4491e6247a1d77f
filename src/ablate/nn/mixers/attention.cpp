#include "ablate/nn/self_attention.h"

namespace ablate {
namespace {

class FullAttention : public SelfAttention {
 public:
  void describe(Fields& /*fields*/) override {}
};

}  // namespace

void add_attention_mixer(Registry<Mixer>& mixers) { mixers.add<FullAttention>("attention"); }

}  // namespace ablate
