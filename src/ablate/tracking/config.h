#pragma once

#include "ablate/base/fields.h"

namespace ablate {

// What a study's runs record about themselves. It is no part of a run's config, and so of no hash.
struct TrackConfig {
  bool enabled = true;
  bool histograms = true;
  int64_t histogram_every = 0;
  double peak_tflops = 0;
  std::string wandb;

  void describe(Fields& fields) {
    fields.add("track.enabled", enabled, "false leaves a run only its log, and metrics.csv as of its last checkpoint");
    fields.add("track.histograms", histograms, "record histograms of the weights and gradients");
    fields.add("track.histogram_every", histogram_every,
               "steps between them; 0 is as often as costs next to nothing, up to 20 times. The last step has them");
    fields.add("track.peak_tflops", peak_tflops, "one device's peak in TFLOP/s; 0 goes by the kind of device");
    fields.add("track.wandb", wandb, "also send the runs to this PROJECT or ENTITY/PROJECT of Weights & Biases");
  }
};

}  // namespace ablate
