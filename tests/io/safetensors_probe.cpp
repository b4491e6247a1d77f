// safetensors_probe FILE FOLDER: reads FILE and writes what it holds to FOLDER/copy.safetensors.

#include "ablate/io/safetensors.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const ablate::Safetensors file(argv[1]);
  ablate::write_safetensors(*ablate::open_store(argv[2]), "copy.safetensors", file.tensors(), file.metadata());
}
