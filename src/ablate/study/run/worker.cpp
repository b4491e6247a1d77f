#include "ablate/study/run/worker.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/graph/ops.h"
#include "ablate/io/access_error.h"
#include "ablate/runtime/memory/gpu_memory.h"
#include "ablate/tracking/wandb_run.h"

namespace ablate {
namespace {

void tell(int pipe, Event event, std::string text) {
  std::ranges::replace(text, '\n', ' ');
  const std::string line = static_cast<char>(event) + text + "\n";
  if (::write(pipe, line.data(), line.size()) < 0) ::_exit(1);
}

// Other threads may be mid-step, but all that they write is atomic.
[[noreturn]] void give_up(int pipe, const std::exception& error) {
  // The folder could be reached at the start, so rights that are lost since are no fault of the input.
  const bool is_input = dynamic_cast<const InputError*>(&error) != nullptr;
  const bool is_access = dynamic_cast<const AccessError*>(&error) != nullptr;
  tell(pipe, is_input && !is_access ? Event::kBadInput : Event::kFailed, error.what());
  ::_exit(1);
}

// Hosts meet in a sum over all the devices.
ProcessGroup process_group_of(Backend& backend, const Rendezvous& rendezvous) {
  if (backend.hosts() != rendezvous.hosts) {
    reject(
        "the devices are on {0} hosts; start the same command on each with --host I/{0}, or to use one TPU host alone "
        "set TPU_PROCESS_BOUNDS=1,1,1 and TPU_CHIPS_PER_PROCESS_BOUNDS=2,2,1",
        backend.hosts());
  }
  if (backend.hosts() == 1) return {};
  const Mesh mesh = backend.all_devices();
  Computation total{"meet", mesh.size()};
  total.output("total", sum(input("ones", DType::kF32, {mesh.size()}, 0)));
  const Arrays ones = {{"ones", Array(mesh, HostArray(DType::kF32, {mesh.size()}), 0)}};
  return {rendezvous.host, rendezvous.hosts,
          [mesh, ones, program = backend.compile(total)] { program.run(mesh, {&ones}).at("total").wait(); }};
}

using RunGroups = std::vector<std::unique_ptr<RunGroup>>;

class Worker {
 public:
  Worker(const Jobs& jobs, const BackendOptions& options, bool careful, int pipe, const PluginLog& plugin_log)
      : jobs_(jobs),
        backend_(options),
        process_group_(process_group_of(backend_, options.rendezvous)),
        careful_(careful),
        pipe_(pipe),
        plugin_log_(plugin_log),
        done_(jobs.size()) {}

  void run(const std::vector<size_t>& numbers) {
    log_info("{} on {} x {}", count_of(std::ssize(numbers), "job"), backend_.all_devices().size(),
             backend_.device_kind());
    std::vector<size_t> spread;
    std::vector<size_t> single;
    double total = 0;
    for (const size_t number : numbers) {
      (jobs_[number]->spreads(backend_) ? spread : single).push_back(number);
      total += jobs_[number]->cost();
    }
    bar_.emplace("all", total);
    run_side_by_side(single, careful_ ? 1 : backend_.device_count(), false);
    run_side_by_side(spread, 1, true);
  }

 private:
  RunGroups in_groups(const std::vector<size_t>& numbers, int64_t lanes) const {
    RunGroups groups;
    for (auto first = numbers.begin(); first != numbers.end();) {
      const Job& job = *jobs_[*first];
      const auto other = std::find_if(first, numbers.end(),
                                      [&](size_t number) { return jobs_[number]->program_key() != job.program_key(); });
      const int64_t size =
          group_size(other - first, careful_ ? 1 : job.most_together(backend_), std::ssize(numbers) / lanes);
      groups.emplace_back(std::make_unique<RunGroup>())->jobs.assign(first, first + size);
      first += size;
    }
    return groups;
  }

  void run_side_by_side(const std::vector<size_t>& numbers, int64_t lanes, bool spread) {
    RunGroups groups = in_groups(numbers, lanes);
    size_t next = 0;
    const auto run_lane = [&](int64_t lane) {
      JobContext context = {backend_, spread ? backend_.all_devices() : backend_.device(lane), process_group_,
                            careful_};
      std::unique_lock lock(queue_mutex_);
      while (next < groups.size()) {
        const std::unique_ptr<RunGroup> group = std::move(groups[next++]);
        context.group = group.get();
        std::vector<bool> ready;
        for (const size_t number : group->jobs) {
          tell(pipe_, Event::kStarted, std::to_string(number));
          ready.push_back(attempt(number, [&] { jobs_[number]->prepare(context); }));
        }
        if (!careful_)
          compile_ahead(std::span(groups).subspan(next), jobs_[group->jobs.front()]->program_key(), context);
        lock.unlock();
        const auto size = std::ssize(group->jobs);
        parallel_for(size, [&](int64_t i) { carry_out(group->jobs[i], ready[i], context); }, static_cast<int>(size));
        lock.lock();
      }
    };
    parallel_for(lanes, run_lane, static_cast<int>(lanes));
  }

  void carry_out(size_t number, bool ready, JobContext context) {
    context.report_progress = [&](double share) { advance(number, share); };
    if (ready) attempt(number, [&] { jobs_[number]->run(context); });
    advance(number, 1);
    tell(pipe_, Event::kEnded, std::to_string(number));
  }

  // The next group keeps this one's programs alive, and those of later groups compile while this one trains.
  void compile_ahead(std::span<const std::unique_ptr<RunGroup>> waiting, std::string key, JobContext context) {
    int64_t started = 0;
    try {
      for (const auto& group : waiting) {
        Job& job = *jobs_[group->jobs.front()];
        const bool is_new = std::exchange(key, job.program_key()) != job.program_key();
        if (is_new && ++started > backend_.compilers()) return;
        context.group = group.get();
        if (is_new || &group == waiting.data()) job.prepare(context);
      }
    } catch (const std::exception& error) {
      log_debug("not compiled ahead, and will fail in its turn: {}", error.what());
    }
  }

  bool attempt(size_t number, const std::function<void()>& step) {
    try {
      try {
        step();
        return true;
      } catch (const InputError&) {
        throw;
      } catch (const WriteError&) {
        throw;
      } catch (const std::exception& error) {
        // The other hosts would wait for this one for ever.
        if (process_group_.hosts > 1) throw;
        const std::string cause = plugin_log_.explain(error.what());
        log_warning("{} crashed: {}", jobs_[number]->label(), cause);
        jobs_[number]->record_crash(cause);
        return false;
      }
    } catch (const std::exception& error) {
      give_up(pipe_, error);
    }
  }

  void advance(size_t number, double share) {
    const std::scoped_lock lock(progress_mutex_);
    const double done = share * jobs_[number]->cost();
    total_done_ += done - std::exchange(done_[number], done);
    bar_->update(total_done_);
  }

  const Jobs& jobs_;
  Backend backend_;
  ProcessGroup process_group_;
  bool careful_;
  int pipe_;
  const PluginLog& plugin_log_;
  std::mutex queue_mutex_;
  std::mutex progress_mutex_;
  std::vector<double> done_;
  double total_done_ = 0;
  std::optional<ProgressBar> bar_;
};

}  // namespace

void work(const Jobs& jobs, const std::vector<size_t>& numbers, const BackendOptions& options, bool careful, int pipe,
          const PluginLog& plugin_log) {
  try {
    plugin_log.capture();
    preallocate_gpu_memory();
    Worker(jobs, options, careful, pipe, plugin_log).run(numbers);
    wait_for_wandb();
  } catch (const std::exception& error) {
    give_up(pipe, error);
  }
  // The supervisor's buffers and destructors are not ours to run.
  ::_exit(0);
}

}  // namespace ablate
