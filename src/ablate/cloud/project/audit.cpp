#include "ablate/cloud/project/audit.h"

#include <algorithm>
#include <set>

#include "ablate/cloud/containers.h"
#include "ablate/cloud/disks.h"
#include "ablate/cloud/prices.h"

namespace ablate::cloud {
namespace {

std::optional<double> hourly_price(const Session& session, const Tpu& tpu) {
  if (tpu.id.empty() || tpu.state == TpuState::kQueued || tpu.state == TpuState::kStopped ||
      tpu.state == TpuState::kLost) {
    return 0.0;
  }
  const std::optional<Price> price = tpu_price(session.settings, tpu.type, {tpu.spot, tpu.is_flex_start, tpu.zone});
  return price ? std::optional(price->per_hour) : std::nullopt;
}

BillableResource holding_of(const Session& session, const Tpu& tpu) {
  return {tpu.type == kControllerType ? "controller"
          : tpu.id.empty()            ? "request"
                                      : "tpu",
          tpu.name,
          tpu.zone,
          strf("{}, {}{}", tpu.type, tpu.spot ? "spot, " : "", tpu.google_state),
          is_ours(session, tpu),
          hourly_price(session, tpu),
          deletion_command(tpu.name, tpu.zone)};
}

BillableResource holding_of(const Session& session, const Disk& disk) {
  std::optional<double> price = disk_price(disk.type);
  if (price) *price *= static_cast<double>(disk.gigabytes) / kHoursInMonth;
  return {"disk",
          disk.name,
          disk.zone,
          strf("{}, {} GB{}", disk.type, disk.gigabytes, disk.users.empty() ? "" : ", on " + join(disk.users)),
          is_ours(session, disk),
          price,
          strf("ablate disk delete {} --zone {}", disk.name, disk.zone)};
}

BillableResource repository_holding(const Container& repository) {
  return {"repository",
          repository.name,
          repository.location,
          human_bytes(repository.bytes),
          repository.is_ours,
          repository_price() * repository.bytes / kGibibyte / kHoursInMonth,
          "ablate image delete --all --region " + repository.location};
}

BillableResource bucket_holding(const Container& bucket, bool weighs) {
  BillableResource resource = {"bucket", bucket.name, bucket.location, "", bucket.is_ours};
  resource.removal = "ablate bucket delete " + bucket.name;
  resource.warning = soft_delete_warning(bucket);
  if (weighs) {
    const double bytes = bucket_bytes(bucket.name);
    resource.detail = human_bytes(bytes);
    resource.per_hour = bucket_price() * bytes / kGibibyte / kHoursInMonth;
  }
  return resource;
}

// An API that is off holds nothing. One that refuses us may.
void look_in(const std::string& place, std::vector<std::string>& unreachable, const std::function<void()>& look) {
  try {
    look();
  } catch (const CloudError& error) {
    if (error.failure == Failure::kPermission) {
      unreachable.push_back(place + " (no permission)");
    } else if (error.failure == Failure::kUnavailable) {
      unreachable.push_back(place);
    } else if (error.failure != Failure::kApiDisabled) {
      throw;
    }
  }
}

std::set<std::string> image_regions(const Session& session) {
  std::set<std::string> regions;
  if (const auto region = session.settings.region()) regions.insert(*region);
  for (const Ledger::Entry& entry : session.ledger.entries()) {
    const Resource& resource = entry.resource;
    if (resource.kind == "repository" && resource.project == session.project()) regions.insert(resource.location);
  }
  return regions;
}

Audit audit_with(const Session& session, const TpuListing& listing, bool weighs_buckets) {
  Audit found = {.unreachable = listing.unreachable};
  for (const Tpu& tpu : listing.tpus) found.resources.push_back(holding_of(session, tpu));
  look_in("the disks", found.unreachable, [&] {
    for (const Disk& disk : list_disks(session, found.unreachable))
      found.resources.push_back(holding_of(session, disk));
  });
  look_in("Artifact Registry", found.unreachable, [&] {
    for (const std::string& region : image_regions(session)) {
      if (const auto each = find_repository(session, region, kRepositoryName)) {
        found.resources.push_back(repository_holding(*each));
      }
    }
  });
  look_in("the buckets", found.unreachable, [&] {
    for (const Container& bucket : list_buckets(session))
      found.buckets.push_back(bucket_holding(bucket, weighs_buckets));
  });
  const std::set<std::string> once(found.unreachable.begin(), found.unreachable.end());
  found.unreachable.assign(once.begin(), once.end());
  return found;
}

bool works_in(const Tpu& tpu, const std::string& bucket) {
  return tpu.metadata.contains(kBucketAttribute) && tpu.metadata.at(kBucketAttribute) == bucket;
}

// The user's other folders may have TPUs of their own in the same project.
bool is_of_these_settings(const Session& session, const Tpu& tpu) {
  const CloudSettings& settings = session.settings;
  const bool has_name = tpu.name == settings.find(Key::kTpuName);
  if (has_name && settings.is_flag(Key::kTpuName) && tpu.zone == settings.find(Key::kZone)) return true;
  return is_ours(session, tpu) && (has_name || works_in(tpu, settings.bucket()));
}

}  // namespace

Audit audit(const Session& session, bool weighs_buckets) {
  return audit_with(session, list_tpus(session), weighs_buckets);
}

std::vector<BillableResource> take_down(Session& session) {
  const CloudSettings& settings = session.settings;
  const TpuListing listing = list_tpus(session);
  Audit found = audit_with(session, listing, true);
  found.resources.insert(found.resources.end(), found.buckets.begin(), found.buckets.end());

  const auto tenant = std::ranges::find_if(listing.tpus, [&](const Tpu& tpu) {
    return works_in(tpu, settings.bucket()) && !is_of_these_settings(session, tpu);
  });
  const bool has_tenant = tenant != listing.tpus.end();
  std::vector<std::function<void()>> steps;
  std::vector<BillableResource> left;
  std::string question;
  for (size_t index = 0; index < found.resources.size(); ++index) {
    const BillableResource& each = found.resources[index];
    if (index < listing.tpus.size() && is_of_these_settings(session, listing.tpus[index])) {
      steps.emplace_back([&, index] { delete_tpu(session, listing.tpus[index]); });
    } else if (each.kind == "repository" && each.is_ours && each.location == settings.region()) {
      steps.emplace_back([&] { delete_repository(session, each.location, each.name); });
    } else if (each.kind == "bucket" && each.name == settings.bucket() && !has_tenant &&
               (each.is_ours || settings.is_flag(Key::kBucketName))) {
      steps.emplace_back([&] { delete_bucket(session, each.name); });
    } else {
      left.push_back(each);
      continue;
    }
    question += strf("  the {} {} in {} ({})\n", each.kind, each.name, each.location, each.detail);
  }
  if (!steps.empty()) session.ask(question + "Delete these, with all that they hold?");
  session.confirm = nullptr;
  for (const auto& step : steps) step();
  if (has_tenant) {
    fail("the bucket stays, since a TPU that another machine rented works in it; end that with `{}`",
         deletion_command(tenant->name, tenant->zone));
  }
  if (!found.unreachable.empty()) {
    fail("there was no answer from {}, so more may be left; run the same command again", join(found.unreachable));
  }
  return left;
}

}  // namespace ablate::cloud
