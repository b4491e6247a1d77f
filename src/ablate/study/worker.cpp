#include "ablate/study/worker.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/graph/ops.h"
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
  tell(pipe, dynamic_cast<const InputError*>(&error) != nullptr ? Event::kBadInput : Event::kFailed, error.what());
  ::_exit(1);
}

// Hosts meet in a sum over all the devices.
Team team_of(Backend& backend, const Rendezvous& rendezvous) {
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

class Worker {
 public:
  Worker(const Jobs& jobs, const BackendOptions& options, bool careful, int pipe)
      : jobs_(jobs),
        backend_(options),
        team_(team_of(backend_, options.rendezvous)),
        careful_(careful),
        pipe_(pipe),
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
  void run_side_by_side(const std::vector<size_t>& queue, int64_t lanes, bool spread) {
    size_t next = 0;
    const auto run_lane = [&](int64_t lane) {
      Workplace place = {backend_, spread ? backend_.all_devices() : backend_.device(lane), team_, careful_};
      std::unique_lock lock(queue_mutex_);
      while (next < queue.size()) {
        const size_t number = queue[next++];
        tell(pipe_, Event::kStarted, std::to_string(number));
        const bool ready = attempt(number, [&] { jobs_[number]->prepare(place); });
        if (!careful_) compile_ahead(std::span(queue).subspan(next), jobs_[number]->group(), place);
        lock.unlock();
        place.report_progress = [&](double share) { advance(number, share); };
        if (ready) attempt(number, [&] { jobs_[number]->run(place); });
        advance(number, 1);
        tell(pipe_, Event::kEnded, std::to_string(number));
        lock.lock();
      }
    };
    parallel_for(lanes, run_lane, static_cast<int>(lanes));
  }

  // The next job keeps this group's programs alive, and the next group's compile while this one trains.
  void compile_ahead(std::span<const size_t> waiting, const std::string& group, const Workplace& place) {
    const auto other = std::ranges::find_if(waiting, [&](size_t number) { return jobs_[number]->group() != group; });
    try {
      if (!waiting.empty()) jobs_[waiting.front()]->prepare(place);
      if (other != waiting.end()) jobs_[*other]->prepare(place);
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
        if (team_.hosts > 1) throw;
        log_warning("{} crashed: {}", jobs_[number]->label(), error.what());
        jobs_[number]->record_crash(error.what());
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
  Team team_;
  bool careful_;
  int pipe_;
  std::mutex queue_mutex_;
  std::mutex progress_mutex_;
  std::vector<double> done_;
  double total_done_ = 0;
  std::optional<ProgressBar> bar_;
};

}  // namespace

void work(const Jobs& jobs, const std::vector<size_t>& numbers, const BackendOptions& options, bool careful, int pipe) {
  try {
    Worker(jobs, options, careful, pipe).run(numbers);
    wait_for_wandb();
  } catch (const std::exception& error) {
    give_up(pipe, error);
  }
  // The supervisor's buffers and destructors are not ours to run.
  ::_exit(0);
}

}  // namespace ablate
