#pragma once

#include <pjrt_c_api.h>

#include <array>
#include <map>
#include <memory>
#include <string>
#include <variant>

#include "ablate/runtime/hardware.h"
#include "ablate/runtime/memory/memory.h"

// The C API of a loaded plugin. Only this folder includes it.
namespace ablate {

// A plugin newer than our header refuses a struct smaller than its own, and reads zeros as its new fields' defaults.
template <class Struct>
struct Padded : Struct {
  Padded() : Struct{} { this->struct_size = sizeof(Padded); }

  std::array<char, 256> padding{};
};

using PjrtOptions = std::map<std::string, std::variant<bool, int64_t, float, std::string, std::vector<int64_t>>>;

// Views of `options`, which must outlive them.
std::vector<PJRT_NamedValue> named_values(const PjrtOptions& options);

class Pjrt {
 public:
  // Plugins cannot be unloaded, so each is loaded once and stays.
  static const Pjrt& load(Platform platform);

  const PJRT_Api* operator->() const { return api_; }
  // Tells one build of the plugin from another.
  const std::string& identity() const { return identity_; }
  const fs::path& library() const { return library_; }

  // The error's message, or nothing. Destroys it.
  std::string consume(PJRT_Error* error) const;
  // Throws the error, if there is one, as OutOfMemory or Error.
  void check(PJRT_Error* error) const;
  // Waits for the event, and destroys it.
  void await(PJRT_Event* event) const;
  // Describes devices that need not be there.
  std::shared_ptr<PJRT_TopologyDescription> topology(const std::string& name, const PjrtOptions& options) const;
  MemoryNeed memory_need(PJRT_Executable* executable) const;
  std::shared_ptr<PJRT_Executable> unloaded(PJRT_LoadedExecutable* executable) const;

  std::shared_ptr<PJRT_Client> own(PJRT_Client* client) const;
  std::shared_ptr<PJRT_TopologyDescription> own(PJRT_TopologyDescription* topology) const;
  std::shared_ptr<PJRT_Buffer> own(PJRT_Buffer* buffer) const;
  std::shared_ptr<PJRT_Executable> own(PJRT_Executable* executable) const;
  std::shared_ptr<PJRT_LoadedExecutable> own(PJRT_LoadedExecutable* executable) const;

 private:
  explicit Pjrt(const fs::path& library);

  const PJRT_Api* api_;
  fs::path library_;
  std::string identity_;
};

Padded<PJRT_Program> mlir_program(const std::string& text);

}  // namespace ablate
