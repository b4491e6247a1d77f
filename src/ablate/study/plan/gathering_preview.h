#pragma once

#include "ablate/io/store.h"
#include "ablate/study/study.h"

namespace ablate {

// A study and its folder as they will be once gather_runs has moved the runs that lie under other names.
struct GatheringPreview {
  Study study;                   // with the candidates that those runs choose
  std::shared_ptr<Store> store;  // it shows each such run in its new folder, and is only for reading
};

// Moves nothing.
GatheringPreview preview_gathering(const Study& whole);

}  // namespace ablate
