#include "ablate/runtime/pjrt.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>

#include "ablate/runtime/plugin_log.h"
#include "ablate/runtime/plugins.h"

namespace ablate {
namespace {

template <class Handle, class Args>
std::shared_ptr<Handle> owner(const Pjrt& api, Handle* handle, PJRT_Error* (*destroy)(Args*), Handle* Args::* field) {
  return {handle, [&api, destroy, field](Handle* finished) {
            Padded<Args> args;
            args.*field = finished;
            api.consume(destroy(&args));
          }};
}

}  // namespace

std::vector<PJRT_NamedValue> named_values(const PjrtOptions& options) {
  std::vector<PJRT_NamedValue> values;
  for (const auto& [name, option] : options) {
    PJRT_NamedValue value{
        .struct_size = PJRT_NamedValue_STRUCT_SIZE, .name = name.data(), .name_size = name.size(), .value_size = 1};
    if (const auto* flag = std::get_if<bool>(&option)) {
      value.type = PJRT_NamedValue_kBool;
      value.bool_value = *flag;
    } else if (const auto* number = std::get_if<int64_t>(&option)) {
      value.type = PJRT_NamedValue_kInt64;
      value.int64_value = *number;
    } else if (const auto* share = std::get_if<float>(&option)) {
      value.type = PJRT_NamedValue_kFloat;
      value.float_value = *share;
    } else if (const auto* text = std::get_if<std::string>(&option)) {
      value.type = PJRT_NamedValue_kString;
      value.string_value = text->data();
      value.value_size = text->size();
    } else {
      const auto& numbers = std::get<std::vector<int64_t>>(option);
      value.type = PJRT_NamedValue_kInt64List;
      value.int64_array_value = numbers.data();
      value.value_size = numbers.size();
    }
    values.push_back(value);
  }
  return values;
}

const Pjrt& Pjrt::load(Platform platform) {
  static std::mutex mutex;
  static std::array<const Pjrt*, 3> loaded{};
  const std::scoped_lock lock(mutex);
  const Pjrt*& plugin = loaded.at(static_cast<size_t>(platform));
  if (plugin == nullptr) {
    limit_plugin_logs();
    plugin = new Pjrt(require_plugin(platform));
  }
  return *plugin;
}

Pjrt::Pjrt(const fs::path& library) : library_(library) {
  // CUDA 12's cuDNN looks for this library in the wrong folder, and is content with one that is loaded.
  if (cuda_version_of(library) == 12)
    ::dlopen((library.parent_path() / "../../nvidia/cuda_nvrtc/lib/libnvrtc.so.12").c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* handle = ::dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr)
    fail("cannot load the XLA plugin: {}; delete it and run `ablate backend install`", ::dlerror());
  const auto get_api = reinterpret_cast<const PJRT_Api* (*)()>(::dlsym(handle, "GetPjrtApi"));
  if (get_api == nullptr) fail("{} is not a PJRT plugin: it has no GetPjrtApi", library.string());
  api_ = get_api();
  const PJRT_Api_Version& version = api_->pjrt_api_version;
  if (version.major_version != PJRT_API_MAJOR ||
      api_->struct_size <= offsetof(PJRT_Api, PJRT_Executable_GetCompiledMemoryStats)) {
    fail("{} has PJRT version {}.{}, which ablate cannot use; run `ablate backend install`", library.string(),
         version.major_version, version.minor_version);
  }
  identity_ = strf("{} {}.{} {}", library.filename().string(), version.major_version, version.minor_version,
                   fs::file_size(library));
  Padded<PJRT_Plugin_Initialize_Args> args;
  check(api_->PJRT_Plugin_Initialize(&args));
}

std::string Pjrt::consume(PJRT_Error* error) const {
  if (error == nullptr) return {};
  Padded<PJRT_Error_Message_Args> text;
  text.error = error;
  api_->PJRT_Error_Message(&text);
  std::string message(text.message, text.message_size);
  Padded<PJRT_Error_Destroy_Args> destroy;
  destroy.error = error;
  api_->PJRT_Error_Destroy(&destroy);
  return message;
}

void Pjrt::check(PJRT_Error* error) const {
  constexpr size_t kLongestMessage = 1500;
  if (error == nullptr) return;
  Padded<PJRT_Error_GetCode_Args> kind;
  kind.error = error;
  consume(api_->PJRT_Error_GetCode(&kind));
  const std::string message = consume(error);
  // The CPU plugin passes a failed allocation on as an internal error, with only the text to tell.
  if (kind.code == PJRT_Error_Code_RESOURCE_EXHAUSTED ||
      lowercase(message).find("out of memory") != std::string::npos) {
    std::string summary = message.substr(0, std::min({message.find('\n'), message.find(" HLO module:"), size_t{300}}));
    if (summary.ends_with('.')) summary.pop_back();
    throw OutOfMemory(summary);
  }
  fail("XLA: {}", message.substr(0, kLongestMessage));
}

void Pjrt::await(PJRT_Event* event) const {
  Padded<PJRT_Event_Await_Args> wait;
  wait.event = event;
  PJRT_Error* error = api_->PJRT_Event_Await(&wait);
  Padded<PJRT_Event_Destroy_Args> destroy;
  destroy.event = event;
  consume(api_->PJRT_Event_Destroy(&destroy));
  check(error);
}

std::shared_ptr<PJRT_TopologyDescription> Pjrt::topology(const std::string& name, const PjrtOptions& options) const {
  const std::vector<PJRT_NamedValue> values = named_values(options);
  Padded<PJRT_TopologyDescription_Create_Args> args;
  args.topology_name = name.data();
  args.topology_name_size = name.size();
  args.create_options = values.data();
  args.num_options = values.size();
  check(api_->PJRT_TopologyDescription_Create(&args));
  return own(args.topology);
}

MemoryNeed Pjrt::memory_need(PJRT_Executable* executable) const {
  Padded<PJRT_Executable_GetCompiledMemoryStats_Args> stats;
  stats.executable = executable;
  check(api_->PJRT_Executable_GetCompiledMemoryStats(&stats));
  return {stats.argument_size_in_bytes, stats.output_size_in_bytes - stats.alias_size_in_bytes,
          stats.temp_size_in_bytes, stats.generated_code_size_in_bytes};
}

std::shared_ptr<PJRT_Client> Pjrt::own(PJRT_Client* client) const {
  return owner(*this, client, api_->PJRT_Client_Destroy, &PJRT_Client_Destroy_Args::client);
}

std::shared_ptr<PJRT_TopologyDescription> Pjrt::own(PJRT_TopologyDescription* topology) const {
  return owner(*this, topology, api_->PJRT_TopologyDescription_Destroy,
               &PJRT_TopologyDescription_Destroy_Args::topology);
}

std::shared_ptr<PJRT_Buffer> Pjrt::own(PJRT_Buffer* buffer) const {
  return owner(*this, buffer, api_->PJRT_Buffer_Destroy, &PJRT_Buffer_Destroy_Args::buffer);
}

std::shared_ptr<PJRT_Executable> Pjrt::own(PJRT_Executable* executable) const {
  return owner(*this, executable, api_->PJRT_Executable_Destroy, &PJRT_Executable_Destroy_Args::executable);
}

std::shared_ptr<PJRT_LoadedExecutable> Pjrt::own(PJRT_LoadedExecutable* executable) const {
  return owner(*this, executable, api_->PJRT_LoadedExecutable_Destroy, &PJRT_LoadedExecutable_Destroy_Args::executable);
}

std::shared_ptr<PJRT_Executable> Pjrt::unloaded(PJRT_LoadedExecutable* executable) const {
  Padded<PJRT_LoadedExecutable_GetExecutable_Args> args;
  args.loaded_executable = executable;
  check(api_->PJRT_LoadedExecutable_GetExecutable(&args));
  return own(args.executable);
}

Padded<PJRT_Program> mlir_program(const std::string& text) {
  Padded<PJRT_Program> program;
  program.code = const_cast<char*>(text.data());
  program.code_size = text.size();
  program.format = "mlir";
  program.format_size = 4;
  return program;
}

}  // namespace ablate
