#include <nlohmann/json.hpp>

#include "ablate/cli/cloud_flags.h"
#include "ablate/cloud/containers.h"
#include "ablate/cloud/remote/image.h"

namespace ablate {
namespace {

using namespace cloud;

struct ImageFlags : CloudFlags {
  std::string image;
  ImageRecipe recipe;
  bool all = false;
};

// Adds to the result what only it knows.
using Step = void (*)(Session&, const std::string& image, const ImageFlags&, Json& result);

void build(Session& session, const std::string& image, const ImageFlags& flags, Json& result) {
  build_image(session, image, flags.recipe);
  result["file"] = image_file(image).string();
}

void push(Session& session, const std::string& image, const ImageFlags& /*flags*/, Json& result) {
  if (const std::string digest = push_image(session, image); !digest.empty()) result["digest"] = digest;
}

void erase(Session& session, const std::string& image, const ImageFlags& flags, Json& /*result*/) {
  if (!flags.all) return delete_image(session, image);
  if (!flags.image.empty()) reject("give an image or --all, not both");
  delete_repository(session, session.settings.region().value_or(""), kRepositoryName);
}

ImageFlags& add_step(const Command& command, Step step) {
  auto& bound = command.action<ImageFlags>([step](const ImageFlags& flags) {
    Session session = flags.session();
    const std::string image = full_image_name(session, flags.image);
    Json result = {{"image", image}};
    step(session, image, flags, result);
    flags.show(session, result, image + "\n");
  });
  bound.add_to(command, {Key::kRegion});
  command.option("IMAGE", bound.image, "NAME[:TAG] in the project's repository, or a full name; by default ablate");
  return bound;
}

}  // namespace

void add_image_commands(const Command& program) {
  const Command image = program.add("image", "Build container images, and keep them in Artifact Registry");
  const Command make = image.add("build", "Put ablate on a base image, with no Docker; or build a Dockerfile");
  ImageRecipe& recipe = add_step(make, build).recipe;
  make.option("--base", recipe.base, "an image with Python, and glibc 2.28 or newer");
  make.option("--dockerfile", recipe.dockerfile, "build this instead, with Docker");
  make.option("--context", recipe.context, "its build context; by default its folder");
  add_step(image.add("push", "Upload what was built"), push);
  const Command remove = image.add("delete", "Delete an image from its registry");
  ImageFlags& removed = add_step(remove, erase);
  removed.add_yes(remove);
  remove.flag("--all", removed.all, "the region's repository `ablate`, with all of its images");
}

}  // namespace ablate
