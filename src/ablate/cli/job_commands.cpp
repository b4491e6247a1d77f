#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/clock.h"
#include "ablate/base/log.h"
#include "ablate/cli/worker_flags.h"
#include "ablate/cloud/remote/attended.h"
#include "ablate/cloud/remote/jobs.h"
#include "ablate/cloud/remote/mail.h"
#include "ablate/io/bucket/access.h"
#include "ablate/report/text_table.h"

namespace ablate {
namespace {

using namespace cloud;

struct JobFlags : WorkerFlags {
  std::string job;
  std::string notify;
  bool follow = false;
};

Json json_of(const std::vector<JobRecord>& jobs) {
  const auto time = [](int64_t seconds) { return seconds == 0 ? Json() : Json(seconds); };
  Json list = Json::array();
  for (const JobRecord& job : jobs) {
    const bool has_status = job.state == JobState::kSucceeded || job.state == JobState::kFailed;
    list.push_back({{"id", job.name},
                    {"worker", job.worker},
                    {"state", job_state_name(job.state)},
                    {"status", has_status ? Json(job.status) : Json()},
                    {"submitted", time(job.submitted)},
                    {"started", time(job.started)},
                    {"ended", time(job.ended)},
                    {"command", job.command}});
  }
  return list;
}

std::string table_of(const std::vector<JobRecord>& jobs) {
  TextTable table({{"job"}, {"worker", Align::kRight}, {"state"}, {"time", Align::kRight}, {"command"}});
  for (const JobRecord& job : jobs) {
    const double end = job.state == JobState::kRunning ? unix_seconds() : static_cast<double>(job.ended);
    table.add_row({job.name, std::to_string(job.worker),
                   job_state_name(job.state) + (job.state == JobState::kFailed ? strf(" ({})", job.status) : ""),
                   job.started == 0 || end == 0 ? "" : human_duration(std::max(0.0, end - job.started)), job.command});
  }
  return jobs.empty() ? "" : table.terminal();
}

void submit(const JobFlags& flags) {
  check_command(flags.words);
  Session session = flags.session();
  JobRequest request{.name = flags.job,
                     .variables = read_variables(flags.variables, session.settings.others()),
                     .notify = flags.notify,
                     .in_container = flags.in_container};
  check_request(request);
  const std::optional<Workers> workers = flags.workers_if_allowed(session);
  request.command = prepare_script(session, workers, flags.folder, flags.words);
  if (!session.will("submit " + shell_line(request.command))) return flags.show(session, {{"id", nullptr}});
  const std::string name = submit_job(*workers, request);
  flags.show(session, {{"id", name}}, name + "\n");
}

void list(const JobFlags& flags) {
  Session session = flags.session();
  const std::vector<JobRecord> jobs = list_jobs(flags.workers(session));
  if (jobs.empty()) log_info("there are no jobs");
  flags.show(session, {{"jobs", json_of(jobs)}}, table_of(jobs));
}

// The job that the flags name, or else the latest, on each worker that has it.
std::vector<JobRecord> find_job(const Workers& workers, const JobFlags& flags) {
  std::vector<JobRecord> jobs = list_jobs(workers);
  if (jobs.empty()) reject("{} has no jobs; `ablate job submit` starts one", workers.tpu());
  const auto earlier = [](const JobRecord& a, const JobRecord& b) { return a.submitted <= b.submitted; };
  const JobRecord* latest = jobs.data();
  for (const JobRecord& job : jobs) latest = earlier(*latest, job) ? &job : latest;
  const std::string name = flags.job.empty() ? latest->name : flags.job;
  std::erase_if(jobs, [&](const JobRecord& job) { return job.name != name; });
  if (jobs.empty()) reject("{} has no job '{}'; see `ablate job list`", workers.tpu(), name);
  return jobs;
}

double patience() { return static_cast<double>(seconds_in("ABLATE_CLOUD_PATIENCE", 600)); }

void logs(const JobFlags& flags) {
  Session session = flags.session();
  const Workers workers = flags.workers(session);
  const std::vector<JobRecord> job = find_job(workers, flags);
  Json lines = Json::array();
  JobWatcher watcher(workers, job.front().name, [&](const Host& worker, std::string_view line) {
    if (flags.json) return lines.push_back({{"worker", worker.index}, {"text", line}});
    print(job.size() == 1 ? strf("{}\n", line) : strf("[{}] {}\n", worker.index, line));
  });
  const std::vector<JobRecord> now = flags.follow ? watcher.wait(patience()) : watcher.watch(0);
  flags.show(session, {{"jobs", json_of(now)}, {"lines", lines}});
}

void await(const JobFlags& flags) {
  Session session = flags.session();
  const Workers workers = flags.workers(session);
  const std::vector<JobRecord> found = find_job(workers, flags);
  const std::vector<JobRecord> job = JobWatcher(workers, found.front().name).wait(patience());
  if (job.size() < found.size()) fail("the job {} has vanished from {}", found.front().name, workers.tpu());
  flags.show(session, {{"jobs", json_of(job)}}, table_of(job));
  for (const JobRecord& part : job) {
    if (part.status != 0) throw ExitStatus{part.status};
  }
}

void cancel(const JobFlags& flags) {
  Session session = flags.session();
  const Workers workers = flags.workers(session);
  std::vector<JobRecord> job = find_job(workers, flags);
  if (!std::ranges::all_of(job, &JobRecord::has_ended) && session.will("cancel the job " + flags.job)) {
    cancel_job(workers, flags.job);
    job = find_job(workers, flags);
  }
  flags.show(session, {{"jobs", json_of(job)}}, table_of(job));
}

}  // namespace

void add_job_commands(const Command& program) {
  const Command job = program.add("job", "Run commands on the workers, detached and in order");
  const auto add = [&](const char* name, const char* help, void (*work)(const JobFlags&)) {
    const Command command = job.add(name, help);
    auto& flags = command.action<JobFlags>(work);
    flags.add_to(command);
    return std::pair<Command, JobFlags&>(command, flags);
  };
  const auto [start, request] = add("submit", "Queue the script or command that follows the flags", submit);
  start.option("--id", request.job, "its name; by default the next number");
  start.option("--notify", request.notify, "an address to write to when it ends");
  request.add_command(start);
  add("list", "Show each job's state", list);
  const auto [read, log] = add("logs", "Print a job's output", logs);
  read.option("JOB", log.job, "by default the latest");
  read.flag("--follow", log.follow, "keep printing until it ends");
  const auto [wait, awaited] = add("wait", "Wait for a job, and exit with its status", await);
  wait.option("JOB", awaited.job, "by default the latest");
  const auto [stop, stopped] = add("cancel", "Stop a job, or take it out of the queue", cancel);
  stop.argument("JOB", stopped.job, "its name or number");

  const Command send = job.add("mail", "Send a message from this machine, as --notify does from a worker");
  Mail& mail = send.action<Mail>([](const Mail& message) {
    MailServer(Settings::load()).send(message);
    log_info("sent a message to {}", message.to);
  });
  mail = {.subject = "ablate: a test", .body = "The mail settings work."};
  send.argument("ADDRESS", mail.to, "the recipient");
  send.option("--subject", mail.subject, "one line");
  send.option("--body", mail.body, "plain text");
}

}  // namespace ablate
