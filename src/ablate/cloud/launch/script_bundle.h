#pragma once

#include "ablate/base/process.h"
#include "ablate/cloud/launch/records.h"
#include "ablate/study/study.h"

// What a study with `command` needs on a host, besides what any study does.
namespace ablate::cloud {

// Notes as inputs the files that go with the script, and tells the hosts what to install and what may be run. Gives a
// digest of the script and its requirements. Throws InputError for a secret among the files that it needs.
std::string bundle_script(const Study& study, JobSpec& job_spec);

// On a host, with the inputs in `root`: installs the requirements, and gives the PATH for the script. `on_start` gets
// the number of each process that it starts. Throws.
std::string prepare_script(const JobSpec& job_spec, const fs::path& root, const std::function<void(int)>& on_start);

}  // namespace ablate::cloud
