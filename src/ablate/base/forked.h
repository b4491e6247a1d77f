#pragma once

#include <functional>
#include <string>

namespace ablate {

struct ForkedResult {
  std::string output;  // all that it wrote to the pipe
  int status = 0;      // as waitpid gives it
};

// Runs `work` in a forked process, which dies if this one does. No other thread may be running.
ForkedResult run_forked(const std::function<void(int pipe)>& work);

}  // namespace ablate
