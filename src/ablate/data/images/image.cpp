#include "ablate/data/images/image.h"

#include "ablate/base/error.h"
#include "ablate/base/hash.h"

namespace ablate {

Picture Image::decode() const {
  try {
    const std::string bytes = read();
    if (sha256(bytes) != facts.digest) reject("it has other contents");
    return decode_image(bytes);
  } catch (const InputError& error) {
    reject("{}: the image has changed since the data was read ({}); run the command again", name, error.what());
  }
}

}  // namespace ablate
