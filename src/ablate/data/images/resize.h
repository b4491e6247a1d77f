#pragma once

#include "ablate/data/images/config.h"
#include "ablate/data/images/picture.h"

namespace ablate {

// Along one axis: `length` pixels from `first` are scaled to `scaled`, of which `kept` from `first_kept` are wanted.
struct Stretch {
  int64_t first = 0;
  int64_t length = 0;
  int64_t scaled = 0;
  int64_t first_kept = 0;
  int64_t kept = 0;
};

// The pixels of Pillow's crop, resize and crop, without computing those that are not kept.
Picture resize(const Picture& picture, const Stretch& across, const Stretch& down, Resample filter);

}  // namespace ablate
