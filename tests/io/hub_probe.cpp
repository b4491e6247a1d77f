// hub_probe MODEL REVISION FILE...: prints the commit, then each file's path or "absent".
// "?FILE" only asks whether it exists, and "!FILE" requires it.

#include <iostream>

#include "ablate/base/error.h"
#include "ablate/io/hub/hub.h"

int main(int argc, char** argv) try {
  const auto model = ablate::open_model_files(argv[1], argv[2]);
  std::cout << model->commit() << "\n";
  for (const std::string name : std::vector(argv + 3, argv + argc)) {
    if (name.starts_with('?')) {
      std::cout << (model->has(name.substr(1)) ? "present" : "absent") << "\n";
    } else if (name.starts_with('!')) {
      std::cout << model->require(name.substr(1)).string() << "\n";
    } else {
      std::cout << model->file(name).value_or("absent").string() << "\n";
    }
  }
} catch (const ablate::Error& error) {
  std::cerr << error.what() << "\n";
  return dynamic_cast<const ablate::InputError*>(&error) != nullptr ? 2 : 1;
}
