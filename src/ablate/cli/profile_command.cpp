#include "ablate/cli/command.h"
#include "ablate/study/placement.h"
#include "ablate/study/profile.h"

namespace ablate {
namespace {

struct ProfileFlags {
  StudyRequest study;
  std::string path;
  DeviceFlags hardware;
  ProfileOptions options;
  bool json = false;
};

void profile(ProfileFlags flags) {
  flags.options.backend = flags.hardware.backend_options();
  flags.study.path = flags.path;
  flags.study.precision = best_precision(flags.options.backend.platform);
  const Profile result = profile_study(load_study(flags.study), flags.options);
  print(flags.json ? render_profile_json(result) : render_profile(result));
}

}  // namespace

void add_profile_command(const Command& program) {
  const Command command = program.add("profile", "Time a training step, and show where its time and memory go");
  auto& flags = command.action<ProfileFlags>(profile);
  command.argument("STUDY", flags.path, "the study file");
  command.option("--variant", flags.options.variant, "the variant to profile");
  command.option("--steps", flags.options.steps, "how many steps to time");
  command.option("--out", flags.study.out, "the study's folder, which gets the trace; by default results/NAME");
  command.option("--set", flags.study.sets, "KEY=VALUE in place of the file's; may be repeated");
  flags.hardware.add_to(command);
  command.flag("--json", flags.json, "print JSON");
}

}  // namespace ablate
