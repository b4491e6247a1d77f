#pragma once

#include <map>
#include <string>

namespace ablate {

class Store;

// Graph files and the records by which they are found, each by its key below kTracedFolder.
using TracedFiles = std::map<std::string, std::string>;

// In a study's folder, and in the cache.
inline constexpr const char* kTracedFolder = "graphs";

// Writes those that the store lacks, under `prefix`.
void write_traced_files(Store& store, const std::string& prefix, const TracedFiles& files);

}  // namespace ablate
