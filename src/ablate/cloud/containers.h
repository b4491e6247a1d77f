#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ablate/cloud/session.h"

// Buckets and Artifact Registry's repositories. Each change is safe to repeat. A deletion calls Session::confirm, and
// takes whoever's it is: callers ask `is_ours` unless the user named it.
namespace ablate::cloud {

struct Container {
  std::string name;
  std::string location;
  bool is_ours = false;
  double bytes = 0;  // of a repository; see bucket_bytes()
  bool is_made_by_ablate = false;
  double retention_days = 0;  // for which a bucket keeps, and bills, what was deleted or replaced
  bool is_hidden = false;     // we may not read its settings
};

std::vector<Container> list_buckets(const Session& session);  // BUCKET_NAME, and those that ablate made
std::optional<Container> find_bucket(const Session& session, const std::string& name);
// The same, but with the right to its objects alone it gives what that shows. The location may then be BUCKET_REGION or
// kUnknownLocation, and soft delete is taken to be Google's default.
std::optional<Container> find_bucket_in_use(const Session& session, const std::string& name);
// One that keeps nothing that is deleted.
void create_bucket(Session& session, const std::string& name, const std::string& region);
// Turns soft delete off if ablate made the bucket, and gives the bucket as it is then.
Container stop_soft_delete(Session& session, Container bucket);
// What soft delete costs in this bucket, and how to turn it off. Empty if it is off.
std::string soft_delete_warning(const Container& bucket);
double bucket_bytes(const std::string& name);
// With all that it holds.
void delete_bucket(Session& session, const std::string& name);

// The repository that holds our images.
inline constexpr const char* kRepositoryName = "ablate";

std::optional<Container> find_repository(const Session& session, const std::string& region, const std::string& name);
void create_repository(Session& session, const std::string& region, const std::string& name);
// With all of its images.
void delete_repository(Session& session, const std::string& region, const std::string& name);

}  // namespace ablate::cloud
