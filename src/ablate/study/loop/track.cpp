#include "ablate/study/loop/track.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>

#include "ablate/report/format.h"
#include "ablate/study/hyperparameters.h"
#include "ablate/study/loop/lone_run.h"
#include "ablate/study/loop/loop_records.h"

namespace ablate {
namespace {

class LoopMessages {
 public:
  explicit LoopMessages(int input) : input_(input) {}

  // Null when none has come for a moment. The input's end, as when the loop is killed, is a "stop".
  Json next() {
    constexpr int kPatienceMilliseconds = 500;
    size_t end = pending_.find('\n', start_);
    while (end == std::string::npos) {
      pending_.erase(0, std::exchange(start_, 0));
      pollfd readable = {input_, POLLIN};
      if (::poll(&readable, 1, kPatienceMilliseconds) <= 0) return nullptr;
      std::array<char, 65536> block{};
      const ssize_t count = ::read(input_, block.data(), block.size());
      if (count <= 0) return {{"do", "stop"}};
      pending_.append(block.data(), count);
      end = pending_.find('\n', pending_.size() - count);
    }
    const size_t begin = std::exchange(start_, end + 1);
    return parse_json(std::string_view(pending_).substr(begin, end - begin), "the tracker's message");
  }

 private:
  int input_;
  std::string pending_;
  size_t start_ = 0;
};

// JSON has no NaN or infinity, so those come as text.
Scalars loop_scalars(const Json& values) {
  Scalars scalars;
  for (const auto& [name, value] : values.items()) {
    scalars.emplace_back(printable(name),
                         value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>());
  }
  return scalars;
}

RunDescription loop_description(const Json& start) {
  RunDescription run = {printable(start.at("variant").get<std::string>())};
  add_hyperparameters(run, start.at("config"));
  return run;
}

class TrackedLoop {
 public:
  TrackedLoop(const std::string& location, const Json& start)
      : store_(open_store(location)),
        steps_(start.at("steps")),
        lone_(start.at("in_study") ? nullptr : std::make_unique<LoneRun>(*store_, start)),
        records_(*store_, lone_ ? lone_->folder() : "", loop_description(start),
                 {start.at("wandb"), start.at("study"), start.at("run"), start.at("variant")}) {}

  void take(const Json& message) {
    const std::string kind = message.at("do");
    if (kind == "log") records_.add_metrics(message.at("step"), loop_scalars(message.at("values")));
    if (kind == "reading") records_.add_reading(loop_scalars(message.at("values")));
    if (kind == "histogram") {
      records_.add_histogram(message.at("step"), printable(message.at("name").get<std::string>()),
                             message.at("values").get<std::vector<float>>());
    }
    if (kind == "line" && lone_) lone_->write_line(message.at("level"), message.at("text"));
  }

  void refresh() {
    if (records_.refresh()) write_progress();
  }

  void end(const Json& message) {
    const bool finished = message.at("do") == "finish";
    const Scalars scores = loop_scalars(message.value("scores", Json::object()));
    records_.end(scores, finished);
    write_progress();
    if (lone_ && finished) lone_->finish(records_.step(), scores.empty() ? records_.latest() : scores);
    if (lone_ && message.contains("cause")) lone_->crash(message.at("cause"));
  }

 private:
  void write_progress() {
    constexpr int kProgressFormat = 1;
    if (lone_) return lone_->set_step(records_.step());
    store_->write("progress.json",
                  pretty_json({{"format", kProgressFormat}, {"step", records_.step()}, {"steps", steps_}}));
  }

  std::shared_ptr<Store> store_;
  Json steps_;
  std::unique_ptr<LoneRun> lone_;
  LoopRecords records_;
};

void follow_loop(const std::string& location, LoopMessages& messages) {
  Json message;
  while (message.is_null()) message = messages.next();
  if (message.at("do") != "start") return;
  TrackedLoop loop(location, message);
  const auto is_last = [&] {
    return message.at("do") == "finish" || message.at("do") == "crash" || message.at("do") == "stop";
  };
  for (; message.is_null() || !is_last(); message = messages.next()) {
    if (!message.is_null()) loop.take(message);
    loop.refresh();
  }
  loop.end(message);
}

}  // namespace

void track_loop(const std::string& location, int input) {
  LoopMessages messages(input);
  follow_loop(location, messages);
  wait_for_wandb();
}

}  // namespace ablate
