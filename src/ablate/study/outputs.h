#pragma once

#include <map>

#include "ablate/io/store.h"

// The files of a study's folder that are written anew each time: results.json, the reports, examples.json and figures/.
// A user may have files of such names too, so a list in the folder says which are ours, by their checksums.
namespace ablate {

using Outputs = std::map<std::string, std::string>;

inline constexpr const char* kExamplesKey = "examples.json";

bool is_output(const std::string& key);
// Whether the text is a report in one of its forms, as any release has written them.
bool is_report(std::string_view text);

// Throws InputError when a study would overwrite or move a file that ablate did not write. Changes nothing.
void refuse_clashes(const Store& store);

// Writes `files`, and deletes our other outputs for which `is_outdated` holds. One that has been changed since we wrote
// it is never lost: it stays, or if it is in the way superseded/ gets a copy.
void write_outputs(Store& store, const Outputs& files, bool (*is_outdated)(const std::string& key));

// All of ours, and their list.
void remove_outputs(Store& store);

// Before a file that is damaged or was edited is replaced: copies it, if it is there, and warns.
void copy_to_superseded(Store& store, const std::string& key);

}  // namespace ablate
