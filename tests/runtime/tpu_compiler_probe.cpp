// usage: tpu_compiler_probe TPU_TYPE FILE...
// Compiles StableHLO files for one device of that type, and prints a line for each: the bytes that it needs, or why it
// does not fit.
#include <iostream>

#include "ablate/base/files.h"
#include "ablate/base/hash.h"
#include "ablate/runtime/compile/tpu_compiler.h"

int main(int count, char** arguments) {
  using namespace ablate;
  if (count < 3) return 2;
  const OfflineCompiler compiler = tpu_compiler(TpuType::parse(arguments[1]));
  for (int i = 2; i < count; ++i) {
    const std::string text = read_file(arguments[i]);
    try {
      std::cout << compiler.compile({arguments[i], text, 1, sha256(text)}).memory.total() << "\n";
    } catch (const OutOfMemory& error) {
      std::cout << error.what() << "\n";
    }
  }
}
