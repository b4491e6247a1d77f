#include "ablate/study/command/command_queue.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <set>

#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/study/command/command_job.h"
#include "ablate/study/run_folder.h"

namespace ablate {
namespace {

bool has_scored_before(const RunJob& job, const Variant& variant) {
  return std::ranges::any_of(job.study().file.seeds, [&](int64_t seed) {
    return read_run(job.store(), run_folder(variant.name, seed), variant.run_hash(seed, 0)).is_done();
  });
}

class CommandQueue {
 public:
  explicit CommandQueue(const RunJobs& jobs) : bar_("all", static_cast<double>(jobs.size())) {
    for (const auto& job : jobs) waiting_.push_back(static_cast<CommandJob*>(job.get()));
  }

  void work_on(const ScriptDevice& device) {
    std::unique_lock lock(mutex_);
    while (CommandJob* job = take()) {
      ++running_;
      lock.unlock();
      try {
        const CommandJob::End end = job->run(device);
        lock.lock();
        note(*job, end);
      } catch (const std::exception&) {
        // Runs that are under way go on to their end, so that their work is kept.
        if (!lock.owns_lock()) lock.lock();
        if (!error_) error_ = std::current_exception();
      }
      --running_;
      changed_.notify_all();
      changed_.wait(lock, [&] { return running_ == 0 || !is_in_doubt(); });
    }
  }

  void conclude() const {
    if (error_) std::rethrow_exception(error_);
    const std::string rest = waiting_.empty() ? "" : strf("the other {} did not begin", waiting_.size());
    if (is_in_doubt() && !problem_.empty())
      reject("{}{}{}", problem_, rest.empty() ? "" : ". No run has scored, so ", rest);
    if (waiting_.empty()) return;
    if (is_in_doubt()) fail("no run has scored, and several variants crash alike, so {}", rest);
    log_warning("{} did not begin, since others of the same variant left no scores",
                count_of(std::ssize(waiting_), "run"));
  }

 private:
  bool is_in_doubt() const { return (!problem_.empty() || always_crashes_) && !has_scored_; }

  CommandJob* take() {
    if (error_ || is_in_doubt()) return nullptr;
    const auto next = std::ranges::find_if(waiting_, [&](const CommandJob* job) {
      const auto known = scores_.find(&job->variant());
      return known == scores_.end() || known->second;
    });
    if (next == waiting_.end()) return nullptr;
    CommandJob* job = *next;
    waiting_.erase(next);
    return job;
  }

  void note(const CommandJob& job, CommandJob::End end) {
    bar_.update(++ended_);
    if (end == CommandJob::End::kScored) has_scored_ = scores_[&job.variant()] = true;
    if (end == CommandJob::End::kScored) return;
    const auto has_scored = [&](const Variant& variant) { return has_scored_before(job, variant); };
    has_scored_ = has_scored_ || std::ranges::any_of(job.study().variants, has_scored);
    if (end == CommandJob::End::kUnscored) {
      problem_ = job.problem();
      scores_.emplace(&job.variant(), has_scored(job.variant()));
      return;
    }
    // As when the script fails only at its end, where it writes its scores.
    constexpr size_t kMostAlike = 8;
    std::multiset<std::string>& variants = crashes_[job.problem()];
    variants.insert(job.variant().name);
    if (variants.size() >= kMostAlike && *variants.begin() != *variants.rbegin()) always_crashes_ = true;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<CommandJob*> waiting_;
  int64_t running_ = 0;
  double ended_ = 0;
  bool has_scored_ = false;
  std::map<const Variant*, bool> scores_;  // false while its only runs that ended well left no scores
  std::string problem_;                    // of the last such run
  std::map<std::string, std::multiset<std::string>> crashes_;  // for each cause, the variants of its runs
  bool always_crashes_ = false;
  std::exception_ptr error_;
  ProgressBar bar_;
};

}  // namespace

void run_commands(const RunJobs& jobs, const RunOptions& options) {
  const std::vector<ScriptDevice> devices = script_devices(options.platform, options.devices);
  const int64_t lanes = std::min(std::ssize(devices), std::ssize(jobs));
  log_info("{} of the command, {} at a time on the {}", count_of(std::ssize(jobs), "run"), lanes,
           split(devices.front().name, ' ').front());
  CommandQueue queue(jobs);
  parallel_for(lanes, [&](int64_t lane) { queue.work_on(devices[lane]); }, static_cast<int>(lanes));
  queue.conclude();
}

}  // namespace ablate
