#include "ablate/nn/ffn.h"
#include "ablate/nn/mixer.h"

// Each is defined in the file of that name, in mixers/ or ffns/.
#define ABLATE_MIXER(name)                   \
  void add_##name##_mixer(Registry<Mixer>&); \
  add_##name##_mixer(mixers)
#define ABLATE_FFN(name)                 \
  void add_##name##_ffn(Registry<Ffn>&); \
  add_##name##_ffn(ffns)

namespace ablate {

Registry<Mixer> built_in_mixers() {
  Registry<Mixer> mixers;
  ABLATE_MIXER(attention);
  ABLATE_MIXER(window);
  ABLATE_MIXER(average);
  ABLATE_MIXER(ffn);
  ABLATE_MIXER(convolution);
  ABLATE_MIXER(delta_net);
  return mixers;
}

Registry<Ffn> built_in_ffns() {
  Registry<Ffn> ffns;
  ABLATE_FFN(mlp);
  ABLATE_FFN(glu);
  return ffns;
}

Registry<Mixer>& Mixer::registry() {
  static Registry<Mixer> mixers = built_in_mixers();
  return mixers;
}

Registry<Ffn>& Ffn::registry() {
  static Registry<Ffn> ffns = built_in_ffns();
  return ffns;
}

}  // namespace ablate
