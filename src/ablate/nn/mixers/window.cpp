#include "ablate/nn/attention.h"

namespace ablate {
namespace {

class WindowAttention : public MixerWithHeads {
 public:
  void describe(Fields& fields) override {
    fields.add("model.window", window_, "mixing by window: a token sees those fewer than this many places away",
               {1, 1 << 20});
  }
  int64_t window() const override { return window_; }
  bool is_attention_up_to(int64_t length) const override { return window_ >= length; }
  bool keeps_state() const override { return true; }
  Tensor mix(const Scope& at, const Tensor& x) const override { return attend(at, project_heads(at, x, x)); }

 private:
  int64_t window_ = 8;
};

}  // namespace

void add_window_mixer(Registry<Mixer>& mixers) { mixers.add<WindowAttention>("window"); }

}  // namespace ablate
