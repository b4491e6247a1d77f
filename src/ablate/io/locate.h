#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/files.h"

namespace ablate {

struct DataFile {
  fs::path path;     // on this machine, under the name that it has at its source
  std::string name;  // for messages: the path as the user would write it, or the gs:// or hf:// address
  // Its path below the folder that was named, or below a pattern's fixed folder, such as "cat/1.jpg". `path` ends in
  // it. Empty when the file itself was named.
  std::string relative;
};

// Whether `spec` is an address such as gs://... or hf://..., and so is relative to nothing.
bool is_address(std::string_view spec);

// The files that `spec` names, at least one, in the byte order of their paths or in a hub data set's own order. Remote
// ones are fetched to the cache, unless they are there. Throws InputError, which starts with the name at fault.
//
//   a file, or a folder with all below it    relative to `base`, or to the home folder after "~/"
//   a pattern                                see glob.h; a file whose name merely looks like one wins
//   gs://BUCKET/PATH                         an object, a folder or a pattern
//   hf://OWNER/NAME...                       a data set on the hub; its `split`, unless the name gives one
//
// Folders and patterns leave out what is_clutter() names.
std::vector<DataFile> locate_data(const std::string& spec, const fs::path& base = {},
                                  const std::string& split = "train");

}  // namespace ablate
