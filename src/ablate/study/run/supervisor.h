#pragma once

#include <algorithm>

#include "ablate/runtime/backend.h"
#include "ablate/train/checkpoint.h"

// Plugins can abort, and libtpu admits one process. So the work happens in one forked worker that owns all the
// devices, under a supervisor that loads no plugin and restarts it.
namespace ablate {

class TrainingPrograms;

// Jobs that share their programs and run at the same time on one device, each on its own thread.
struct RunGroup {
  std::vector<size_t> jobs;
  std::shared_ptr<TrainingPrograms> programs;  // made by the first to be prepared
  std::mutex alone;                            // for those that cannot go on together
};

// Of the next group, when `left` jobs could join it and `each_lane` jobs in all come to a device. Groups are
// as even as can be, and never so large that a device is left without one.
inline int64_t group_size(int64_t left, int64_t most_together, int64_t each_lane) {
  return divide_up(left, divide_up(left, std::max<int64_t>(1, std::min(most_together, each_lane))));
}

// What the worker lends to a job.
struct JobContext {
  Backend& backend;
  Mesh mesh;
  ProcessGroup process_group;
  bool careful = false;  // the job has crashed before, so it should take no optional risk
  RunGroup* group = nullptr;
  std::function<void(double share)> report_progress = [](double) {};
};

// A piece of work that survives being stopped at any moment and started again.
class Job {
 public:
  virtual ~Job() = default;

  virtual std::string label() const = 0;
  // Jobs with one key share their programs.
  virtual std::string program_key() const = 0;
  // Its share of the time, in any unit.
  virtual double cost() const = 0;
  // Whether it takes all the devices, or one.
  virtual bool spreads(const Backend& backend) const = 0;
  // The largest group that it would join.
  virtual int64_t most_together(const Backend& /*backend*/) const { return 1; }

  // Starts its compiles and returns. It may be called more than once, but from one thread at a time.
  virtual void prepare(const JobContext& context) = 0;
  virtual void run(const JobContext& context) = 0;
  // In either process.
  virtual void record_crash(const std::string& cause) = 0;
};

using Jobs = std::vector<std::shared_ptr<Job>>;

// Returns once each job is done or has its crash recorded. Throws what stops them all, such as a full disk.
// The calling process must have no other threads and no plugin.
void supervise(const Jobs& jobs, const BackendOptions& options);

}  // namespace ablate
