#pragma once

#include "ablate/cloud/launch/records.h"
#include "ablate/study/study.h"

// What travels between this machine and the TPU. It all goes through the bucket, so that nothing is uploaded while a
// TPU bills, or again after a preemption.
namespace ablate::cloud {

// A study as it loads here, with all that the hosts need to load it too.
struct StudyBundle {
  explicit StudyBundle(const StudyRequest& request);

  Study study;
  JobSpec job_spec;
  bool uses_hub = false;
  std::string digest;  // of the study and its data, whatever machine they are on
};

// The study's folder in `bucket`, unless it is in a bucket already.
BucketAddress folder_in_bucket(const Study& study, const std::string& bucket);

void send_inputs(const JobSpec& job_spec, const Records& records);
// On a host. Makes `root` stand for the client's "/": see io/inputs.h.
void fetch_inputs(const JobSpec& job_spec, const Records& records, const fs::path& root);

// Of the study and its earlier stages, the runs that ended here and that the bucket lacks.
void send_runs(const Study& study, const BucketAddress& folder);
// Whether the runs that the bucket lists are this study's, and not those of the study before a change.
bool holds_this_version(StudyRequest request, const BucketAddress& folder);
// All but checkpoints. A run here that differs is set aside, and none is lost.
void bring_home(const Study& study, const BucketAddress& folder);

}  // namespace ablate::cloud
