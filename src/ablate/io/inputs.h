#pragma once

#include <map>
#include <set>
#include <string>

#include "ablate/base/files.h"

// The files that a study reads from this machine, so that another machine can read a copy of them.
namespace ablate {

// Names a folder that stands for "/" of the machine where the study was written. Its entry "~" is that home folder.
inline constexpr const char* kInputRootVariable = "ABLATE_INPUT_ROOT";

// Its entry that holds the graphs which that machine traced.
inline constexpr const char* kTracedInputs = ".ablate-graphs";

// Where a path that the user wrote leads: below `base`, unless it is absolute.
fs::path input_path(const fs::path& base, const fs::path& written);
// Where "~/" leads; empty when there is no home folder.
fs::path input_home();

// Safe to call from any thread. They do nothing unless an InputRecord is alive.
void note_input(const fs::path& file);
void note_hub_input();
// The other machine finds the file at `key` in kTracedInputs.
void note_traced_input(const std::string& key, const fs::path& file);

// Collects what is noted during its life. There is one at a time.
struct InputRecord {
  InputRecord();
  InputRecord(const InputRecord&) = delete;
  InputRecord& operator=(const InputRecord&) = delete;
  ~InputRecord();

  std::set<fs::path> files;  // absolute, and with their links unresolved
  std::map<std::string, fs::path> traced;
  bool uses_hub = false;
};

}  // namespace ablate
