#include "ablate/nn/linear.h"
#include "ablate/nn/mixers/causal_convolution.h"

namespace ablate {
namespace {

// LFM2's block: output(C × convolution(B × x)), where B, C and x are projections of the input.
class GatedConvolution : public Mixer {
 public:
  void describe(Fields& fields) override {
    fields.add("model.convolution.kernel_size", kernel_size_,
               "mixing by convolution: how many tokens a filter covers, the token itself included", {1, 64});
  }
  std::string methods() const override {
    return "A convolution layer is LFM2's gated short causal convolution, which takes no rotary or ALiBi positions.";
  }
  Mixes mixes() const override { return Mixes::kWhole; }
  bool is_recurrent() const override { return true; }
  bool keeps_state() const override { return true; }

  Tensor mix(const Scope& at, const Tensor& x) const override {
    const Units channels = Units::plain(at.width());
    const Tensors parts = linears(at, x, {{"input_gate", channels}, {"output_gate", channels}, {"value", channels}});
    const Tensor gated = to_f32(parts[0]) * to_f32(parts[2]);
    return to_f32(parts[1]) * causal_convolution(at / "convolution", gated, channels, kernel_size_, at.config().bias);
  }
  Tensor project(const Scope& at, const Tensor& mixed) const override {
    return linear(at / "output", mixed, at.width());
  }

 private:
  int64_t kernel_size_ = 3;
};

}  // namespace

void add_convolution_mixer(Registry<Mixer>& mixers) { mixers.add<GatedConvolution>("convolution"); }

}  // namespace ablate
