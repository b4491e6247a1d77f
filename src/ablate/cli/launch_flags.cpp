#include "ablate/cli/launch_flags.h"

#include "ablate/cloud/launch/host.h"
#include "ablate/cloud/launch/launch.h"

namespace ablate {
namespace {

struct HostFlags {
  std::string folder;
  std::string job;
};

}  // namespace

void LaunchFlags::add_to(const Command& run) {
  run.option("--on", on, "a TPU type to rent, such as v5litepod-8, or the name of a TPU that you have");
  run.flag("--spot", spot, "rent a cheaper TPU that may be preempted; it is then replaced");
  run.option("--max-cost", max_cost, "US dollars for all the TPUs that the study takes");
  run.option("--max-hours", max_hours, "hours for all the TPUs that the study takes");
  run.flag("--keep", keep, "keep the TPU at the end; the limits still delete it");
  run.option("--notify", notify, "mail this address at the end");
  run.flag("--no-compile", no_compile, "rent without first compiling for the TPU");
  run.flag("--dry-run", cloud.dry_run, "show the plan and the price, and rent nothing");
  run.flag("--yes", cloud.yes, "ask nothing; a run on this machine never does");
  cloud.add_keys(run, {cloud::Key::kProject, cloud::Key::kZone, cloud::Key::kBucketName});
}

void LaunchFlags::check() const {
  std::map<std::string, bool> given = {{"--spot", spot},
                                       {"--max-cost", !max_cost.empty()},
                                       {"--max-hours", !max_hours.empty()},
                                       {"--keep", keep},
                                       {"--notify", !notify.empty()},
                                       {"--no-compile", no_compile},
                                       {"--dry-run", cloud.dry_run}};
  for (const auto& [key, value] : cloud.keys) given[cloud::info_of(key).flag] = !value.empty();
  for (const auto& [flag, is_given] : given) {
    if (is_given) reject("{} is for a run on a Cloud TPU; add --on, or drop it", flag);
  }
}

std::string LaunchFlags::launch(const StudyRequest& request, const DeviceFlags& hardware) const {
  cloud::Session session = cloud.session();
  return cloud::launch(session, request,
                       {.on = on,
                        .spot = spot,
                        .keep = keep,
                        .compile = !no_compile,
                        .max_cost = positive_number(max_cost, "--max-cost"),
                        .max_hours = positive_number(max_hours, "--max-hours"),
                        .notify = notify,
                        .device = hardware.device,
                        .devices = hardware.devices});
}

void add_host_command(const Command& program) {
  const Command host = program.add("host", "Do one host's part of `ablate run --on`");
  host.hide();
  auto& flags = host.action<HostFlags>([](const HostFlags& own) { cloud::work_as_host(own.folder, own.job); });
  host.argument("DIR", flags.folder, "the study's folder in the bucket");
  host.argument("JOB", flags.job, "the job's name");
}

}  // namespace ablate
