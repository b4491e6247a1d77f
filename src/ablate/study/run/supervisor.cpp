#include "ablate/study/run/supervisor.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>

#include "ablate/base/forked.h"
#include "ablate/base/log.h"
#include "ablate/runtime/plugins.h"
#include "ablate/study/plan/run_memory.h"
#include "ablate/study/run/worker.h"

namespace ablate {
namespace {

// How a worker's life went.
struct Shift {
  std::set<size_t> ended;
  std::set<size_t> in_flight;
  std::string crash;  // empty if it ended in order
};

std::string cause_of(int status) {
  if (WIFEXITED(status))
    return WEXITSTATUS(status) == 0 ? "" : strf("the worker exited with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL)
    return strf("the worker was killed, as happens when the host's memory runs out; {}", kMemoryAdvice);
  return strf("the worker died of signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
}

Shift run_worker(const Jobs& jobs, const std::vector<size_t>& numbers, const BackendOptions& options, bool careful) {
  const PluginLog plugin_log;
  const auto [events, status] = run_forked([&](int pipe) { work(jobs, numbers, options, careful, pipe, plugin_log); });
  if (options.platform == Platform::kTpu) remove_stale_tpu_lock();

  Shift shift{.crash = cause_of(status)};
  for (const std::string& line : split(events, '\n')) {
    if (line.empty()) continue;
    const auto event = static_cast<Event>(line[0]);
    if (event == Event::kBadInput) {
      plugin_log.dismiss();
      throw InputError(line.substr(1));
    }
    if (event == Event::kFailed) throw Error(plugin_log.explain(line.substr(1)));
    const size_t number = std::stoul(line.substr(1));
    shift.in_flight.insert(number);
    if (event == Event::kEnded) shift.ended.insert(shift.in_flight.extract(number));
  }
  if (!shift.crash.empty()) shift.crash = plugin_log.explain(shift.crash);
  plugin_log.dismiss();
  return shift;
}

}  // namespace

// A job that was in flight at a crash gets one more try, alone. If that crashes too, it is to blame.
void supervise(const Jobs& jobs, const BackendOptions& options) {
  std::vector<size_t> waiting;
  waiting.reserve(jobs.size());
  for (size_t number = 0; number < jobs.size(); ++number) waiting.push_back(number);
  std::set<size_t> suspects;
  while (!waiting.empty()) {
    const bool careful = !suspects.empty();
    Shift shift = run_worker(jobs, careful ? std::vector(suspects.begin(), suspects.end()) : waiting, options, careful);
    if (!shift.crash.empty() && shift.in_flight.empty() && shift.ended.empty()) {
      fail("{} before any run began; `ablate doctor` checks the devices", shift.crash);
    }
    if (!shift.in_flight.empty() && options.rendezvous.hosts > 1)
      fail("{}; start the same command again on every host", shift.crash);
    for (const size_t number : shift.in_flight) {
      log_warning("{} {}: {}", jobs[number]->label(), careful ? "crashed" : "will be tried again", shift.crash);
      suspects.insert(number);
      if (!careful) continue;
      jobs[number]->record_crash(shift.crash);
      shift.ended.insert(number);
    }
    std::erase_if(waiting, [&](size_t number) { return shift.ended.contains(number); });
    std::erase_if(suspects, [&](size_t number) { return shift.ended.contains(number); });
  }
}

}  // namespace ablate
