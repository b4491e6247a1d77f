#pragma once

#include "ablate/base/json.h"
#include "ablate/data/images/config.h"

// Transformers' preprocessor_config.json, in both directions.
namespace ablate {

// In memory the file is a member of config.json, under its own name.
constexpr const char* kProcessorFile = "preprocessor_config.json";

// Sets the size, crop, filter, mean and deviation. A size that is set already must agree. `usual` is the class that
// Transformers takes when the file names none, such as "ViT". Throws InputError, naming `source`.
void read_image_processor(const Json& file, const std::string& usual, const std::string& source, ImageConfig& image);

Json write_image_processor(const ImageConfig& image);

}  // namespace ablate
