#include "ablate/cloud/launch/host.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <future>
#include <thread>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/cloud/launch/script_bundle.h"
#include "ablate/cloud/launch/study_bundle.h"
#include "ablate/cloud/launch/watchdog.h"
#include "ablate/cloud/remote/mail.h"
#include "ablate/cloud/remote/package.h"
#include "ablate/cloud/rest.h"
#include "ablate/io/inputs.h"

namespace ablate::cloud {
namespace {

int64_t number_in(const char* variable, int64_t usual) {
  return parse_integer(environment(variable).value_or("")).value_or(usual);
}

class HostJob {
 public:
  HostJob(const std::string& study_folder, std::string job)
      : records_(BucketAddress::parse(study_folder)), job_(std::move(job)), job_spec_(records_.job_spec()) {}

  Ending work() {
    Ending ending = supervise([&] { return do_share(); });
    records_.write(job_, std::to_string(index_), ending);
    if (index_ > 0) return ending;
    for (int64_t other = 1; other < hosts_; ++other) {
      if (const Ending theirs = wait_for(other); ending.status == 0) ending = theirs;
    }
    ending.owes_mail = !notify(job_spec_, records_, ending);
    records_.write(job_, Records::kWholeJob, ending);
    tell_watchdog_of_end();
    return ending;
  }

 private:
  // Shows that we are alive while `task` runs, and ends it when there is no sense in going on.
  Ending supervise(const std::function<Ending()>& task) {
    std::future<Ending> result = std::async(std::launch::async, task);
    std::optional<Ending> reason;
    while (result.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
      if (!reason) reason = reason_to_stop();
      if (const int child = child_; reason && child > 0) ::kill(child, SIGKILL);
    }
    try {
      const Ending ending = result.get();
      return ending.status == 0 ? ending : reason.value_or(ending);
    } catch (const std::exception& error) {
      return reason.value_or(Ending{1, error.what()});
    }
  }

  std::optional<Ending> reason_to_stop() {
    if (job_is_out_of_time()) return Ending::out_of_budget();
    if (!beat() || !job_spec_.spans_hosts) return std::nullopt;
    // One run's hosts would wait for each other for ever.
    for (int64_t other = 0; other < hosts_; ++other) {
      if (auto ending = ending_of(other); ending && ending->status != 0) return ending;
    }
    return std::nullopt;
  }

  bool beat() {
    if (monotonic_seconds() < next_beat_) return false;
    next_beat_ = monotonic_seconds() + timeouts_.heartbeat();
    records_.write(job_, std::to_string(index_), std::nullopt);
    return true;
  }

  Ending do_share() {
    const fs::path root = fs::current_path() / "inputs";
    fetch_inputs(job_spec_, records_, root);
    // With `auto`, a TPU that has lost its devices would bill while the CPU did the work.
    const bool insists = job_spec_.device == "auto" && !environment("ABLATE_PJRT_PLUGIN");
    const std::string device = "--device=" + (insists ? "tpu" : job_spec_.device);
    ProcessOptions alone;
    if (hosts_ > 1) alone.environment.insert(lone_host_variables().begin(), lone_host_variables().end());
    if (Ending checked = run({"doctor", device}, alone); checked.status != 0) return checked;
    // A v6e has been seen to stay unusable after one process took its chips right behind another.
    if (environment(kTpuTypeVariable).value_or("").starts_with("v6e")) {
      log_info("letting the chips rest for {}", human_duration(timeouts_.rest()));
      std::this_thread::sleep_for(std::chrono::duration<double>(timeouts_.rest()));
    }

    Words words = {"run", root / job_spec_.study, "--out=" + records_.study_folder().str(), device,
                   strf("--devices={}", job_spec_.devices)};
    if (hosts_ > 1) words.push_back(strf("--{}={}/{}", job_spec_.spans_hosts ? "host" : "shard", index_, hosts_));
    for (const std::string& set : job_spec_.sets) words.push_back("--set=" + set);
    ProcessOptions options = job_spec_.spans_hosts ? ProcessOptions() : alone;
    options.environment[kInputRootVariable] = root;
    if (job_spec_.runs_command)
      options.environment["PATH"] = prepare_script(job_spec_, root, [&](int pid) { child_ = pid; });
    // The client prints the comparison.
    options.output = ProcessOptions::Stream::kDiscard;
    return run(words, options);
  }

  Ending run(Words words, ProcessOptions options) {
    constexpr std::string_view kError = "error: ";
    std::string problem;
    options.errors = ProcessOptions::Stream::kLines;
    options.on_line = [&](std::string_view line, bool) {
      if (line.starts_with(kError)) {
        problem = trim(line.substr(kError.size()));
      } else {
        std::fwrite(line.data(), 1, line.size(), stderr);
      }
    };
    options.on_start = [&](int pid) { child_ = pid; };
    words.insert(words.begin(), executable_path());
    const ProcessResult result = run_process(words, options);
    child_ = 0;
    // The machine is going down, or the job was cancelled: that is no ending of the study.
    if (result.signal == SIGTERM) std::raise(SIGTERM);
    if (problem.empty()) problem = strf("`ablate {}` ended with status {}", words[1], result.status);
    if (result.status == 0) return {};
    return {result.status == 2 ? 2 : 1, hosts_ > 1 ? strf("worker {}: {}", index_, problem) : problem};
  }

  // A host that restarts leaves no last word.
  std::optional<Ending> ending_of(int64_t other) {
    const Mark mark = records_.mark(job_, std::to_string(other)).value_or(Mark());
    auto& [time, heard] = signs_.try_emplace(other, mark.time, monotonic_seconds()).first->second;
    if (std::exchange(time, mark.time) != mark.time) heard = monotonic_seconds();
    if (mark.ending || monotonic_seconds() - heard <= static_cast<double>(timeouts_.idle)) return mark.ending;
    return Ending{1, strf("worker {} has fallen silent; the same command goes on from here", other)};
  }

  Ending wait_for(int64_t other) {
    std::optional<Ending> ending;
    const auto has_ended = [&] {
      ending = ending_of(other);
      if (!ending && job_is_out_of_time()) ending = Ending::out_of_budget();
      if (!ending && monotonic_seconds() > next_beat_) {
        next_beat_ = monotonic_seconds() + timeouts_.heartbeat();
        records_.write(job_, "0", records_.ending(job_, "0"));
      }
      return ending.has_value();
    };
    while (!wait_until(has_ended, 2)) {
    }
    return *ending;
  }

  Records records_;
  std::string job_;
  JobSpec job_spec_;
  Timeouts timeouts_ = Timeouts::from_environment();
  int64_t index_ = number_in("ABLATE_WORKER", 0);
  int64_t hosts_ = number_in("ABLATE_WORKERS", 1);
  double next_beat_ = 0;
  std::map<int64_t, std::pair<double, double>> signs_;  // of each host: its last mark's time, and ours when we saw it
  std::atomic<int> child_ = 0;
};

}  // namespace

void work_as_host(const std::string& study_folder, const std::string& job) {
  const Ending ending = HostJob(study_folder, job).work();
  if (ending.status != 0) fail("{}", ending.problem);
}

bool notify(const JobSpec& job_spec, const Records& records, const Ending& ending) {
  if (job_spec.notify.empty()) return true;
  try {
    const std::string folder = records.study_folder().str();
    const bool is_done = ending.status == 0;
    const std::string news = is_done ? open_store(folder)->read("report.md").value_or("") : ending.problem + "\n";
    MailServer(Settings::load())
        .send({job_spec.notify, strf("ablate: {} {}", job_spec.name, is_done ? "is done" : "has stopped"),
               strf("{}\nIt has taken {}.\nThe results are in {}. The same command brings them home.\n", news,
                    records.account().spending(), folder)});
    return true;
  } catch (const Error& error) {
    log_warning("no mail was sent to {}: {}", job_spec.notify, error.what());
    return false;
  }
}

void warn_of_lost_mail(const JobSpec& job_spec, const Tpu& sender) {
  if (job_spec.notify.empty() || sender.workers.empty() || !sender.workers.front().external_ip.empty()) return;
  log_warning(
      "{} has no external address, so it reaches a mail server on the internet only through Cloud NAT; without that, "
      "mail comes only if this command, without --detach, is running at the end",
      sender.name);
}

}  // namespace ablate::cloud
