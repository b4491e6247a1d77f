// usage: trace_probe cpu|tpu FILE
// Starts and stops the plugin's profiler, with no device, and writes what it recorded. The status is 3 if it has none.
#include "ablate/base/files.h"
#include "ablate/runtime/plugin_trace.h"

int main(int count, char** arguments) {
  using namespace ablate;
  if (count != 3) return 2;
  const auto trace = PluginTrace::start(std::string(arguments[1]) == "tpu" ? Platform::kTpu : Platform::kCpu);
  if (!trace) return 3;
  write_file(arguments[2], trace->finish());
}
