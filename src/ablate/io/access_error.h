#pragma once

#include "ablate/base/error.h"

namespace ablate {

// Credentials, a right or the bucket itself are missing. Like WriteError, it says nothing about what is stored.
class AccessError : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace ablate
