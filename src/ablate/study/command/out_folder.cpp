#include "ablate/study/command/out_folder.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/io/bucket/transfer.h"
#include "ablate/io/encoding.h"
#include "ablate/report/run_table.h"
#include "ablate/study/command/scores.h"
#include "ablate/train/checkpoint_writer.h"

namespace ablate {
namespace {

std::optional<int64_t> whole_step(double number) {
  constexpr double kMostSteps = 1e15;
  return number >= 0 && number < kMostSteps ? std::optional(std::llround(number)) : std::nullopt;
}

std::optional<int64_t> last_step_in(std::string_view text) {
  RunTable table(text);
  const size_t column = table.column("step");
  std::optional<int64_t> last;
  while (table.next()) last = whole_step(table.number(column));
  return last;
}

// Soon at first, so that a short run is not lost whole.
double next_copy_after(double started) {
  constexpr double kFirst = 3;
  const double now = monotonic_seconds();
  return now + std::min(std::max(kFirst, now - started), seconds_between_checkpoints(CheckpointConfig()));
}

}  // namespace

OutFolder::OutFolder(Store& store, std::string run, const std::string& hash)
    : store_(store), run_(std::move(run)), is_remote_(BucketAddress::is_one(store.describe(""))) {
  here_ = fs::absolute(is_remote_ ? cache_directory() / "runs" / sha256(store.describe(run_) + hash).substr(0, 16)
                                  : store.local_path(run_));
  if (is_remote_ && !fs::exists(path())) {
    // An interrupted download must not pass for the whole.
    const BucketAddress there = BucketAddress::parse(store.describe(run_ + "/out"));
    fs::create_directories(here_ / "partial");
    bucket::download(there, bucket::files_in(there), here_ / "partial");
    fs::rename(here_ / "partial", path());
  }
  if (is_remote_) {
    for (const std::string& key : store.list(run_ + "/out")) sent_[key.substr((run_ + "/out/").size())] = {};
  }
  fs::create_directories(path());
  fs::remove_all(path() / "scores.json");
  started_ = monotonic_seconds();
  send_due_ = next_copy_after(started_);
}

// A longer table goes less often, which bounds the traffic.
void OutFolder::copy_table(const std::string& name, bool is_last) {
  constexpr double kBytesPerSecond = 200'000;
  std::error_code error;
  const Stamp stamp = {fs::file_size(path() / name, error), fs::last_write_time(path() / name, error)};
  if (error || stamp.first == 0 || (!is_last && (copied_[name] == stamp || monotonic_seconds() < copy_due_[name])))
    return;
  copied_[name] = stamp;
  copy_due_[name] = monotonic_seconds() + static_cast<double>(stamp.first) / kBytesPerSecond;
  std::string text = decode_typed_file(read_file(path() / name), describe(name));
  if (is_last && !text.ends_with('\n')) text += '\n';
  text.resize(text.rfind('\n') + 1);
  text = script_table(text, describe(name));
  store_.write(run_ + "/" + name, text);
  if (name == "metrics.csv") progress_.step = last_step_in(text).value_or(progress_.step);
}

void OutFolder::read_progress() {
  const fs::path file = path() / "progress.json";
  if (!fs::exists(file)) return;
  const Json progress = parse_script_json(read_file(file), file);
  const auto number = [&](const char* name) {
    return progress.contains(name) && progress[name].is_number() ? whole_step(progress[name].get<double>())
                                                                 : std::nullopt;
  };
  progress_ = {number("step").value_or(progress_.step), number("steps")};
}

// Only files that have lain still for a moment, since the script may be in the middle of a checkpoint.
void OutFolder::send(bool is_last) {
  constexpr std::chrono::seconds kStill(2);
  std::map<std::string, Stamp> now;
  std::vector<std::string> changed;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path())) {
    if (!entry.is_regular_file()) continue;
    const std::string name = entry.path().lexically_relative(path());
    const Stamp stamp = {entry.file_size(), entry.last_write_time()};
    const Stamp before = sent_.contains(name) ? sent_.at(name) : Stamp();
    const bool is_ready = is_last || fs::file_time_type::clock::now() - stamp.second > kStill;
    if (is_ready && stamp != before) changed.push_back(name);
    if (is_ready || sent_.contains(name)) now[name] = is_ready ? stamp : before;
  }
  bucket::upload(path(), changed, BucketAddress::parse(store_.describe(run_ + "/out")));
  for (const auto& [name, stamp] : sent_) {
    if (!now.contains(name)) store_.remove(run_ + "/out/" + name);
  }
  sent_ = std::move(now);
}

OutFolder::Progress OutFolder::look() {
  // The script may be writing any of them, and the next look will find it whole.
  const auto attempt = [](const std::function<void()>& step) {
    try {
      step();
    } catch (const std::exception& error) {
      log_debug("{}", error.what());
    }
  };
  for (const char* name : {"metrics.csv", "speed.csv"}) attempt([&] { copy_table(name, false); });
  attempt([&] { read_progress(); });
  const bool is_sending = sending_.valid() && sending_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  if (is_remote_ && !is_sending && monotonic_seconds() >= send_due_) {
    sending_ = std::async(std::launch::async, attempt, [this] { send(false); });
    send_due_ = next_copy_after(started_);
  }
  return progress_;
}

OutFolder::Progress OutFolder::close() {
  if (sending_.valid()) sending_.get();
  fs::create_directories(path());
  const auto attempt = [](const std::function<void()>& step) {
    try {
      step();
    } catch (const InputError& error) {
      log_warning("{}; the run is kept without that file", error.what());
    }
  };
  for (const char* name : {"metrics.csv", "speed.csv"}) attempt([&] { copy_table(name, true); });
  attempt([&] { read_progress(); });
  if (is_remote_) send(true);
  return progress_;
}

void OutFolder::drop_local_copy() const {
  if (is_remote_) fs::remove_all(here_);
}

}  // namespace ablate
