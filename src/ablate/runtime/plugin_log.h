#pragma once

#include <string>
#include <vector>

namespace ablate {

// Has plugins log their errors and nothing less, unless TF_CPP_MIN_LOG_LEVEL says otherwise. Call it before one loads.
void limit_plugin_logs();

// What a forked process writes to standard error behind the log's back. A plugin logs errors that it recovers from, so
// they are shown only beside a failure; but they are all that explains an abort, so they must outlive the process.
class PluginLog {
 public:
  PluginLog();
  PluginLog(const PluginLog&) = delete;
  PluginLog& operator=(const PluginLog&) = delete;
  ~PluginLog();

  // In the child. It does nothing for a user who has asked for more of the plugin's log.
  void capture() const;

  // Both use up what has been kept so far, in either process.
  // Shows its end, and gives `failure` with the plugin's last errors, on one line.
  std::string explain(const std::string& failure) const;
  // Shows only what is not the plugin's, such as a block's own prints.
  void dismiss() const;

 private:
  std::vector<std::string> take() const;

  int writer_;
  int reader_;  // its position is shared across the fork
};

}  // namespace ablate
