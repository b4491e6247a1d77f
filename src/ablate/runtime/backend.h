#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "ablate/runtime/hardware.h"
#include "ablate/runtime/program.h"

namespace ablate {

// How the processes of a GPU job on several hosts find each other. A TPU slice needs none of it.
struct Rendezvous {
  int64_t host = 0;
  int64_t hosts = 1;
  std::function<void(const std::string& key, std::string_view value)> put;
  std::function<std::optional<std::string>(const std::string& key)> get;  // without waiting
};

struct BackendOptions {
  Platform platform = Platform::kCpu;
  int64_t devices = 0;  // on this host; 0 is all of them, or one on CPU
  Rendezvous rendezvous;
};

// A plugin's devices, and the compiler for them. It must outlive its arrays and programs.
class Backend {
 public:
  explicit Backend(const BackendOptions& options);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  Platform platform() const;
  const std::string& device_kind() const;  // such as "NVIDIA H100"
  const std::string& version() const;
  int64_t device_count() const;  // on this host
  int64_t host() const;
  int64_t hosts() const;
  // What each device can hold, where the plugin says. CPU devices share the host's memory.
  std::optional<int64_t> memory_limit() const;

  Mesh device(int64_t index) const;
  Mesh all_devices() const;  // of all hosts

  // Returns at once and compiles in the background, in the order asked, unless the program is in memory or on disk.
  // A computation for several devices is for all of them.
  Program compile(const Computation& computation);
  // A digest of all that its machine code depends on.
  std::string key_of(const Computation& computation) const;
  // How many programs compile at a time.
  int64_t compilers() const;
  // How many different programs were asked for.
  int64_t programs_requested() const;

 private:
  struct State;
  std::string options_for(const Computation& computation) const;

  std::unique_ptr<State> state_;
};

}  // namespace ablate
