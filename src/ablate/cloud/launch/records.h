#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ablate/cloud/launch/traffic.h"
#include "ablate/cloud/tpu.h"
#include "ablate/io/bucket/address.h"
#include "ablate/io/store.h"

// What clients and hosts know of a launch. It lies in .launch of the study's folder in the bucket, so that it outlives
// them all. Times are seconds since 1970.
namespace ablate::cloud {

// One TPU's life, written down before it is requested.
struct Rental {
  std::string name;
  std::string zone;
  std::string type;
  std::string api;  // as api_name() gives it; empty for either
  bool spot = false;
  bool queued = false;    // until it is seen to be ready
  bool borrowed = false;  // the user's own, which is never deleted
  bool kept = false;
  double per_hour = 0;            // with the traffic of checkpoints, and storage
  double once = 0;                // the rest of the traffic, which only the dearest rental is charged
  double checkpoint_seconds = 0;  // 0 leaves that to the study
  double start = 0;
  double seen = 0;      // when a client last worked on it
  double deadline = 0;  // 0 for none
  double end = 0;       // 0 while it may exist
};

// The one that it came from, or else the usual one.
TpuApi api_of(const Rental& rental);

// All that has been rented since the study was last complete.
struct Account {
  double hours() const;
  double cost() const;
  // "3m 20s of TPU time, about $0.53"
  std::string spending() const;
  // What the limits leave at this price, which may be less than nothing.
  std::optional<double> seconds_left(double per_hour) const;
  Rental* open_rental() { return rentals.empty() || rentals.back().end > 0 ? nullptr : &rentals.back(); }

  double max_cost = 0;  // 0 for no limit
  double max_hours = 0;
  std::string zones;  // the last --zones
  std::string job;    // the latest
  std::vector<Rental> rentals;
  std::vector<Rental> controllers;  // they count in the cost, and not in the hours
};

// What each host is to do. Paths are those of the client's machine.
struct JobSpec {
  std::string name;  // the study's
  std::string study;
  std::vector<std::string> sets;
  std::string home;
  std::map<std::string, std::string> files;  // each path as the study reaches it, and the real path behind it
  std::string device;
  int64_t devices = 0;
  bool spans_hosts = false;
  std::string notify;
  bool runs_command = false;
  std::vector<std::string> requirements;  // among `files`, those for pip
  std::vector<std::string> programs;      // and those that may be run
};

// Of the plugin that its hosts need.
Platform platform_of(const JobSpec& job_spec);

// What a client tells a controller.
struct Handover {
  std::string job;  // the controller's own
  JobSpec job_spec;
  std::string digest;  // as an Assignment has it
  Rental wanted;
  Traffic traffic;
  std::vector<std::string> variables;  // for the hosts; their values are in the controller's environment
  std::set<std::string> policies;
  bool accepts_doubt = false;       // whether a TPU from a queue can delete itself
  std::vector<std::string> places;  // that it may rent in; none for any
};

struct Ending {
  static Ending out_of_budget();

  int status = 0;  // as an exit status
  std::string problem;
  bool owes_mail = false;  // it could not be sent
};

// A host's sign of life, or its last word.
struct Mark {
  double time = 0;
  std::optional<Ending> ending;
};

class Records {
 public:
  explicit Records(BucketAddress study_folder);

  const BucketAddress& study_folder() const { return study_folder_; }
  // Holds the study's files, each under its real path.
  BucketAddress inputs() const;
  // Only one client works on a launch. Waits for the other.
  std::unique_ptr<Claim> claim(bool explains = true) const;
  // The lease that a controller holds for as long as it lives.
  BucketAddress pulse(const std::string& job) const;

  Account account() const;
  void write(const Account& account) const;
  JobSpec job_spec() const;
  void write(const JobSpec& job_spec) const;
  std::optional<Handover> handover() const;
  void write(const Handover& handover) const;

  // `who` is a host's number, or kWholeJob.
  std::optional<Mark> mark(const std::string& job, const std::string& who) const;
  void write(const std::string& job, const std::string& who, const std::optional<Ending>& ending) const;
  std::optional<Ending> ending(const std::string& job, const std::string& who = kWholeJob) const;

  // But for the note of whose the folder is.
  void remove_all() const;

  static constexpr const char* kFolder = ".launch";
  static constexpr const char* kWholeJob = "all";

 private:
  BucketAddress study_folder_;
  std::shared_ptr<Store> store_;
};

}  // namespace ablate::cloud
