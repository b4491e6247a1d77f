#pragma once

#include <stdexcept>

#include "ablate/base/error.h"

namespace ablate {

// The installed headers promise only the standard exceptions.
template <class Work>
auto with_standard_errors(const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw std::invalid_argument(error.what());
  }
}

}  // namespace ablate
