#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "ablate/server/study_directory.h"

namespace ablate::server {

struct Submission {
  enum class State : uint8_t { kQueued, kRunning, kFinished, kFailed, kCancelled };

  bool is_live() const { return state <= State::kRunning; }
  std::string state_name() const;

  State state = State::kQueued;
  std::string error;
  std::string log;  // the end of what `ablate run` printed
};

// Runs the studies that are sent to the server, one after another, since each takes all the devices. They end with
// the server, and go on from their checkpoints when they are sent again.
class Submissions {
 public:
  // Only with `allows_code` may they name Python files and commands.
  Submissions(StudyDirectory directory, bool allows_code);
  ~Submissions();

  // Takes a study file's text, and gives the study's id. Both throw Refusal.
  std::string submit(const std::string& text);
  void cancel(const std::string& id);

  std::map<std::string, Submission> all() const;

 private:
  fs::path file_of(const std::string& id) const;
  void work();
  void run(const std::string& id);

  StudyDirectory directory_;
  bool allows_code_;
  fs::path folder_;  // of the study files, and so what their paths are relative to
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Submission> by_id_;
  std::deque<std::string> queue_;
  std::string running_;
  int process_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ablate::server
