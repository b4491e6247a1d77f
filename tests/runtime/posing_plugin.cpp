// The CPU plugin under another name, so that a GPU's or a TPU's form of a step runs where there is neither. ablate
// takes a plugin's platform from its file's name. These variables steer it:
//   POSING_DEVICES  how many devices it has; by default 1
//   POSING_RECORD   a file that gets a line for each option of a client, and each compile's options
//   POSING_FAULT    `complain`: a compile logs an error and goes on; `abort`: it logs one and aborts;
//                   `exhaust`: no program finds memory to run in
#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <span>
#include <string>

#include "ablate/base/protobuf.h"

namespace {

const PJRT_Api* cpu = nullptr;

std::string setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

void record(const std::string& line) { std::ofstream(setting("POSING_RECORD"), std::ios::app) << line + "\n"; }

std::string text_of(const PJRT_NamedValue& option) {
  switch (option.type) {
    case PJRT_NamedValue_kBool: return option.bool_value ? "true" : "false";
    case PJRT_NamedValue_kFloat: return std::to_string(option.float_value);
    case PJRT_NamedValue_kInt64: return std::to_string(option.int64_value);
    default: return "?";
  }
}

PJRT_Error* create_client(PJRT_Client_Create_Args* args) {
  for (const PJRT_NamedValue& option : std::span(args->create_options, args->num_options))
    record(std::string(option.name, option.name_size) + "=" + text_of(option));
  constexpr std::string_view kName = "cpu_device_count";
  const PJRT_NamedValue devices = {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                   .name = kName.data(),
                                   .name_size = kName.size(),
                                   .type = PJRT_NamedValue_kInt64,
                                   .int64_value = std::stoll(setting("POSING_DEVICES", "1")),
                                   .value_size = 1};
  PJRT_Client_Create_Args for_cpu = {
      .struct_size = PJRT_Client_Create_Args_STRUCT_SIZE, .create_options = &devices, .num_options = 1};
  PJRT_Error* error = cpu->PJRT_Client_Create(&for_cpu);
  args->client = for_cpu.client;
  return error;
}

PJRT_Error* name_device(PJRT_DeviceDescription_Kind_Args* args) {
  args->device_kind = POSING_KIND;
  args->device_kind_size = std::strlen(POSING_KIND);
  return nullptr;
}

PJRT_Error* compile(PJRT_Client_Compile_Args* args) {
  using ablate::protobuf::message;
  using ablate::protobuf::number;
  const std::string fault = setting("POSING_FAULT");
  // As XLA logs: an error is level 2.
  if ((fault == "complain" || fault == "abort") && std::stoi(setting("TF_CPP_MIN_LOG_LEVEL", "0")) <= 2)
    std::fputs("E0102 03:04:05.678901      42 subprocess_compilation.cc:1] ptxas does not know this card\n", stderr);
  if (fault == "abort") std::abort();

  std::string options(args->compile_options, args->compile_options_size);
  record(options);
  // ablate does this itself only when it knows the plugin for the CPU's.
  options += message(7, message(1, "xla_cpu_use_xnnpack") + message(2, number(2, 0)));
  PJRT_Client_Compile_Args for_cpu = *args;
  for_cpu.struct_size = PJRT_Client_Compile_Args_STRUCT_SIZE;
  for_cpu.compile_options = options.data();
  for_cpu.compile_options_size = options.size();
  PJRT_Error* error = cpu->PJRT_Client_Compile(&for_cpu);
  args->executable = for_cpu.executable;
  return error;
}

// The one error of our own is known by its address. Its text, like a TPU's, does not say "out of memory".
PJRT_Error* exhausted() {
  static char address = 0;
  return reinterpret_cast<PJRT_Error*>(&address);
}

void describe_error(PJRT_Error_Message_Args* args) {
  if (args->error != exhausted()) return cpu->PJRT_Error_Message(args);
  args->message = "Attempting to reserve 9.00G. That was not possible.";
  args->message_size = std::strlen(args->message);
}

PJRT_Error* classify_error(PJRT_Error_GetCode_Args* args) {
  if (args->error != exhausted()) return cpu->PJRT_Error_GetCode(args);
  args->code = PJRT_Error_Code_RESOURCE_EXHAUSTED;
  return nullptr;
}

void destroy_error(PJRT_Error_Destroy_Args* args) {
  if (args->error != exhausted()) cpu->PJRT_Error_Destroy(args);
}

PJRT_Error* wait_for(PJRT_Buffer* buffer) {
  PJRT_Buffer_ReadyEvent_Args ready = {.struct_size = PJRT_Buffer_ReadyEvent_Args_STRUCT_SIZE, .buffer = buffer};
  if (PJRT_Error* error = cpu->PJRT_Buffer_ReadyEvent(&ready)) return error;
  PJRT_Event_Await_Args await = {.struct_size = PJRT_Event_Await_Args_STRUCT_SIZE, .event = ready.event};
  PJRT_Error* error = cpu->PJRT_Event_Await(&await);
  PJRT_Event_Destroy_Args destroy = {.struct_size = PJRT_Event_Destroy_Args_STRUCT_SIZE, .event = ready.event};
  cpu->PJRT_Event_Destroy(&destroy);
  return error;
}

PJRT_Error* execute(PJRT_LoadedExecutable_Execute_Args* args) {
  if (setting("POSING_FAULT") == "exhaust") return exhausted();
  PJRT_Error* error = cpu->PJRT_LoadedExecutable_Execute(args);
  if (args->num_devices == 1) return error;
  // The CPU plugin deadlocks when several programs with collectives are in flight.
  for (size_t device = 0; device < args->num_devices && error == nullptr; ++device)
    error = wait_for(args->output_lists[device][0]);
  return error;
}

PJRT_Api posing_api() {
  void* library = ::dlopen(POSING_CPU_PLUGIN, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    std::fprintf(stderr, "%s\n", ::dlerror());
    std::abort();
  }
  cpu = reinterpret_cast<const PJRT_Api* (*)()>(::dlsym(library, "GetPjrtApi"))();
  PJRT_Api api = *cpu;
  api.extension_start = nullptr;  // so none of the CPU's kernels can be registered
  api.PJRT_Client_Create = create_client;
  api.PJRT_DeviceDescription_Kind = name_device;
  api.PJRT_Client_Compile = compile;
  api.PJRT_LoadedExecutable_Execute = execute;
  api.PJRT_Error_Message = describe_error;
  api.PJRT_Error_GetCode = classify_error;
  api.PJRT_Error_Destroy = destroy_error;
  return api;
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {  // NOLINT(readability-identifier-naming)
  static const PJRT_Api kApi = posing_api();
  return &kApi;
}
