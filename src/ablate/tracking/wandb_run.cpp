#include "ablate/tracking/wandb_run.h"

#include <atomic>
#include <cmath>
#include <cstdio>
#include <mutex>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "ablate/base/json.h"
#include "ablate/base/log.h"
#include "ablate/base/process.h"
#include "ablate/io/bucket/access.h"
#include "ablate/io/checksum.h"

namespace ablate {
namespace {

constexpr int kWandbFormat = 1;
constexpr const char* kScript =
#include "embedded/wandb_client.py.inc"
    ;

// Messages go through a nameless file: unlike a pipe it never fills up, so a slow client holds nothing back.
class Client {
 public:
  static Client& instance() {
    // Never destroyed, since its thread may outlive main.
    static auto* client = new Client;
    return *client;
  }

  void send(const Json& message) {
    const std::scoped_lock lock(mutex_);
    if (!started_) start();
    if (ended_) return;
    const std::string line = compact_json(message) + "\n";
    if (std::fwrite(line.data(), 1, line.size(), spool_) != line.size() || std::fflush(spool_) != 0)
      give_up("the temporary folder is full");
  }

  void wait() {
    if (!started_) return;
    send({{"do", "exit"}});
    last_sign_ = monotonic_seconds();
    while (!ended_ && monotonic_seconds() - last_sign_ < patience_)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    give_up(strf("its client has been silent for {} s", patience_));
  }

 private:
  void start() {
    constexpr int64_t kUsualPatience = 120;
    started_ = true;
    try {
      patience_ = static_cast<double>(seconds_in("ABLATE_WANDB_PATIENCE", kUsualPatience));
      spool_ = std::tmpfile();
      if (spool_ == nullptr) fail("the temporary folder cannot be written to");
      std::thread([this] { run(); }).detach();
    } catch (const std::exception& error) {
      give_up(error.what());
    }
  }

  // The script prints a word for each sign of life, and a line for each run that it had to drop.
  void run() {
    std::string last_error = "its client stopped";
    const auto on_line = [&](std::string_view line, bool is_of_errors) {
      line = trim(line);
      if (line.empty()) return;
      if (is_of_errors) {
        last_error = line;
        return log_debug("wandb: {}", line);
      }
      last_sign_ = monotonic_seconds();
      if (line.starts_with("dropped ")) log_warning("Weights & Biases {}", line);
    };
    try {
      using enum ProcessOptions::Stream;
      const std::vector<std::string> command = {"python3", "-c", kScript, std::to_string(::fileno(spool_))};
      if (run_process(command, {.output = kLines, .errors = kLines, .on_line = on_line}).status != 0)
        give_up(last_error);
    } catch (const std::exception& error) {
      give_up(error.what());
    }
    ended_ = true;
  }

  void give_up(const std::string& reason) {
    if (!ended_ && !warned_.exchange(true)) log_warning("the study goes on without Weights & Biases: {}", reason);
    ended_ = true;
  }

  std::mutex mutex_;
  std::FILE* spool_ = nullptr;
  double patience_ = 0;
  std::atomic<bool> started_ = false;
  std::atomic<bool> warned_ = false;
  std::atomic<bool> ended_ = false;
  std::atomic<double> last_sign_ = 0;
};

// A run that starts afresh gets a new one: the server takes no step twice, and no id of a run that was deleted.
std::string id_of(Store& store, const std::string& key, bool resumes) {
  try {
    if (const auto stored = resumes ? store.read(key) : std::nullopt)
      return parse_sealed(*stored, store.describe(key), kWandbFormat).at("id");
  } catch (const DamagedFile& error) {
    log_warning("{}; Weights & Biases gets a new run for the rest", error.what());
  }
  std::random_device random;
  std::string id = strf("{:08x}{:08x}", random(), random());
  store.write(key, sealed_json({{"format", kWandbFormat}, {"id", id}}));
  return id;
}

}  // namespace

WandbRun::WandbRun(Store& store, const std::string& folder, const WandbName& name, const RunDescription& run,
                   bool resumes)
    : id_(id_of(store, folder + "/wandb.json", resumes)) {
  Json config = Json::object();
  for (const auto& [key, value] : run.hyperparameters)
    config[key] = std::visit([](const auto& typed) { return Json(typed); }, value);
  Client::instance().send({{"do", "start"},
                           {"id", id_},
                           {"project", name.project},
                           {"study", name.study},
                           {"group", name.group},
                           {"name", name.run},
                           {"config", config}});
}

WandbRun::~WandbRun() { Client::instance().send({{"do", "finish"}, {"id", id_}, {"succeeded", succeeded_}}); }

void WandbRun::add(int64_t step, const Scalars& scalars) const {
  Json values = Json::object();
  // JSON has no NaN.
  for (const auto& [tag, value] : scalars) values[tag] = std::isfinite(value) ? Json(value) : Json(strf("{}", value));
  Client::instance().send({{"do", "log"}, {"id", id_}, {"step", step}, {"values", values}});
}

void WandbRun::add(int64_t step, const Histograms& histograms) const {
  Json values = Json::object();
  for (const auto& [tag, histogram] : histograms) {
    Json edges = Json::array();
    for (size_t bin = 0; bin <= histogram.bins.size(); ++bin) edges.push_back(histogram.left_edge(bin));
    values[tag] = Json::array({histogram.bins, edges});
  }
  Client::instance().send({{"do", "log"}, {"id", id_}, {"step", step}, {"values", values}});
}

void wait_for_wandb() { Client::instance().wait(); }

}  // namespace ablate
