#pragma once

#include "ablate/base/error.h"

namespace ablate {

// A program does not fit its device. The message is one sentence of the plugin's, without its dump.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

// The compiler's count of the bytes that a program needs on each device.
struct MemoryNeed {
  int64_t arguments = 0;
  int64_t results = 0;  // less those that take over an argument's memory
  int64_t temporaries = 0;
  int64_t code = 0;

  int64_t total() const { return arguments + results + temporaries + code; }
};

}  // namespace ablate
