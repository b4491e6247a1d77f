#include "ablate/runtime/child_backend.h"

#include <sys/wait.h>

#include <cstring>

#include "ablate/base/error.h"
#include "ablate/base/files.h"
#include "ablate/base/forked.h"
#include "ablate/runtime/plugin_log.h"

namespace ablate {
namespace {

// The first byte of a child's answer.
enum class ChildOutcome : char { kDone = 'D', kBadInput = 'I', kFailed = 'F' };

std::string answer_of_child(const std::function<std::string(Backend&)>& work) {
  try {
    Backend backend({});
    return static_cast<char>(ChildOutcome::kDone) + work(backend);
  } catch (const InputError& error) {
    return static_cast<char>(ChildOutcome::kBadInput) + std::string(error.what());
  } catch (const std::exception& error) {
    return static_cast<char>(ChildOutcome::kFailed) + std::string(error.what());
  }
}

}  // namespace

std::string with_child_backend(const std::string& what, const std::function<std::string(Backend&)>& work) {
  const PluginLog plugin_log;
  const ForkedResult child = run_forked([&](int pipe) {
    plugin_log.capture();
    write_all(pipe, answer_of_child(work), "a pipe");
  });
  if (child.status != 0 || child.output.empty()) {
    const std::string cause = WIFSIGNALED(child.status) ? ::strsignal(WTERMSIG(child.status)) : "it gave no answer";
    throw Error(plugin_log.explain(strf("the process for {} died: {}", what, cause)));
  }
  const auto outcome = static_cast<ChildOutcome>(child.output.front());
  std::string answer = child.output.substr(1);
  if (outcome == ChildOutcome::kFailed) throw Error(plugin_log.explain(answer));
  plugin_log.dismiss();
  if (outcome == ChildOutcome::kBadInput) throw InputError(answer);
  return answer;
}

}  // namespace ablate
