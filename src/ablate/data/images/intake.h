#pragma once

#include <map>
#include <memory>

#include "ablate/data/examples.h"
#include "ablate/data/images/image.h"
#include "ablate/data/source.h"
#include "ablate/data/storage/spool.h"

namespace ablate {

// Turns the cells of a source's image column into images. Their facts are known only after `finish`.
class ImageIntake {
 public:
  // `source` must outlive this. Bytes past `most_in_memory` go to disk.
  ImageIntake(const DataSource& source, int64_t most_in_memory);

  // A cell has an image's bytes, or its path relative to the table's file.
  std::shared_ptr<const Image> add(const Cell& cell, const Location& where);

  // Decodes every image once, unless the cache knows these very ones. Throws InputError, naming those that fail.
  void finish(std::vector<std::string>& warnings);

 private:
  fs::path find_file(const std::string& written, const Location& where);
  void read_from(Image& image, const fs::path& path);
  void decode_all() const;

  const DataSource& source_;
  std::shared_ptr<Spool> spool_;
  std::map<std::string, std::map<std::string, fs::path>> fetched_;  // by a remote folder's address and a file's name
  std::vector<std::shared_ptr<Image>> images_;
  std::string identities_;  // what the cache knows each by
  int64_t bytes_ = 0;
};

// Whether the files are images, or IDX.
bool holds_images(const DataSource& source);

// gather_examples, for data.image.
Examples gather_images(const DataSource& source, DataConfig config, ExampleRequest request,
                       const KeyLocations& locations, std::vector<std::string>& warnings);

}  // namespace ablate
