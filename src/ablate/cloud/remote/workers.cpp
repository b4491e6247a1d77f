#include "ablate/cloud/remote/workers.h"

#include <algorithm>
#include <mutex>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/base/shell_quote.h"
#include "ablate/cloud/remote/package.h"
#include "ablate/cloud/rest.h"
#include "ablate/cloud/tpu.h"

namespace ablate::cloud {
namespace {

constexpr int kSshFailed = 255;
// Addresses pass from one machine to the next, so keys are pinned to this name, in a file for each set of keys.
constexpr const char* kHostAlias = "ablate-worker";

// Without a terminal nothing tells a command that its client has gone, and it would keep the TPU to itself.
constexpr const char* kAttended = R"sh(
session=$1
shift
(while kill -0 "$session"; do sleep 1; done; kill -TERM 0) </dev/null >/dev/null 2>&1 &
trap "kill $! 2>/dev/null" EXIT
"$@")sh";

std::string proxy_option(const Words& command) { return "ProxyCommand=" + join(split(shell_line(command), '%'), "%%"); }

// ssh splits an option's value at spaces, and expands '%'.
std::string path_option(std::string_view name, const fs::path& path) {
  std::string option = strf("{}=\"", name);
  for (const char c : fs::absolute(path).string()) {
    option += c == '%' ? "%%" : c == '"' || c == '\\' ? strf("\\{}", c) : std::string(1, c);
  }
  return option + "\"";
}

fs::path pinned_keys_file(const Host& worker) {
  std::string lines;
  for (const std::string& key : worker.host_keys) {
    if (is_made_of(key, " +/=-@.")) lines += strf("{} {}\n", kHostAlias, key);
  }
  fs::path file = cache_directory() / "host-keys" / sha256(lines + worker.first_use).substr(0, 32);
  if (!fs::exists(file)) write_file(file, lines);
  return file;
}

std::string advice_for(std::string_view errors) {
  if (errors.find("Host key verification failed") != std::string_view::npos) {
    return "the server's key is not the one that Google lists for it, so nothing was sent; if the TPU was just "
           "replaced, try again";
  }
  const std::string said(trim(errors).empty() ? "the connection broke" : trim(errors));
  if (errors.find("Permission denied") != std::string_view::npos) {
    return said +
           " (with OS Login you need the role Compute OS Admin Login, and a new TPU may need TPU_LOGIN=os-login)";
  }
  return said + " (`ablate tpu status` shows whether it was preempted, and `ablate cloud check` tests the firewall)";
}

}  // namespace

void require_program(const std::string& name, std::string_view remedy) {
  if (!find_program(name)) fail("{} is needed, and is not in PATH; {}", name, remedy);
}

SshKey SshKey::load() {
  require_program("ssh-keygen", "install OpenSSH's client");
  const fs::path folder = state_directory() / "ssh";
  FileLock lock(folder / "lock");
  lock.lock();
  const fs::path file = folder / "id_ed25519";
  const fs::path public_file = folder / "id_ed25519.pub";
  std::error_code absent;
  if (!fs::exists(file) || fs::is_empty(public_file, absent) || absent) {
    fs::remove(file);
    const ProcessResult made =
        run_process({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", kLoginName, "-f", file}, kCaptured);
    if (made.status != 0) fail("cannot make an ssh key in {}: {}", folder.string(), trim(made.errors));
  }
  return {file, std::string(trim(read_file(public_file)))};
}

Workers::Workers(std::string tpu, std::vector<Host> workers)
    : tpu_(std::move(tpu)), workers_(std::move(workers)), slice_(workers_), key_(SshKey::load()) {
  for (const Host& worker : workers_) {
    if (!is_made_of(worker.address, ".:")) fail("{} has no address", describe(worker));
  }
}

Workers Workers::only(int64_t index) const { return choose(std::to_string(index)); }

Workers Workers::choose(const std::string& which) const {
  if (which == "all") return *this;
  std::vector<int64_t> wanted;
  for (const std::string& word : split(which, ',')) wanted.push_back(parse_integer(word).value_or(-1));
  if (wanted.empty() ||
      std::ranges::any_of(wanted, [&](int64_t index) { return index < 0 || index >= std::ssize(slice_); })) {
    reject("--worker cannot be '{}'; give all, or numbers from 0 to {}", which, std::ssize(slice_) - 1);
  }
  Workers chosen = *this;
  std::erase_if(chosen.workers_, [&](const Host& worker) { return std::ranges::count(wanted, worker.index) == 0; });
  return chosen;
}

void Workers::each(const std::function<void(const Host&, size_t)>& work) const {
  // A thread each, since the programs on a slice wait for one another.
  parallel_for(
      std::ssize(workers_), [&](int64_t place) { work(workers_[place], place); }, static_cast<int>(workers_.size()));
}

void Workers::wait_until_reachable(double seconds, const std::function<bool()>& gives_up) const {
  std::mutex turn;
  each([&](const Host& worker, size_t /*place*/) {
    std::string problem;
    const auto lets_us_in = [&] {
      try {
        run_on(worker, {{"true"}}, kCaptured);
        return true;
      } catch (const ConnectionLost& error) {
        if (problem.empty()) log_info("waiting for ssh on {}", describe(worker));
        problem = error.what();
        if (const std::scoped_lock lock(turn); gives_up && gives_up()) throw;
        return false;
      }
    };
    if (!wait_until(lets_us_in, seconds)) throw ConnectionLost(problem);
  });
}

std::vector<ProcessResult> Workers::run(const RemoteCommand& command) const {
  std::vector<ProcessResult> results(workers_.size());
  each([&](const Host& worker, size_t place) { results[place] = run_on(worker, command, kCaptured); });
  return results;
}

std::vector<std::string> Workers::check(const RemoteCommand& command, std::string_view purpose) const {
  std::vector<std::string> outputs;
  for (ProcessResult& result : run(command)) {
    if (result.status != 0) {
      const std::string_view said = trim(trim(result.errors).empty() ? result.output : result.errors);
      fail("cannot {} on {}: {}", purpose, describe(workers_[outputs.size()]),
           said.empty() ? strf("exit status {}", result.status) : said);
    }
    outputs.push_back(std::move(result.output));
  }
  return outputs;
}

ProcessResult Workers::run_on(const Host& worker, const RemoteCommand& command, ProcessOptions options) const {
  options.input = command.input;
  ProcessResult result = run_process(ssh(worker) + Words{"-T", worker.address, remote_line(worker, command)}, options);
  if (!command.is_attended) check_connection(worker, result);
  return result;
}

void Workers::check_connection(const Host& worker, const ProcessResult& result) const {
  if (result.status != kSshFailed && result.signal == 0) return;
  throw ConnectionLost(strf("cannot reach {} at {}: {}", describe(worker), worker.address, advice_for(result.errors)));
}

// The user's own configuration still applies, for a jump host, but cannot loosen any of this.
Words Workers::ssh(const Host& worker) const {
  Words words = {"ssh", "-l", worker.login};
  if (!worker.proxy.empty()) words.insert(words.end(), {"-o", proxy_option(worker.proxy)});
  const char* checking = worker.first_use.empty() ? "StrictHostKeyChecking=yes" : "StrictHostKeyChecking=accept-new";
  for (const std::string& option :
       Words{path_option("IdentityFile", key_.file), "IdentitiesOnly=yes", "BatchMode=yes",
             path_option("UserKnownHostsFile", pinned_keys_file(worker)), "GlobalKnownHostsFile=/dev/null",
             strf("HostKeyAlias={}", kHostAlias), checking, "CheckHostIP=no", "UpdateHostKeys=no",
             "NoHostAuthenticationForLocalhost=no", "ControlPath=none", "ForwardAgent=no", "ForwardX11=no",
             "RemoteCommand=none", "Port=22", "ConnectTimeout=20", "ServerAliveInterval=10", "ServerAliveCountMax=6",
             "LogLevel=ERROR"}) {
    words.insert(words.end(), {"-o", option});
  }
  return words;
}

std::string Workers::remote_line(const Host& worker, const RemoteCommand& command) const {
  std::string line =
      strf(R"(cd && export PATH="$HOME/{}/bin:$HOME/.local/bin:$PATH" ABLATE_WORKER={} ABLATE_WORKERS={})",
           kPackageFolder, worker.index, std::ssize(slice_));
  if (!command.folder.empty()) line += strf(" && mkdir -p -- {0} && cd -- {0}", shell_word(command.folder));
  if (command.is_attended) {
    return strf(R"({} && exec {} "$PPID" {})", line, shell_line(bash(kAttended)), shell_line(command.words));
  }
  return strf("{} && {}; exit $(($? == 255 ? 254 : $?))", line, shell_line(command.words));
}

std::string Workers::describe(const Host& worker) const { return strf("worker {} of {}", worker.index, tpu_); }

}  // namespace ablate::cloud
