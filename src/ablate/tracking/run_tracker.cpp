#include "ablate/tracking/run_tracker.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "ablate/base/csv.h"
#include "ablate/base/log.h"
#include "ablate/io/bucket/address.h"
#include "ablate/io/settings.h"
#include "ablate/tracking/step_table.h"

namespace ablate {
namespace {

// A bucket that is out of reach takes minutes to say so, which only one run should wait for.
std::atomic<bool> bucket_has_failed = false;

std::optional<BucketAddress> tensorboard_bucket() {
  const Settings settings = Settings::load();
  const std::optional<Setting> folder = settings.find("BUCKET_TENSORBOARD");
  if (!folder) return std::nullopt;
  if (BucketAddress::is_one(folder->value)) return BucketAddress::parse(folder->value);
  const std::optional<Setting> bucket = settings.find("BUCKET_NAME");
  if (!bucket) reject("{} names a folder of no bucket; set BUCKET_NAME, or write gs://BUCKET/FOLDER", folder->origin);
  const std::string path = folder->value.substr(folder->value.starts_with('/') ? 1 : 0);
  return BucketAddress::parse((BucketAddress::parse(bucket->value) / path).str());
}

bool attempt(std::string_view what, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    log_warning("the run goes on without {}: {}", what, error.what());
    return false;
  }
}

// Adds the time that it lives to a total.
class Stopwatch {
 public:
  explicit Stopwatch(double& total) : total_(total) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total_ += seconds(); }

  double seconds() const { return monotonic_seconds() - started_; }

 private:
  double& total_;
  double started_ = monotonic_seconds();
};

int64_t step_of(const std::string& row) { return std::strtoll(row.c_str(), nullptr, 10); }

Scalars scalars_of(const std::string& row, const std::vector<std::string>& tags) {
  const std::vector<std::string> cells = split(row, ',');
  Scalars scalars;
  for (size_t i = 1; i < std::min(cells.size(), tags.size()); ++i) {
    if (!cells[i].empty()) scalars.emplace_back(tags[i], std::strtod(cells[i].c_str(), nullptr));
  }
  return scalars;
}

// Neither the header, nor a last row that was cut short.
std::vector<std::string> rows_of(const std::string& csv) {
  const std::vector<std::string> lines = split(csv, '\n');
  return lines.size() < 2 ? std::vector<std::string>() : std::vector(lines.begin() + 1, lines.end() - 1);
}

}  // namespace

RunTracker::RunTracker(const TrackingRequest& request, Store& store, std::string folder, const Mesh& mesh,
                       int64_t steps)
    : meter(mesh, request.peak_flops), request_(request), store_(store), folder_(std::move(folder)), steps_(steps) {}

void RunTracker::start(int64_t step, const std::string& metrics, int64_t parameters) {
  constexpr double kGuessedSecondsPerParameter = 5e-9;
  if (!request_.config.enabled) return;
  const Stopwatch watch(meter.tracking_seconds);
  for (const std::string& column : split(metrics.substr(0, metrics.find('\n')), ','))
    tags_.push_back(metric_tag(column));
  histogram_seconds_ = kGuessedSecondsPerParameter * static_cast<double>(parameters);
  metrics_due_ = monotonic_seconds() + refresh_seconds(store_);

  attempt("TensorBoard's events", [&] { open_events(step > 0 ? step + 1 : 0); });
  if (steps_ > 0) attempt("speed.csv", [&] { open_speed_file(step); });
  if (!request_.config.wandb.empty()) {
    attempt("Weights & Biases",
            [&] { wandb_.emplace(store_, folder_, request_.wandb, request_.description, step > 0); });
  }
  catch_up(metrics);
}

void RunTracker::open_events(int64_t first_step) {
  events_.emplace(store_, folder_, request_.description, first_step);
  if (bucket_has_failed) return;
  const auto open_copy = [&] {
    const std::optional<BucketAddress> address = tensorboard_bucket();
    if (!address) return;
    bucket_ = open_store(address->str());
    bucket_copy_ = &events_->copy_to(*bucket_, request_.bucket_folder);
  };
  if (!attempt("BUCKET_TENSORBOARD", open_copy)) bucket_has_failed = true;
}

void RunTracker::open_speed_file(int64_t step) {
  const std::string key = folder_ + "/speed.csv";
  std::vector<std::string> header = {"step"};
  for (const std::string& tag : SpeedMeter::tags()) header.push_back(tag.substr(tag.find('/') + 1));
  std::string content = csv_row(header);
  for (const std::string& row : rows_of(step > 0 ? store_.read(key).value_or("") : "")) {
    if (step_of(row) > 0 && step_of(row) <= step) content += row + "\n";
  }
  speed_file_.emplace(store_, key, content);
}

// A checkpoint can be ahead of the events, whose end a power cut or a preemption takes.
void RunTracker::catch_up(const std::string& metrics) {
  for (const std::string& row : rows_of(metrics)) {
    if (events_ && step_of(row) > events_->kept_step()) events_->add(step_of(row), scalars_of(row, tags_));
    if (wandb_) wandb_->add(step_of(row), scalars_of(row, tags_));
  }
}

template <class Values>
void RunTracker::add(int64_t step, const Values& values) {
  if (events_) events_->add(step, values);
  if (wandb_) wandb_->add(step, values);
}

void RunTracker::add_row(const std::string& metrics) {
  if (!request_.config.enabled) return;
  const Stopwatch watch(meter.tracking_seconds);
  const size_t begin = metrics.rfind('\n', metrics.size() - 2) + 1;
  const std::string row = metrics.substr(begin, metrics.size() - 1 - begin);
  add(step_of(row), scalars_of(row, tags_));
}

void RunTracker::refresh(int64_t step, const std::string& metrics, bool is_last) {
  constexpr double kMostReadings = 2000;
  if (!request_.config.enabled) return;
  const Stopwatch watch(meter.tracking_seconds);
  if (is_last || meter.recent_seconds() >= std::max(1.0, meter.training_seconds() / kMostReadings)) add_speed(step);
  if (events_) events_->refresh();
  if (speed_file_) speed_file_->refresh();

  if (is_last || monotonic_seconds() < metrics_due_) return;
  if (metrics_write_.valid() && metrics_write_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  settle();
  metrics_write_ = std::async(std::launch::async, [this, metrics] { store_.write(folder_ + "/metrics.csv", metrics); });
}

void RunTracker::settle() {
  if (metrics_write_.valid()) metrics_write_.get();
  // A bucket takes about one write a second to a name.
  metrics_due_ = monotonic_seconds() + refresh_seconds(store_);
}

void RunTracker::add_speed(int64_t step) {
  const Scalars reading = meter.read();
  add(step, reading);
  std::string row = std::to_string(step);
  for (const std::string& tag : SpeedMeter::tags()) {
    const auto found = std::ranges::find(reading, tag, &Scalars::value_type::first);
    row += found == reading.end() ? "," : strf(",{}", static_cast<float>(found->second));
  }
  if (speed_file_) speed_file_->append(row + "\n");
}

bool RunTracker::wants_histograms(int64_t step) const {
  constexpr int64_t kMostTimes = 20;
  constexpr double kShareOfTime = 0.005;
  const TrackConfig& config = request_.config;
  if (!config.enabled || !config.histograms) return false;
  if (step == steps_) return true;
  if (config.histogram_every > 0) return step % config.histogram_every == 0;
  return step % divide_up(steps_, kMostTimes) == 0 &&
         histogram_seconds_ <= kShareOfTime * (meter.training_seconds() - last_histograms_);
}

// On the host, since a program for it would take longer to compile than a small run takes to train.
void RunTracker::add_histograms(int64_t step, const Arrays& weights, const Arrays& gradients) {
  if (!request_.config.enabled || !request_.config.histograms) return;
  const Stopwatch watch(meter.tracking_seconds);
  Histograms histograms;
  for (const auto& [name, gradient] : gradients) {
    histograms.emplace_back("weights/" + name, Histogram(weights.at(name).to_host().values<float>()));
    histograms.emplace_back("gradients/" + name, Histogram(gradient.to_host().values<float>()));
  }
  add(step, histograms);
  histogram_seconds_ = watch.seconds();
  last_histograms_ = meter.training_seconds();
}

void RunTracker::finish(int64_t step, const Scalars& scores) {
  if (!scores.empty()) add(step, scores);
  if (wandb_ && !scores.empty()) wandb_->succeed();
  wandb_.reset();
  if (speed_file_) speed_file_->flush();
  if (events_) events_->flush();
  if (bucket_copy_ != nullptr && bucket_copy_->has_failed()) bucket_has_failed = true;
}

}  // namespace ablate
