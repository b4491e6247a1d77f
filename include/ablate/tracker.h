#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

// TensorBoard's events and a log file, for a loop of your own. See docs/library.md.
namespace ablate {

struct TrackerOptions {
  std::map<std::string, double> numbers;  // hyper-parameters
  std::map<std::string, std::string> texts;
  // Where the loop starts. Of what an earlier Tracker recorded in the folder, the steps before this one are kept.
  int64_t first_step = 0;
};

// Safe to use from several threads. Once it is made, a failure to write is a warning on standard error.
class Tracker {
 public:
  enum class Level : uint8_t { kDebug, kInfo, kWarning, kError };

  // `folder` is a path or gs://BUCKET/PATH. Throws std::invalid_argument or std::runtime_error when it cannot be used.
  explicit Tracker(const std::string& folder, const TrackerOptions& options = {});
  Tracker(Tracker&& other) noexcept;
  Tracker& operator=(Tracker&& other) noexcept;
  ~Tracker();

  void scalar(const std::string& tag, int64_t step, double value);
  void histogram(const std::string& tag, int64_t step, const float* values, size_t count);
  // A line of run.log.
  void log(Level level, const std::string& message);
  // Returns once a bucket has everything, as the destructor does. A local folder always has.
  void flush();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ablate
