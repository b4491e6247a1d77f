#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/base/files.h"

namespace ablate {

struct ProcessOptions {
  enum class Stream : uint8_t {
    kInherit,
    kCapture,
    kDiscard,
    kToErrors,  // our standard error, which keeps a program's chatter out of our results
    kLines,     // to `on_line`, as it comes
  };

  Stream output = Stream::kInherit;
  Stream errors = Stream::kInherit;
  // Changes to our own environment; nullopt unsets.
  std::map<std::string, std::optional<std::string>> environment;
  std::string input;
  bool inherits_input = false;
  // A line comes with its '\n' or '\r'. Only a stream's last one, or a piece of a very long one, has neither.
  std::function<void(std::string_view line, bool is_of_errors)> on_line;
  std::function<void(int pid)> on_start;
  std::function<void()> on_tick;  // several times a second, while a stream goes to `on_line`
  fs::path directory;             // to run in; empty for ours
  // For a program that starts others: they too are ended when it ends or when we do, first with SIGTERM.
  bool ends_descendants = false;
};

struct ProcessResult {
  int status = 0;  // the exit status, or 128 + signal
  int signal = 0;  // the signal that killed it, if any
  std::string output;
  std::string errors;
};

// Runs a program to its end, with no shell. A name without '/' is looked up in our PATH.
// The program dies if we do, even by SIGKILL, so that no orphan keeps a device or a claim.
// Throws Error when it cannot start.
ProcessResult run_process(const std::vector<std::string>& argv, const ProcessOptions& options = {});

std::optional<fs::path> find_program(const std::string& name);

// Where this program was started from. To run the very same code again, even after an upgrade has replaced that
// file, start kThisProgram.
fs::path executable_path();
inline constexpr const char* kThisProgram = "/proc/self/exe";

}  // namespace ablate
