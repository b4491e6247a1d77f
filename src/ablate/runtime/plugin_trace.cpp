#include "ablate/runtime/plugin_trace.h"

#include "ablate/base/protobuf.h"
#include "ablate/runtime/pjrt.h"

namespace ablate {
namespace {

// The layout of PJRT's profiler extension, whose header the plugins' wheels leave out.
struct Session;
struct Failure;

struct FailureArgs {
  size_t struct_size;
  void* reserved;
  Failure* failure;
  const char* message;
  size_t message_size;
};

struct CreateArgs {
  size_t struct_size;
  const char* options;
  size_t options_size;
  Session* session;
};

struct SessionArgs {
  size_t struct_size;
  Session* session;
  const char* data;  // only `collect` has these two
  size_t data_size;
};

struct ProfilerApi {
  size_t struct_size;
  void* reserved;
  void (*destroy_failure)(FailureArgs*);
  void (*describe_failure)(FailureArgs*);
  void* failure_code;
  Failure* (*create)(CreateArgs*);
  Failure* (*destroy)(SessionArgs*);
  Failure* (*start)(SessionArgs*);
  Failure* (*stop)(SessionArgs*);
  Failure* (*collect)(SessionArgs*);
};

struct ProfilerExtension {
  PJRT_Extension_Base base;
  const ProfilerApi* api;
};

class RunningTrace final : public PluginTrace {
 public:
  explicit RunningTrace(const ProfilerApi& api) : api_(api) {
    using protobuf::number;
    // ProfileOptions: the host's level, the device's, the version, and the programs, which hold the ops' names.
    const std::string options = number(2, 2) + number(3, 1) + number(5, 1) + number(7, 1);
    Padded<CreateArgs> create;
    create.options = options.data();
    create.options_size = options.size();
    check(api_.create(&create));
    args_.session = create.session;
  }
  RunningTrace(const RunningTrace&) = delete;
  RunningTrace& operator=(const RunningTrace&) = delete;

  ~RunningTrace() override {
    consume(api_.stop(&args_));
    consume(api_.destroy(&args_));
  }

  void begin() { check(api_.start(&args_)); }

  std::string finish() override {
    check(api_.stop(&args_));
    check(api_.collect(&args_));
    // The plugin counts one byte more than it wrote.
    return args_.data_size == 0 ? "" : std::string(args_.data, args_.data_size - 1);
  }

 private:
  std::string consume(Failure* failure) const {
    if (failure == nullptr) return {};
    Padded<FailureArgs> args;
    args.failure = failure;
    api_.describe_failure(&args);
    std::string message(args.message, args.message_size);
    api_.destroy_failure(&args);
    return message;
  }

  void check(Failure* failure) const {
    if (failure != nullptr) fail("the plugin's profiler failed: {}", consume(failure));
  }

  const ProfilerApi& api_;
  Padded<SessionArgs> args_;
};

}  // namespace

std::unique_ptr<PluginTrace> PluginTrace::start(Platform platform) {
  for (const PJRT_Extension_Base* link = Pjrt::load(platform)->extension_start; link != nullptr; link = link->next) {
    if (link->type != PJRT_Extension_Type_Profiler) continue;
    const ProfilerApi* api = reinterpret_cast<const ProfilerExtension*>(link)->api;
    if (api == nullptr) continue;
    auto trace = std::make_unique<RunningTrace>(*api);
    trace->begin();
    return trace;
  }
  return nullptr;
}

}  // namespace ablate
