#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/cli/worker_flags.h"
#include "ablate/cloud/remote/attended.h"
#include "ablate/cloud/remote/container.h"
#include "ablate/cloud/remote/package.h"
#include "ablate/cloud/remote/ssh/connect.h"
#include "ablate/cloud/remote/workspace.h"

namespace ablate {

using namespace cloud;

void WorkerFlags::add_to(const Command& command, const std::string& usual_workers) {
  CloudFlags::add_to(command, {Key::kTpuName, Key::kZone});
  worker = usual_workers;
  command.option("--worker", worker, usual_workers == "all" ? "all, or numbers such as 0,2" : "its number");
}

void WorkerFlags::add_command(const Command& command) {
  command.option("--dir", folder, "the folder here that stands for src");
  command.flag("--container", in_container, "run it in the container");
  command.option("--env", variables, "NAME=VALUE, or NAME for its value here or in .env");
  command.rest(words);
}

Workers WorkerFlags::workers(Session& session) const { return required(workers_if_allowed(session)); }

std::optional<Workers> WorkerFlags::workers_if_allowed(Session& session) const {
  return connect_if_allowed(session, require_tpu(session), worker);
}

namespace {

struct FileFlags : WorkerFlags {
  std::vector<std::string> files;
  bool all = false;
  bool watch = false;
  bool restart = false;
  bool pull = false;
  bool prune = false;
  std::string requirements;
};

std::string lines_of(const std::vector<std::string>& files) { return files.empty() ? "" : join(files, "\n") + "\n"; }

void sync_files(const FileFlags& flags) {
  const bool sends = flags.all || !flags.files.empty() || flags.watch || (flags.folder != "." && !flags.pull);
  if (flags.all && !flags.files.empty()) reject("give files or --all, not both");
  if (flags.pull && sends) reject("--pull fetches all of models and logs; give it no files, --all or --watch");
  if (!sends && !flags.pull && !flags.restart && flags.requirements.empty()) {
    reject("say what to sync: files, --all, --dir FOLDER, --pull or --requirements FILE");
  }
  Session session = flags.session();
  Sources sources(sends ? flags.folder : ".", flags.files, session.settings.others());
  if (!flags.requirements.empty()) read_file(flags.requirements);
  const std::optional<Workers> workers = flags.pull ? flags.workers(session) : flags.workers_if_allowed(session);

  const auto finish = [&](const Words& files) {
    if (flags.restart && session.will("restart the container")) restart_container(*workers);
    if (files.empty() && (sends || flags.pull)) log_info("all is up to date");
    flags.show(session, {{"files", files}}, lines_of(files));
  };
  const Words files = flags.pull ? pull_results(session, *workers, flags.folder)
                      : sends    ? push_sources(session, workers, sources)
                                 : Words{};
  if (!flags.requirements.empty() && session.will("install " + flags.requirements)) {
    install_requirements(*workers, flags.requirements, flags.in_container);
  }
  finish(files);
  if (flags.watch && !flags.dry_run) watch_sources(session, *workers, sources, finish);
}

void scrap_files(const FileFlags& flags) {
  if (!flags.all && !flags.prune && flags.files.empty()) reject("say what to remove: files, --all or --prune");
  if (flags.all && !flags.files.empty()) reject("give files or --all, not both");
  Scrap request{.all = flags.all};
  for (const std::string& file : flags.files) request.names.push_back(inner_name(file));
  if (!fs::is_directory(flags.folder)) reject("--dir: there is no folder {}", flags.folder);
  if (flags.prune) request.pruned_to = flags.folder;
  Session session = flags.session();
  const Words files = scrap(session, flags.workers(session), request);
  if (files.empty()) log_info("there are no such files");
  flags.show(session, {{"files", files}}, lines_of(files));
}

void exec_command(const WorkerFlags& flags) {
  check_command(flags.words);
  Session session = flags.session();
  Execution execution{{}, read_variables(flags.variables, session.settings.others()), flags.in_container, flags.json};
  const std::optional<Workers> workers = flags.workers_if_allowed(session);
  execution.command = prepare_script(session, workers, flags.folder, flags.words);
  Json outcomes = Json::array();
  int status = 0;
  if (flags.dry_run) {
    session.will("run " + shell_line(execution.command));
  } else {
    for (const ProcessResult& result : execute(*workers, execution)) {
      const Host& worker = workers->list()[outcomes.size()];
      outcomes.push_back(
          {{"worker", worker.index}, {"status", result.status}, {"output", result.output}, {"errors", result.errors}});
      if (result.status != 0 && workers->list().size() > 1) {
        log_info("exit status {} on {}", result.status, workers->describe(worker));
      }
      if (status == 0) status = result.status;
    }
  }
  flags.show(session, {{"workers", outcomes}});
  if (status != 0) throw ExitStatus{status};
}

// With --dry-run or --json, shows the command and does not run it.
void run_ssh(const WorkerFlags& flags, Words (*command_for)(const Workers&, const Host&, const Words&)) {
  Session session = flags.session();
  const std::optional<Workers> workers = flags.workers_if_allowed(session);
  if (workers && workers->list().size() > 1) reject("--worker takes one number here; `ablate exec` runs on several");
  const Words command = workers ? command_for(*workers, workers->list().front(), flags.words) : Words{};
  if (flags.dry_run || flags.json) return flags.show(session, {{"command", command}}, shell_line(command) + "\n");
  const int status = run_process(command, {.inherits_input = true}).status;
  if (status != 0) throw ExitStatus{status};
}

void verify(const WorkerFlags& flags) {
  Session session = flags.session();
  const std::optional<Workers> workers = flags.workers_if_allowed(session);
  Json reports = Json::array();
  std::string text;
  if (session.will("install ablate and libtpu, and check the devices")) {
    ship_package(*workers);
    provide_plugin(*workers, Platform::kTpu);
    for (const std::string& report : verify_devices(*workers)) {
      const Host& worker = workers->list()[reports.size()];
      text += strf("{}\n{}", workers->describe(worker), report);
      reports.push_back({{"worker", worker.index}, {"report", report}});
    }
  }
  flags.show(session, {{"workers", reports}}, text);
}

}  // namespace

void add_tpu_worker_commands(const Command& tpu) {
  const Command check = tpu.add("verify", "Install ablate and libtpu on each worker, and check every device");
  check.action<WorkerFlags>(verify).add_to(check);

  const Command ssh = tpu.add("ssh", "Open a shell on a worker, or run the command that follows the flags");
  auto& login = ssh.action<WorkerFlags>([](const WorkerFlags& flags) { run_ssh(flags, login_command); });
  login.add_to(ssh, "0");
  ssh.rest(login.words);

  const Command tunnel = tpu.add("tunnel", "Bring a worker's TensorBoard and API to this machine, until Ctrl-C");
  auto& ports = tunnel.action<WorkerFlags>([](const WorkerFlags& flags) { run_ssh(flags, tunnel_command); });
  ports.add_to(tunnel, "0");
  tunnel.option("--port", ports.words, "PORT or LOCAL:REMOTE; by default 6006 and 5000");
}

void add_workspace_commands(const Command& program) {
  const Command send = program.add("sync", "Send changed files to the workers' src, or fetch their models and logs");
  auto& sent = send.action<FileFlags>(sync_files);
  sent.add_to(send);
  send.arguments("FILES", sent.files, "files or folders, inside --dir");
  send.flag("--all", sent.all, "everything but secrets and caches");
  send.option("--dir", sent.folder, "the folder here that stands for src, or that --pull fills");
  send.flag("--watch", sent.watch, "keep sending changes");
  send.flag("--restart", sent.restart, "then restart the container");
  send.flag("--pull", sent.pull, "fetch models and logs");
  send.option("--requirements", sent.requirements, "install this file's Python packages");
  send.flag("--container", sent.in_container, "install them in the container");

  const Command run = program.add("exec", "Run the script or command that follows the flags on the workers");
  auto& command = run.action<WorkerFlags>(exec_command);
  command.add_to(run);
  command.add_command(run);

  const Command remove = program.add("scrap", "Remove files from the workers' src");
  auto& removed = remove.action<FileFlags>(scrap_files);
  removed.add_to(remove);
  removed.add_yes(remove);
  remove.arguments("FILES", removed.files, "files or folders, inside src");
  remove.flag("--all", removed.all, "everything in src");
  remove.flag("--prune", removed.prune, "whatever is not in --dir");
  remove.option("--dir", removed.folder, "the folder here that stands for src");
}

}  // namespace ablate
