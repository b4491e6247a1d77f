#pragma once

#include <string>
#include <vector>

#include "ablate/base/files.h"
#include "ablate/io/bucket/client.h"
#include "ablate/io/transfers.h"

// Many files to or from a bucket: in parallel, checksummed, with a progress bar, and resumed by the next process.
namespace ablate::bucket {

// The objects in a folder, at any depth, without folder marks.
std::vector<Object> files_in(const BucketAddress& folder);
// The path of `object` below `folder`.
std::string path_below(const BucketAddress& folder, const Object& object);

// Throws InputError unless each object can be a file inside a folder. A bucket allows any name, and both "a" and "a/b".
void check_names(const std::vector<Object>& objects);

// Sends the files at `paths`, which are relative to `from`.
Transferred upload(const fs::path& from, const std::vector<std::string>& paths, const BucketAddress& to);

// Fetches `objects`, which are in `from`. Checks their names before it writes anything.
Transferred download(const BucketAddress& from, const std::vector<Object>& objects, const fs::path& to);

// Where the cache keeps an object or a folder.
fs::path cached_path(const BucketAddress& address);
// Brings each object's cached_path() up to date. `label` names them in the progress bar.
void fetch_to_cache(const std::string& label, const std::vector<Object>& objects);
// Deletes from the cache all that is in `folder` but not among `objects`, for readers that look around in it.
void prune_cache(const BucketAddress& folder, const std::vector<Object>& objects);

}  // namespace ablate::bucket
