#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

// Times the sections of a loop of your own. See docs/library.md.
namespace ablate {

// Safe to use from several threads.
class Profiler {
 public:
  // Counts the time for which it lives, and must not outlive its profiler. Sections may nest.
  class Section {
   public:
    Section(Profiler& profiler, std::string name);
    Section(const Section&) = delete;
    Section& operator=(const Section&) = delete;
    ~Section();

   private:
    Profiler& profiler_;
    std::string name_;
    double started_;
  };

  struct Total {
    std::string name;
    int64_t count = 0;
    double seconds = 0;
  };

  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  // Of the sections that have ended, in the order in which each first did.
  std::vector<Total> totals() const;
  std::string table() const;
  // For `xprof --logdir FOLDER`; the folder may be gs://BUCKET/PATH. The trace has the first million sections.
  // Throws std::invalid_argument or std::runtime_error when it cannot be written.
  void write_trace(const std::string& folder) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ablate
