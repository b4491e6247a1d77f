#include "ablate/tracking/timeline.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ablate/base/clock.h"
#include "ablate/base/protobuf.h"
#include "ablate/base/text.h"

namespace ablate {

void Timeline::add(const std::string& name, double begin, double end) {
  constexpr int64_t kMostSpans = 1'000'000;
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = names_.try_emplace(name, totals_.size());
  if (is_new) totals_.push_back({name});
  ++totals_[entry->second].count;
  totals_[entry->second].seconds += end - begin;
  if (++span_count_ <= kMostSpans) spans_[std::this_thread::get_id()].push_back({entry->second, begin, end});
}

std::vector<Timeline::Total> Timeline::totals() const {
  const std::scoped_lock lock(mutex_);
  return totals_;
}

// One XPlane, with an XLine of XEvents for each thread, and an XEventMetadata for each name.
std::string Timeline::trace() const {
  using protobuf::message;
  using protobuf::number;
  const std::scoped_lock lock(mutex_);
  double origin = std::numeric_limits<double>::max();
  for (const auto& [thread, spans] : spans_) origin = std::min(origin, std::ranges::min(spans, {}, &Span::begin).begin);
  const auto picoseconds = [](double seconds) { return std::llround(seconds * 1e12); };

  std::string plane = message(2, "/host:CPU");
  int64_t lines = 0;
  for (auto [thread, spans] : spans_) {
    std::ranges::sort(spans, {}, &Span::begin);
    ++lines;
    std::string line = number(1, lines) + message(2, strf("thread {}", lines));
    for (const Span& span : spans) {
      line += message(4, number(1, static_cast<int64_t>(span.name) + 1) + number(2, picoseconds(span.begin - origin)) +
                             number(3, picoseconds(span.end - span.begin)));
    }
    plane += message(3, line);
  }
  for (int64_t id = 1; id <= std::ssize(totals_); ++id)
    plane += message(4, number(1, id) + message(2, number(1, id) + message(2, totals_[id - 1].name)));
  return message(1, plane);
}

std::string write_trace(Store& store, const std::string& folder, std::string_view trace) {
  std::string key =
      key_under(folder, strf("plugins/profile/{}/ablate.xplane.pb", utc_text(unix_seconds(), "%Y_%m_%d_%H_%M_%S")));
  store.write(key, trace);
  return key;
}

}  // namespace ablate
