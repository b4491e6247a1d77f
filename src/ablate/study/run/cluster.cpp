#include "ablate/study/run/cluster.h"

#include "ablate/base/log.h"

namespace ablate {
namespace {

constexpr const char* kSlurmIndex = "SLURM_ARRAY_TASK_ID";
constexpr const char* kKubernetesIndex = "JOB_COMPLETION_INDEX";

int64_t number_in(const char* variable) {
  const std::string text = environment(variable).value_or("");
  const int64_t number = parse_integer(text).value_or(-1);
  if (number < 0) reject("--shard auto: {} must be a whole number, not '{}'; give --shard I/N", variable, text);
  return number;
}

// Slurm counts from wherever the user likes, in any step.
Share place_in_array() {
  const int64_t first = number_in("SLURM_ARRAY_TASK_MIN");
  const int64_t span = number_in("SLURM_ARRAY_TASK_MAX") - first;
  const int64_t step = std::max<int64_t>(1, number_in("SLURM_ARRAY_TASK_STEP"));
  const int64_t count = number_in("SLURM_ARRAY_TASK_COUNT");
  const int64_t offset = number_in(kSlurmIndex) - first;
  if (span % step != 0 || span / step != count - 1 || offset < 0 || offset > span || offset % step != 0) {
    reject(
        "--shard auto: the array's {} tasks are not evenly spaced, so none knows its place; submit a range such as "
        "--array=0-3, or give the whole study's count with --shard auto/N",
        count);
  }
  return {offset / step, count};
}

}  // namespace

Share read_shard(const std::string& text) {
  const bool in_slurm = environment(kSlurmIndex).has_value();
  const bool in_cluster = in_slurm || environment(kKubernetesIndex);
  // An array may just as well have a study for each task, so only the user can tell.
  if (text.empty() && in_cluster) log_info("this task does the whole study; --shard auto would share it among them");
  if (text != "auto" && !text.starts_with("auto/")) return Share::parse(text, "--shard");
  if (!in_cluster) {
    reject("--shard {}: neither {} nor {} is set; use `sbatch --array` or `completionMode: Indexed`, or give I/N", text,
           kSlurmIndex, kKubernetesIndex);
  }
  if (text == "auto") {
    if (in_slurm) return place_in_array();
    reject("--shard auto: Kubernetes does not tell a pod how many there are; give the job's completions, as in auto/4");
  }
  const char* variable = in_slurm ? kSlurmIndex : kKubernetesIndex;
  const Share share = {number_in(variable), parse_integer(text.substr(text.find('/') + 1)).value_or(0)};
  if (share.index >= share.count) {
    reject("--shard {}: {} is {}; N must be the number of tasks, and they must count from 0", text, variable,
           share.index);
  }
  return share;
}

}  // namespace ablate
