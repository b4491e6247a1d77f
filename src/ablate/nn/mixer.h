#pragma once

#include "ablate/base/kinds.h"
#include "ablate/graph/tensor.h"

namespace ablate {

class Scope;
struct LayerConfig;

// What stands in attention's place: a value of model.mixing. It has two halves, since a model's last layer may go on
// with only some of the tokens, and a sweep over heads starts between them.
class Mixer {
 public:
  // What its first half gives.
  enum class Mixes : uint8_t {
    kHeads,    // the outputs of the layer's heads side by side, each of which is a site
    kWhole,    // any features
    kNothing,  // no token reads another, and the second half is given the input
  };

  virtual ~Mixer() = default;
  static Registry<Mixer>& registry();

  virtual void describe(Fields& fields) = 0;
  // Sentences for the methods paragraph, which has the kind's name and keys already.
  virtual std::string methods() const { return {}; }
  // Throws InputError for a layer that does not suit it.
  virtual void check(const LayerConfig& /*layer*/, const KeyLocations& /*locations*/) const {}

  virtual Mixes mixes() const = 0;
  // Whether it is a SelfAttention, to which the keys of queries, keys and values apply.
  virtual bool is_self_attention() const { return false; }
  // Whether tokens meet only in `attend`, so that its heads have attention weights.
  virtual bool attends() const { return false; }
  // Whether a token reads the others through a state of fixed size. It then sees only earlier ones, and takes no
  // rotary or ALiBi positions.
  virtual bool is_recurrent() const { return false; }
  // Above 0, a token sees only those that are fewer than this many places away.
  virtual int64_t window() const { return 0; }
  // Whether it computes plain attention on sequences no longer than this.
  virtual bool is_attention_up_to(int64_t /*length*/) const { return false; }
  // Whether, in a cached pass, `mix` keeps what it needs of earlier tokens through Scope::state, as `attend` does.
  // Generating with any other mixer computes it over the whole prefix for each new token.
  virtual bool keeps_state() const { return false; }

  // From [tokens, width] to [tokens, features]. A token must read only its own sequence.
  virtual Tensor mix(const Scope& at, const Tensor& x) const = 0;
  // From some rows of that to [rows, width], each by itself.
  virtual Tensor project(const Scope& at, const Tensor& mixed) const = 0;
};

}  // namespace ablate
