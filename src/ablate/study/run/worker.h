#pragma once

#include "ablate/runtime/plugin_log.h"
#include "ablate/study/run/supervisor.h"

namespace ablate {

// What a worker tells its supervisor, a line each: the letter, then a job's number or a message.
enum class Event : char { kStarted = 'S', kEnded = 'E', kBadInput = 'I', kFailed = 'F' };

// Does the jobs with these numbers, reports through `pipe`, and ends the process. A careful worker takes one job at a
// time and compiles nothing ahead, so that a crash can only be that job's.
[[noreturn]] void work(const Jobs& jobs, const std::vector<size_t>& numbers, const BackendOptions& options,
                       bool careful, int pipe, const PluginLog& plugin_log);

}  // namespace ablate
