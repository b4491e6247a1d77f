#pragma once

#include <string>

#include "ablate/cloud/launch/records.h"

namespace ablate::cloud {

inline constexpr const char* kTpuTypeVariable = "ABLATE_TPU_TYPE";

// A job's work on one host of a TPU, in the launch's folder there: it fetches the inputs, checks the devices and runs
// its share of the study. Host 0 then waits for the others, sends the mail and tells the watchdog. Throws unless all
// went well.
void work_as_host(const std::string& study_folder, const std::string& job);

// Mails the job's address, if it has one. A failure is only a warning, and gives false.
bool notify(const JobSpec& job_spec, const Records& records, const Ending& ending);

// If the machine that is to send the job's mail may have no way to the internet.
void warn_of_lost_mail(const JobSpec& job_spec, const Tpu& sender);

}  // namespace ablate::cloud
