#pragma once

#include <csignal>
#include <map>

namespace ablate::cloud {

// While it lives, Ctrl-C only asks us to stop, so that we can clean up. A second one ends the program.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static bool has_come();

 private:
  std::map<int, struct sigaction> before_ = {{SIGINT, {}}, {SIGTERM, {}}, {SIGHUP, {}}};
};

}  // namespace ablate::cloud
