#include "ablate/cloud/interruption.h"

#include <atomic>

namespace ablate::cloud {
namespace {

std::atomic<bool> was_signalled = false;

}  // namespace

Interruption::Interruption() {
  struct sigaction action{};
  action.sa_handler = [](int) { was_signalled = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (auto& [signal, before] : before_) {
    ::sigaction(signal, nullptr, &before);
    // As under nohup.
    if (signal != SIGHUP || before.sa_handler != SIG_IGN) ::sigaction(signal, &action, nullptr);
  }
}

Interruption::~Interruption() {
  for (const auto& [signal, before] : before_) ::sigaction(signal, &before, nullptr);
}

bool Interruption::has_come() { return was_signalled; }

}  // namespace ablate::cloud
