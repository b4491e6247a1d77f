#include "ablate/tracker.h"

#include <mutex>

#include "ablate/library/errors.h"
#include "ablate/report/format.h"
#include "ablate/tracking/event_file.h"
#include "ablate/tracking/log_file.h"

namespace ablate {
namespace {

// TensorBoard drops an event whose text is not UTF-8, which printable() always is.
RunDescription description_of(const TrackerOptions& options) {
  RunDescription run;
  for (const auto& [name, value] : options.numbers) run.hyperparameters.emplace_back(printable(name), value);
  for (const auto& [name, value] : options.texts) run.hyperparameters.emplace_back(printable(name), printable(value));
  return run;
}

}  // namespace

struct Tracker::State {
  State(const std::string& folder, const TrackerOptions& options)
      : store(open_store(folder)), events(*store, "", description_of(options), options.first_step), log(*store, "") {}

  std::mutex mutex;
  std::shared_ptr<Store> store;
  EventFile events;
  LogFile log;
};

Tracker::Tracker(const std::string& folder, const TrackerOptions& options)
    : state_(with_standard_errors([&] { return std::make_unique<State>(folder, options); })) {}

Tracker::Tracker(Tracker&& other) noexcept = default;
Tracker& Tracker::operator=(Tracker&& other) noexcept = default;
Tracker::~Tracker() = default;

void Tracker::scalar(const std::string& tag, int64_t step, double value) {
  const std::scoped_lock lock(state_->mutex);
  state_->events.add(step, Scalars{{printable(tag), value}});
  state_->log.refresh();
}

void Tracker::histogram(const std::string& tag, int64_t step, const float* values, size_t count) {
  const Histograms histograms = {{printable(tag), Histogram({values, count})}};
  const std::scoped_lock lock(state_->mutex);
  state_->events.add(step, histograms);
}

void Tracker::log(Level level, const std::string& message) {
  const std::scoped_lock lock(state_->mutex);
  switch (level) {
    case Level::kDebug: return state_->log.write(LogLevel::kDebug, message);
    case Level::kInfo: return state_->log.write(LogLevel::kInfo, message);
    case Level::kWarning: return state_->log.write(LogLevel::kWarning, message);
    case Level::kError: return state_->log.write_error(message);
  }
}

void Tracker::flush() {
  const std::scoped_lock lock(state_->mutex);
  state_->events.flush();
  state_->log.flush();
}

}  // namespace ablate
