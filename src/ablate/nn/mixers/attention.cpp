#include "ablate/nn/attention.h"

namespace ablate {
namespace {

class FullAttention : public MixerWithHeads {
 public:
  void describe(Fields& /*fields*/) override {}
  bool keeps_state() const override { return true; }
  Tensor mix(const Scope& at, const Tensor& x) const override { return attend(at, project_heads(at, x, x)); }
};

}  // namespace

void add_attention_mixer(Registry<Mixer>& mixers) { mixers.add<FullAttention>("attention"); }

}  // namespace ablate
