#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ablate/cloud/session.h"

namespace ablate::cloud {

// Something that bills or holds quota.
struct BillableResource {
  std::string kind;  // tpu, request, controller, disk, repository or bucket
  std::string name;
  std::string location;
  std::string detail;  // "v4-16, spot, READY"
  bool is_ours = false;
  std::optional<double> per_hour;  // an estimate in US dollars, if there is a price
  std::string removal;             // the command
  std::string warning;
};

struct Audit {
  std::vector<BillableResource> resources;
  // Apart, since a study's results are meant to stay in one.
  std::vector<BillableResource> buckets;
  std::vector<std::string> unreachable;  // places that may hold more
};

// Whoever made it, in every zone. To weigh the buckets takes a listing of all their objects.
Audit audit(const Session& session, bool weighs_buckets);

// Deletes the controllers and TPUs, then the repository of images, then the bucket: those that we created or that a
// flag names. Asks once, and gives what it has left alone.
std::vector<BillableResource> take_down(Session& session);

}  // namespace ablate::cloud
