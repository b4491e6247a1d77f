#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace ablate {

// A program that we converse with, through a socket that is its standard input. Its output goes to our standard error.
class TracerProcess {
 public:
  // `variables` are NAME=VALUE, and go before our own environment. Throws InputError if it cannot start.
  TracerProcess(const std::vector<std::string>& argv, const std::vector<std::string>& variables);
  TracerProcess(const TracerProcess&) = delete;
  TracerProcess& operator=(const TracerProcess&) = delete;
  ~TracerProcess();

  // If it has ended, that shows in the next read.
  void write_line(std::string line) const;
  // These are empty if it ends first.
  std::optional<std::string> read(size_t count) const;
  std::optional<std::string> read_line() const;
  // Waits, and gives its exit status, or 128 + signal.
  int end();

 private:
  int socket_ = -1;
  pid_t child_ = 0;
  pid_t parent_;  // a fork of ours leaves it alone
};

}  // namespace ablate
