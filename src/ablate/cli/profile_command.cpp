#include "ablate/cli/study_flags.h"
#include "ablate/study/plan/profile.h"

namespace ablate {
namespace {

struct ProfileFlags : StudyFlags {
  ProfileOptions options;
  bool json = false;
};

void profile(ProfileFlags flags) {
  flags.options.backend = flags.hardware.backend_options();
  const Profile result = profile_study(load_study(flags.request(flags.options.backend.platform)), flags.options);
  print(flags.json ? render_profile_json(result) : render_profile(result));
}

}  // namespace

void add_profile_command(const Command& program) {
  const Command command = program.add("profile", "Time a training step, and show where its time and memory go");
  auto& flags = command.action<ProfileFlags>(profile);
  flags.add_to(command);
  command.option("--variant", flags.options.variant, "the variant to profile");
  command.option("--setting", flags.options.setting, "the setting of `across` to profile it in; by default the first");
  command.option("--steps", flags.options.steps, "how many steps to time");
  command.flag("--json", flags.json, "print JSON");
}

}  // namespace ablate
