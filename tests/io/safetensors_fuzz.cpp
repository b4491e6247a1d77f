#include "ablate/io/safetensors.h"
#include "support/fuzz.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {
      R"({"__metadata__":{"format":"pt"},"a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
      R"("b":{"dtype":"BF16","shape":[4],"data_offsets":[8,16]}})",
      R"({"a":{"dtype":"I64","shape":[],"data_offsets":[8,16]},"b":{"dtype":"U8","shape":[8],"data_offsets":[0,8]},)"
      R"("c":{"dtype":"F16","shape":[0,3],"data_offsets":[16,16]}})"};
}

// The input is the header. Its length is right, or wrong by the input's own doing when that is not JSON.
void fuzz_one(std::string_view input) {
  const std::string data(16, 'x');
  const uint64_t size = input.size();
  const std::string length(reinterpret_cast<const char*>(&size), input.starts_with('{') ? sizeof(size) : 0);
  const Safetensors file(fuzz_file("a.safetensors", length + std::string(input) + data));
  std::string covered;
  for (const StoredTensor& tensor : file.tensors()) covered += tensor.bytes;
  fuzz_check(length.empty() || covered == data, "the tensors cover the data once");
}

}  // namespace ablate
