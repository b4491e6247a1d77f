#include "ablate/profiler.h"

#include "ablate/base/log.h"
#include "ablate/library/errors.h"
#include "ablate/report/format.h"
#include "ablate/report/text_table.h"
#include "ablate/tracking/timeline.h"

namespace ablate {

struct Profiler::State {
  Timeline timeline;
  double started = monotonic_seconds();
};

Profiler::Section::Section(Profiler& profiler, std::string name)
    : profiler_(profiler), name_(std::move(name)), started_(monotonic_seconds()) {}

Profiler::Section::~Section() {
  const double ended = monotonic_seconds();
  profiler_.state_->timeline.add(printable(name_), started_, ended);
}

Profiler::Profiler() : state_(std::make_unique<State>()) {}

Profiler::~Profiler() = default;

std::vector<Profiler::Total> Profiler::totals() const {
  std::vector<Total> totals;
  for (const auto& [name, count, seconds] : state_->timeline.totals()) totals.push_back({name, count, seconds});
  return totals;
}

std::string Profiler::table() const {
  const double elapsed = monotonic_seconds() - state_->started;
  TextTable table({{"section"},
                   {"count", Align::kRight},
                   {"mean", Align::kRight},
                   {"total", Align::kRight},
                   {"of elapsed", Align::kRight}});
  for (const auto& [name, count, seconds] : totals()) {
    table.add_row({name, std::to_string(count), strf("{:.3f} ms", 1000 * seconds / static_cast<double>(count)),
                   strf("{:.3f} s", seconds), strf("{:.0f}%", 100 * seconds / elapsed)});
  }
  return table.terminal();
}

void Profiler::write_trace(const std::string& folder) const {
  with_standard_errors([&] { ablate::write_trace(*open_store(folder), "", state_->timeline.trace()); });
}

}  // namespace ablate
