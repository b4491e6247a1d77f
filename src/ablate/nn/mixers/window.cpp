#include "ablate/nn/self_attention.h"

namespace ablate {
namespace {

class WindowAttention : public SelfAttention {
 public:
  void describe(Fields& fields) override {
    fields.add("model.window", window_, "mixing by window: a token sees those fewer than this many places away",
               {1, 1 << 20});
  }
  int64_t window() const override { return window_; }
  bool is_attention_up_to(int64_t length) const override { return window_ >= length; }

 private:
  int64_t window_ = 8;
};

}  // namespace

void add_window_mixer(Registry<Mixer>& mixers) { mixers.add<WindowAttention>("window"); }

}  // namespace ablate
