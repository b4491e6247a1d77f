// Reads requests as JSON Lines: {"path": ..., "settings": {"model.image.size": 8, ...}, "seed": 0}. Answers each with
// a line of JSON, the picture's shape or the error, and then with its pixels. Without settings it only decodes.

#include <iostream>
#include <nlohmann/json.hpp>

#include "ablate/base/fields.h"
#include "ablate/base/files.h"
#include "ablate/data/images/view.h"

namespace ablate {
namespace {

Picture picture_for(const Json& request) {
  Picture picture = decode_image(read_file(request.at("path").get<std::string>()));
  if (!request.contains("settings")) return picture;
  ImageConfig config;
  AugmentConfig augment;
  Fields fields = fields_of(config);
  augment.describe(fields);
  fields.assign_all(request["settings"], {"settings"});
  return view_of(std::move(picture), config, augment, Random(request.value("seed", 0)));
}

}  // namespace
}  // namespace ablate

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    try {
      const ablate::Picture picture = ablate::picture_for(ablate::Json::parse(line));
      std::cout << ablate::Json{picture.height, picture.width, picture.channels} << "\n";
      std::cout.write(reinterpret_cast<const char*>(picture.pixels.data()), std::ssize(picture.pixels));
    } catch (const ablate::InputError& error) {
      std::cout << ablate::Json(error.what()) << "\n";
    }
  }
}
