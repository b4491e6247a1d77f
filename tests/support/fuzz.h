#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/error.h"
#include "ablate/base/files.h"

// A file tests/MODULE/NAME_fuzz.cpp defines fuzz_seeds and fuzz_one. fuzz_main.cpp mutates the seeds and calls
// LLVMFuzzerTestOneInput, which libFuzzer or AFL++ could call instead.

namespace ablate {

// Valid inputs, which between them use the whole syntax. The driver fails if one is refused.
std::vector<std::string> fuzz_seeds();

// May throw InputError. Any other exception, a crash or a sanitizer's report is a failure.
void fuzz_one(std::string_view input);

// For a parser that takes a path. The file is overwritten by the next call with the same name.
fs::path fuzz_file(const std::string& name, std::string_view bytes);

inline void fuzz_check(bool holds, std::string_view property) {
  if (!holds) fail("this does not hold: {}", property);
}

}  // namespace ablate

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
