#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/text.h"

namespace ablate {

// Anything that went wrong through no fault of the user's input. Exit status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The user's input is wrong. The message says where, what, and what to do. Exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

// A file could not be written, as on a full disk. Carrying on with other work would only fail again.
class WriteError : public Error {
 public:
  using Error::Error;
};

// Where the user wrote something: a file and line, or a flag with no line.
struct Location {
  std::string file;
  int64_t line = 0;

  std::string str() const;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> pattern, const Args&... args) {
  throw Error(format_arguments(pattern.get(), fmt::make_format_args(args...)));
}

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> pattern, const Args&... args) {
  throw InputError(format_arguments(pattern.get(), fmt::make_format_args(args...)));
}

template <class... Args>
[[noreturn]] void reject_at(const Location& where, fmt::format_string<Args...> pattern, const Args&... args) {
  throw InputError(where.str() + ": " + format_arguments(pattern.get(), fmt::make_format_args(args...)));
}

// "did you mean 'x'?" when `word` is a slip of the finger for a known one, or else "choose from a, b, c". A name that
// may mean something else gets the list, since following a wrong hint would run another experiment.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

}  // namespace ablate
