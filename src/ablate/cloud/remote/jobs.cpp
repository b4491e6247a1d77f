#include "ablate/cloud/remote/jobs.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "ablate/base/log.h"
#include "ablate/cloud/remote/container.h"
#include "ablate/cloud/remote/mail.h"
#include "ablate/cloud/remote/package.h"

namespace ablate::cloud {
namespace {

constexpr const char* kQueueScript =
#include "embedded/jobs.sh.inc"
    ;

// What `describe` in jobs.sh prints.
enum Field : uint8_t { kName, kAlive, kLogSize, kSubmitted, kStarted, kEnded, kStatus, kCancelled, kCommand, kFields };

int64_t number_in(const std::string* fields, Field field) { return parse_integer(fields[field]).value_or(0); }

JobRecord record_from(const Host& worker, const std::string* fields) {
  constexpr int64_t kNanoseconds = 1'000'000'000;
  JobRecord record{.name = fields[kName],
                   .worker = worker.index,
                   .submitted = number_in(fields, kSubmitted) / kNanoseconds,
                   .started = number_in(fields, kStarted),
                   .ended = number_in(fields, kEnded),
                   .command = fields[kCommand]};
  if (number_in(fields, kAlive) == 1) {
    record.state = record.started == 0 ? JobState::kQueued : JobState::kRunning;
  } else if (!fields[kStatus].empty()) {
    record.status = static_cast<int>(number_in(fields, kStatus));
    record.state = record.status == 0 ? JobState::kSucceeded : JobState::kFailed;
  } else {
    record.state = fields[kCancelled].empty() ? JobState::kLost : JobState::kCancelled;
    record.status = 1;
  }
  return record;
}

// Hands on whole lines, and counts their bytes. A line that is still being written is read again next time.
class LogReader {
 public:
  LogReader(int64_t& offset, std::function<void(std::string_view)> on_line)
      : offset_(offset), on_line_(std::move(on_line)) {}

  void take(std::string_view piece) {
    pending_ += piece;
    if (!piece.ends_with('\n') && !piece.ends_with('\r')) return;
    const bool ends_earlier_line = after_return_ && pending_ == "\n";
    after_return_ = piece.ends_with('\r');
    if (!ends_earlier_line && pending_ != "\r") on_line_(std::string_view(pending_).substr(0, pending_.size() - 1));
    offset_ += std::ssize(pending_);
    pending_.clear();
  }

  // Whether that was all of a log that will not grow.
  bool finish(int64_t size) {
    if (offset_ + std::ssize(pending_) < size) return false;
    if (!pending_.empty()) on_line_(pending_);
    offset_ += std::ssize(pending_);
    return true;
  }

 private:
  int64_t& offset_;
  std::function<void(std::string_view)> on_line_;
  std::string pending_;
  bool after_return_ = false;
};

void check_job_name(const std::string& name) {
  constexpr size_t kLongest = 100;
  if (!is_made_of(name, "._-") || !is_made_of(name.substr(0, 1), "") || name.size() > kLongest) {
    reject("'{}' cannot name a job; use up to {} letters, digits, '.', '_' and '-', starting with a letter or a digit",
           name, kLongest);
  }
}

Variables mail_settings_for(const JobRequest& request) {
  if (request.notify.empty()) return {};
  check_mail_address(request.notify, "--notify");
  return MailServer(Settings::load()).variables();
}

std::string next_number(const Workers& workers) {
  int64_t highest = 0;
  for (const JobRecord& job : list_jobs(workers)) highest = std::max(highest, parse_integer(job.name).value_or(0));
  return std::to_string(static_cast<uint64_t>(highest) + 1);
}

}  // namespace

std::string job_state_name(JobState state) {
  constexpr std::array kNames = {"queued", "running", "succeeded", "failed", "cancelled", "lost"};
  return kNames.at(static_cast<size_t>(state));
}

void check_request(const JobRequest& request) {
  if (!request.name.empty()) check_job_name(request.name);
  mail_settings_for(request);
}

std::string submit_job(const Workers& workers, const JobRequest& request) {
  const Variables mail = mail_settings_for(request);
  if (!mail.empty()) ship_package(workers);
  std::string name = request.name.empty() ? next_number(workers.all()) : request.name;
  check_job_name(name);
  const Words arguments = {
      "submit",       name,          request.folder.empty() ? "." : request.folder, shell_line(request.command),
      request.notify, workers.tpu(), std::to_string(workers.list().at(0).index)};
  const Words command = request.in_container ? in_container(request.command, request.variables) : request.command;
  const std::vector<std::string> answers =
      workers.check({.words = bash(kQueueScript, arguments + command),
                     .input = shell_exports(request.variables) + '\0' + shell_exports(mail) + '\0'},
                    "submit the job");
  const auto kept = std::ranges::count(answers, "kept\n");
  if (kept > 0 && request.name.empty()) {
    fail("another job took the number {} at the same moment; see `ablate job list`, and submit again", name);
  }
  if (kept == std::ssize(answers)) log_info("the job {} is there already, so it is not started again", name);
  return name;
}

std::vector<JobRecord> list_jobs(const Workers& workers) {
  std::vector<JobRecord> jobs;
  const std::vector<std::string> listings = workers.check({bash(kQueueScript, {"list"})}, "list the jobs");
  for (size_t place = 0; place < listings.size(); ++place) {
    const Words fields = split(listings[place], '\0');
    std::multimap<int64_t, JobRecord> in_order;
    for (size_t first = 0; first + kFields <= fields.size(); first += kFields) {
      in_order.emplace(number_in(&fields[first], kSubmitted), record_from(workers.list()[place], &fields[first]));
    }
    for (auto& [time, job] : in_order) jobs.push_back(std::move(job));
  }
  return jobs;
}

void cancel_job(const Workers& workers, const std::string& name) {
  constexpr int kSecondsOfGrace = 15;
  check_job_name(name);
  workers.check({bash(kQueueScript, {"cancel", name, std::to_string(kSecondsOfGrace)})}, "cancel the job " + name);
}

JobWatcher::JobWatcher(Workers workers, std::string name, Workers::OnLine on_line)
    : workers_(std::move(workers)),
      name_(std::move(name)),
      on_line_(std::move(on_line)),
      offsets_(workers_.list().size()) {
  check_job_name(name_);
}

std::vector<JobRecord> JobWatcher::watch(int64_t seconds) {
  std::mutex turn;
  std::vector<JobRecord> records(offsets_.size());
  workers_.each([&](const Host& worker, size_t place) {
    // The log may grow between its reading and the job's end, and is then read once more.
    for (bool is_complete = false; !is_complete;) {
      LogReader reader(offsets_[place], [&](std::string_view line) {
        const std::scoped_lock lock(turn);
        on_line_(worker, line);
      });
      Words arguments = {"watch", name_, std::to_string(seconds)};
      if (on_line_) arguments.push_back(std::to_string(offsets_[place]));
      ProcessOptions options = kCaptured;
      options.output = ProcessOptions::Stream::kLines;
      options.on_line = [&](std::string_view piece, bool /*is_of_errors*/) {
        if (on_line_) reader.take(piece);
      };
      const ProcessResult result = workers_.run_on(worker, {bash(kQueueScript, arguments)}, options);
      if (result.status != 0) fail("cannot read the job {} on {}: {}", name_, workers_.describe(worker), result.errors);
      // What comes before the first null is not ours.
      const Words fields = split(result.errors, '\0');
      if (fields.size() <= kFields) return;
      records[place] = record_from(worker, &fields[1]);
      is_complete = !on_line_ || !records[place].has_ended() || reader.finish(number_in(&fields[1], kLogSize));
    }
  });
  std::erase_if(records, [](const JobRecord& record) { return record.name.empty(); });
  return records;
}

std::vector<JobRecord> JobWatcher::wait(double patience) {
  constexpr int64_t kSecondsAConnection = 60;
  for (int failures = 0;;) {
    const std::vector<int64_t> before = offsets_;
    try {
      std::vector<JobRecord> records = watch(kSecondsAConnection);
      if (std::ranges::all_of(records, &JobRecord::has_ended)) return records;
      failures = 0;
    } catch (const ConnectionLost& error) {
      constexpr int kMostFailures = 20;
      failures = offsets_ == before ? failures + 1 : 0;
      if (failures == kMostFailures) throw;
      log_warning("{}; the job goes on, and we connect again", error.what());
      workers_.wait_until_reachable(patience);
    }
  }
}

}  // namespace ablate::cloud
