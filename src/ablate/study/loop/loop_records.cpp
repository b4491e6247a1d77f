#include "ablate/study/loop/loop_records.h"

#include <algorithm>
#include <limits>

#include "ablate/base/error.h"
#include "ablate/base/log.h"
#include "ablate/report/run_table.h"

namespace ablate {
namespace {

void set_scalar(Scalars& scalars, const std::string& name, double value) {
  const auto found = std::ranges::find(scalars, name, &Scalars::value_type::first);
  (found == scalars.end() ? scalars.emplace_back() : *found) = {name, value};
}

}  // namespace

LoopRecords::LoopRecords(Store& store, std::string folder, RunDescription run, WandbName wandb)
    : store_(store), folder_(std::move(folder)), run_(std::move(run)), wandb_name_(std::move(wandb)) {}

void LoopRecords::keep_rows(const char* name, StepTable& table, int64_t first_step) const {
  const std::string text = store_.read(key_under(folder_, name)).value_or("");
  RunTable earlier(text);
  while (earlier.next()) {
    const std::optional<int64_t> step = parse_integer(earlier.text(0));
    for (size_t i = 1; i < earlier.columns().size() && step && *step < first_step; ++i) {
      if (!earlier.text(i).empty()) table.set(*step, earlier.columns()[i], earlier.number(i));
    }
  }
}

void LoopRecords::open(int64_t first_step) {
  keep_rows("metrics.csv", metrics_, first_step);
  keep_rows("speed.csv", speed_, first_step);
  events_.emplace(store_, folder_, run_, first_step);
  if (!wandb_name_.project.empty()) wandb_.emplace(store_, folder_, wandb_name_, run_, !metrics_.empty());
  add_reading(std::exchange(early_reading_, {}));
}

void LoopRecords::reach(int64_t step) {
  step_ = std::max(step_, step);
  if (!events_) open(step);
}

template <class Values>
void LoopRecords::publish(int64_t step, const Values& values) {
  if (values.empty()) return;
  events_->add(step, values);
  if (wandb_) wandb_->add(step, values);
  changed_ = true;
}

void LoopRecords::add_metrics(int64_t step, const Scalars& values) {
  reach(step);
  Scalars tagged;
  for (const auto& [name, value] : values) {
    const std::string column = metric_column(name);
    if (column == "step") continue;
    metrics_.set(step, column, value);
    set_scalar(latest_, column, value);
    tagged.emplace_back(metric_tag(column), value);
  }
  publish(step, tagged);
}

void LoopRecords::add_histogram(int64_t step, const std::string& tag, const std::vector<float>& values) {
  reach(step);
  publish(step, Histograms{{tag, Histogram(values)}});
}

void LoopRecords::add_reading(const Scalars& values) {
  for (const auto& [tag, value] : values) {
    events_ ? speed_.set(step_, tag.substr(tag.find('/') + 1), value) : set_scalar(early_reading_, tag, value);
  }
  if (events_) publish(step_, values);
}

// A disk that is full may have room again later.
void LoopRecords::write_tables() {
  try {
    if (!metrics_.empty()) store_.write(key_under(folder_, "metrics.csv"), metrics_.csv());
    if (!speed_.empty()) store_.write(key_under(folder_, "speed.csv"), speed_.csv());
    changed_ = false;
  } catch (const WriteError& error) {
    if (!std::exchange(has_warned_, true)) log_warning("the tracker's tables are behind: {}", error.what());
  }
}

bool LoopRecords::refresh() {
  // Long tables are written less often.
  constexpr double kMostShareOfTime = 0.02;
  const double now = monotonic_seconds();
  if (!changed_ || now < due_) return false;
  write_tables();
  events_->refresh();
  due_ = now + refresh_seconds(store_) + (monotonic_seconds() - now) / kMostShareOfTime;
  return !changed_;
}

void LoopRecords::end(const Scalars& scores, bool succeeded) {
  // An attempt that ends before its first step has nothing to put in the place of an earlier one's.
  if (!events_ && !succeeded) return;
  if (!events_) open(std::numeric_limits<int64_t>::max());
  Scalars tagged;
  for (const auto& [name, value] : scores) tagged.emplace_back("final/" + name, value);
  publish(step_, tagged);
  write_tables();
  events_->flush();
  if (wandb_ && succeeded) wandb_->succeed();
  wandb_.reset();
}

}  // namespace ablate
