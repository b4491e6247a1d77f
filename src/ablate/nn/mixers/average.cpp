#include "ablate/nn/attention.h"
#include "ablate/nn/linear.h"

namespace ablate {
namespace {

// Attention without queries and keys: each token gets the mean of the values that it sees.
class AverageMixer : public MixerWithHeads {
 public:
  void describe(Fields& /*fields*/) override {}
  bool keeps_state() const override { return true; }
  Tensor mix(const Scope& at, const Tensor& x) const override {
    return attend(at, {.values = split_heads(at, linears(at, x, {{"value", at.layer().kv_head_units()}})[0])});
  }
};

}  // namespace

void add_average_mixer(Registry<Mixer>& mixers) { mixers.add<AverageMixer>("average"); }

}  // namespace ablate
