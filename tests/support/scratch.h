#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "ablate/base/error.h"
#include "ablate/base/files.h"

namespace ablate {

// A folder that lasts as long as a test.
class Scratch {
 public:
  Scratch() {
    std::string pattern = (fs::temp_directory_path() / "ablate-test-XXXXXX").string();
    if (::mkdtemp(pattern.data()) == nullptr) fail("cannot create {}", pattern);
    path_ = pattern;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }
  fs::path write(const std::string& name, std::string_view bytes) const {
    write_file(path_ / name, bytes);
    return path_ / name;
  }

 private:
  fs::path path_;
};

// One whose folder "cache" is ablate's cache while it lasts.
struct ScratchWithCache : Scratch {
  ScratchWithCache() { ::setenv("ABLATE_CACHE", (path() / "cache").c_str(), 1); }
  ~ScratchWithCache() { ::unsetenv("ABLATE_CACHE"); }
};

// The message of the exception that `work` throws.
template <class Exception = InputError, class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const Exception& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace ablate
