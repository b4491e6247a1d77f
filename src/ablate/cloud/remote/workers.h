#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ablate/base/error.h"
#include "ablate/base/process.h"
#include "ablate/cloud/remote/ssh/shell.h"

namespace ablate::cloud {

// Folders on a worker. Like every relative path there, they start from the home folder.
inline constexpr const char* kWorkspace = "ablate";  // holds src, models and logs
inline constexpr const char* kSourceFolder = "ablate/src";

inline const ProcessOptions kCaptured{.output = ProcessOptions::Stream::kCapture,
                                      .errors = ProcessOptions::Stream::kCapture};

// Throws an error that says how to get a program that this machine lacks.
void require_program(const std::string& name, std::string_view remedy);

// Our key pair, which is made on first use.
struct SshKey {
  static SshKey load();

  fs::path file;
  std::string public_key;  // for TpuSpec::ssh_key
};

// ssh could not connect, or the connection broke. A preemption first shows like this.
class ConnectionLost : public Error {
 public:
  using Error::Error;
};

// A worker, as ssh reaches it.
struct Host {
  int64_t index = 0;
  std::string address;
  std::vector<std::string> host_keys;  // "ssh-ed25519 AAAA..."; a server with any other key is refused
  // Where Google lists no keys: a name under which the first key that is seen is kept, and no other taken.
  std::string first_use;
  std::string login;
  Words proxy;  // the command that leads there, if the address alone does not
};

// What a command finds on the worker: `ablate` and pip's programs in PATH, and ABLATE_WORKER and ABLATE_WORKERS.
struct RemoteCommand {
  Words words;         // arrive unchanged
  std::string folder;  // made if it is missing
  std::string input;   // the place for secrets, which a command line would show to `ps`
  // The user's own: it is stopped when the connection ends, and may exit with 255. From others that becomes 254, since
  // 255 is how ssh reports a lost connection.
  bool is_attended = false;
};

// All the workers of a TPU, or some of them. It holds no connection, so it is cheap to copy.
class Workers {
 public:
  using OnLine = std::function<void(const Host&, std::string_view line)>;

  Workers(std::string tpu, std::vector<Host> workers);

  const std::string& tpu() const { return tpu_; }
  const std::vector<Host>& list() const { return workers_; }
  Workers all() const { return {tpu_, slice_}; }
  Workers only(int64_t index) const;
  // As --worker gives it: "all", or numbers such as "0,2".
  Workers choose(const std::string& which) const;

  // Calls `work` for each worker at once, with its place in list(), and rethrows the first worker's exception.
  void each(const std::function<void(const Host&, size_t)>& work) const;

  // Returns when every worker lets us in. Throws ConnectionLost after `seconds`, or when `gives_up`, which is asked
  // between tries, by one thread at a time.
  void wait_until_reachable(double seconds, const std::function<bool()>& gives_up = {}) const;

  // Runs on each worker at once, and captures the output. Throws ConnectionLost, but not for an exit status.
  std::vector<ProcessResult> run(const RemoteCommand& command) const;
  // The same, giving each standard output. A failure throws "cannot {purpose} on worker N of TPU: {its message}".
  std::vector<std::string> check(const RemoteCommand& command, std::string_view purpose) const;
  // On one worker, with the streams that `options` asks for. Throws ConnectionLost, unless the command is attended.
  ProcessResult run_on(const Host& worker, const RemoteCommand& command, ProcessOptions options) const;

  // ssh with our key and the worker's pinned keys; flags, the address and a command may follow.
  Words ssh(const Host& worker) const;
  // The command as ssh takes it.
  std::string remote_line(const Host& worker, const RemoteCommand& command) const;
  // Throws ConnectionLost if ssh's status says so.
  void check_connection(const Host& worker, const ProcessResult& result) const;
  // "worker 1 of NAME"
  std::string describe(const Host& worker) const;

 private:
  std::string tpu_;
  std::vector<Host> workers_;
  std::vector<Host> slice_;
  SshKey key_;
};

}  // namespace ablate::cloud
