// locate_probe SPEC [SPLIT]: prints each file's path, name and relative path, with tabs between them.

#include <iostream>

#include "ablate/base/error.h"
#include "ablate/io/locate.h"

int main(int argc, char** argv) try {
  for (const ablate::DataFile& file : ablate::locate_data(argv[1], {}, argc > 2 ? argv[2] : "train")) {
    std::cout << file.path.string() << "\t" << file.name << "\t" << file.relative << "\n";
  }
} catch (const ablate::Error& error) {
  std::cerr << error.what() << "\n";
  return dynamic_cast<const ablate::InputError*>(&error) != nullptr ? 2 : 1;
}
