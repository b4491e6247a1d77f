#include "ablate/nn/scope.h"

namespace ablate {
namespace {

// A second FFN of the layer's kind and size, whose neurons are not sites.
class FfnMixer : public Mixer {
 public:
  void describe(Fields& /*fields*/) override {}
  Mixes mixes() const override { return Mixes::kNothing; }
  Tensor mix(const Scope& /*at*/, const Tensor& x) const override { return x; }
  Tensor project(const Scope& at, const Tensor& x) const override {
    return at.config().ffn->forward(at, x, Units::plain(at.config().ffn_width));
  }
};

}  // namespace

void add_ffn_mixer(Registry<Mixer>& mixers) { mixers.add<FfnMixer>("ffn"); }

}  // namespace ablate
