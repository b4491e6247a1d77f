#pragma once

#include "ablate/study/command/devices.h"
#include "ablate/study/command/out_folder.h"
#include "ablate/study/run/run_job.h"

namespace ablate {

class LogFile;
struct RunResult;

// A run of the user's own command.
class CommandJob : public RunJob {
 public:
  enum class End : uint8_t {
    kScored,
    kCrashed,
    kUnscored,  // the script ended well, but its scores cannot be used; other runs would very likely fare the same
  };

  using RunJob::RunJob;

  // Throws InputError if its program is not there.
  void check_program() const;
  // Runs it to its end, and records that. Throws what stops all runs, such as a full disk.
  End run(const ScriptDevice& device);
  // Why it did not score.
  const std::string& problem() const { return problem_; }
  void tidy() const override;

 private:
  std::string scores_key() const { return folder_ + "/out/scores.json"; }
  std::vector<std::string> words(const fs::path& config, const fs::path& out) const;
  void write_config(const Checksums& inputs) const;
  std::string run_script(const ScriptDevice& device, OutFolder& out, LogFile& log, std::string& last_lines) const;
  RunResult result_of(std::string_view scores) const;
  RunResult read_result(const OutFolder& out) const;
  std::optional<RunResult> refused_result() const;
  void forget_written_files() const;
  void record(const RunResult& result, const ScriptDevice& device, const std::string& when) const;

  std::string problem_;
};

}  // namespace ablate
