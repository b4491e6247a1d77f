#pragma once

#include <optional>
#include <string>

#include "ablate/cloud/session.h"

// Container images. crane makes and moves them, so only a Dockerfile needs Docker.
namespace ablate::cloud {

struct ImageRecipe {
  std::string base = "python:3.12-slim";
  std::string dockerfile;  // in place of our package on `base`
  std::string context;     // by default the Dockerfile's folder
};

// A full name is kept; "NAME" and "NAME:TAG" are in the project's repository, and "" is "ablate" there.
std::string full_image_name(const Session& session, const std::string& given);
// Throws InputError.
void check_image_name(const std::string& image);

// Docker's config.json with a token of ours, if the image is in Artifact Registry. No other host gets the token.
std::optional<std::string> registry_login(const std::string& image);

// Where build_image() leaves the image, as `docker load` takes it.
fs::path image_file(const std::string& image);

void build_image(Session& session, const std::string& image, const ImageRecipe& recipe);
// Pushes what was built last, and gives its digest; nothing in a dry run.
std::string push_image(Session& session, const std::string& image);
// From the registry, after Session::confirm, and from here.
void delete_image(Session& session, const std::string& image);

}  // namespace ablate::cloud
