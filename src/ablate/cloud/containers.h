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
};

std::vector<Container> list_buckets(const Session& session);  // BUCKET_NAME, and those that ablate made
std::optional<Container> find_bucket(const Session& session, const std::string& name);
void create_bucket(Session& session, const std::string& name, const std::string& region);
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
