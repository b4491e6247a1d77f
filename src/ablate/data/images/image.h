#pragma once

#include <functional>

#include "ablate/data/images/picture.h"

namespace ablate {

// What decoding an image once found out.
struct ImageFacts {
  std::string digest;  // SHA-256 of its file's bytes
  int64_t width = 0;
  int64_t height = 0;
  int64_t channels = 0;
  Oddity oddity = Oddity::kNone;

  int64_t area() const { return width * height; }
};

// One example's image, which stays encoded, and mostly on disk, until a batch needs it. Safe to use from any thread.
class Image {
 public:
  // Throws InputError, naming the image, if its bytes are no longer those that the facts describe.
  Picture decode() const;

  std::string name;  // for messages: its file, after the place in a table that names it
  std::string path;  // as the data gives it; empty if that gives the bytes
  std::function<std::string()> read;
  ImageFacts facts;
};

}  // namespace ablate
