#include "ablate/cloud/remote/image.h"

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/cloud/containers.h"
#include "ablate/cloud/remote/copy.h"
#include "ablate/cloud/remote/package.h"
#include "ablate/cloud/rest.h"
#include "ablate/io/encoding.h"

namespace ablate::cloud {
namespace {

constexpr std::string_view kGoogleRegistry = "-docker.pkg.dev";

std::string host_of(const std::string& image) { return image.substr(0, image.find('/')); }

// Never from `.env`, which may have come with someone else's project: this host receives the user's token.
std::string registry_host(const std::string& region) {
  return environment("ABLATE_REGISTRY").value_or(region + std::string(kGoogleRegistry));
}

// A domain's project, example.org:name, is example.org/name here.
std::string our_repository(const Session& session, const std::string& region) {
  return strf("{}/{}/{}/", registry_host(region), join(split(session.project(), ':'), "/"), kRepositoryName);
}

bool is_in_artifact_registry(const std::string& image) {
  const std::string host = host_of(image);
  return host != image && (host.ends_with(kGoogleRegistry) || host == environment("ABLATE_REGISTRY"));
}

std::string without_tag(const std::string& image) {
  return image.substr(0, image.find_first_of(":@", image.rfind('/')));
}

std::string output_of(const Words& words, const ProcessResult& result) {
  if (result.status != 0) fail("`{} {}` failed: {}", words.at(0), words.at(1), trim(result.errors));
  return std::string(trim(result.output));
}

void run_tool(const Words& words, const ProcessOptions& options = kCaptured) {
  output_of(words, run_process(words, options));
}

// A registry other than Google's gets the user's own Docker login.
class Crane {
 public:
  explicit Crane(const std::string& image) {
    require_program("crane",
                    "get it with `micromamba install -c conda-forge crane`, or from google/go-containerregistry");
    if (const auto login = registry_login(image)) {
      write_file(folder_.path() / "config.json", *login);
      options_.environment["DOCKER_CONFIG"] = folder_.path();
    }
  }

  ProcessResult attempt(const Words& words) const { return run_process(Words{"crane"} + words, options_); }
  std::string run(const Words& words) const { return output_of(Words{"crane"} + words, attempt(words)); }

 private:
  TemporaryFolder folder_;
  ProcessOptions options_ = kCaptured;
};

// The same files give the same bytes, so that a registry stores the layer once.
void pack_package(const fs::path& folder, const fs::path& layer) {
  link_package(folder / "opt/ablate");
  fs::create_directories(folder / "usr/local/bin");
  fs::create_symlink("../../../opt/ablate/bin/ablate", folder / "usr/local/bin/ablate");
  const Words plain = {"--file",          layer,
                       "--directory",     folder,
                       "--sort=name",     "--mtime=@0",
                       "--owner=0",       "--group=0",
                       "--numeric-owner", "--mode=u+w,go-w,a+rX"};
  run_tool(Words{"tar", "--create", "--dereference", "--hard-dereference"} + plain + Words{"opt/ablate"});
  run_tool(Words{"tar", "--append"} + plain + Words{"usr/local/bin/ablate"});
}

}  // namespace

void check_image_name(const std::string& image) {
  if (!is_made_of(image, "._-/:@") || !is_made_of(image.substr(0, 1), "")) {
    reject("'{}' is not an image's name; write NAME, NAME:TAG or HOST/PATH:TAG", image);
  }
}

std::string full_image_name(const Session& session, const std::string& given) {
  std::string name = given.empty() ? "ablate" : given;
  check_image_name(name);
  if (name.find('/') != std::string::npos) return name;
  const std::optional<std::string> region = session.settings.region();
  if (!region) reject("an image is kept in the TPU's region; set TPU_REGION in .env, or give --region");
  return our_repository(session, *region) + name + (name.find_first_of(":@") == std::string::npos ? ":latest" : "");
}

std::optional<std::string> registry_login(const std::string& image) {
  if (!is_in_artifact_registry(image)) return std::nullopt;
  return strf(R"({{"auths": {{"{}": {{"auth": "{}"}}}}}})", host_of(image),
              encode_base64("oauth2accesstoken:" + access_token()));
}

fs::path image_file(const std::string& image) {
  return cache_directory() / "images" / (sha256(image).substr(0, 16) + ".tar");
}

void build_image(Session& session, const std::string& image, const ImageRecipe& recipe) {
  const bool is_own = !recipe.dockerfile.empty();
  if (is_own && !fs::is_regular_file(recipe.dockerfile)) {
    reject("--dockerfile: there is no file {}", recipe.dockerfile);
  }
  if (!is_own && !recipe.context.empty()) reject("--context is for a Dockerfile; give --dockerfile too");
  check_image_name(recipe.base);
  if (!session.will(strf("build {} from {}", image, is_own ? recipe.dockerfile : recipe.base))) return;

  const TemporaryFolder work;
  const fs::path built = work.path() / "image.tar";
  if (is_own) {
    require_program("docker", "a Dockerfile needs it; without --dockerfile nothing does");
    const fs::path file = fs::absolute(recipe.dockerfile);
    const fs::path context = recipe.context.empty() ? file.parent_path() : fs::absolute(recipe.context);
    const ProcessResult docker =
        run_process({"docker", "build", "--platform", "linux/amd64", "--file", file, "--tag", image, context},
                    {ProcessOptions::Stream::kToErrors});
    if (docker.status != 0) fail("Docker could not build {}; see its message above", recipe.dockerfile);
    run_tool({"docker", "save", "--output", built, image});
  } else {
    const Crane crane(recipe.base);
    const fs::path layer = work.path() / "layer.tar";
    pack_package(work.path() / "root", layer);
    crane.run({"mutate", recipe.base, "--platform", "linux/amd64", "--append", layer, "--label", "ablate.package=1",
               "--cmd", "ablate,--help", "--tag", image, "--output", built});
  }
  fs::create_directories(image_file(image).parent_path());
  fs::rename(built, image_file(image));
}

std::string push_image(Session& session, const std::string& image) {
  if (!fs::exists(image_file(image))) reject("{} has not been built here; run `ablate image build` first", image);
  const std::optional<std::string> region = session.settings.region();
  if (region && is_in_artifact_registry(image) && image.starts_with(our_repository(session, *region))) {
    create_repository(session, *region, kRepositoryName);
  }
  if (!session.will("push " + image)) return "";
  const std::string pushed = Crane(image).run({"push", image_file(image), image});
  return pushed.substr(pushed.rfind('@') + 1);
}

void delete_image(Session& session, const std::string& image) {
  const Crane crane(image);
  const ProcessResult found = crane.attempt({"digest", image});
  const auto says = [&](const char* code) { return found.errors.find(code) != std::string::npos; };
  if (found.status != 0 && (says("MANIFEST_UNKNOWN") || says("NAME_UNKNOWN"))) {
    log_info("the registry has no {}", image);
  } else {
    const std::string digest = output_of({"crane", "digest"}, found);
    session.ask(strf("Delete the image {}?", image));
    if (session.will("delete the image " + image)) {
      // Artifact Registry keeps an image while it has a tag, and other registries cannot delete a tag alone.
      if (image.find('@') == std::string::npos) crane.attempt({"delete", image});
      crane.run({"delete", without_tag(image) + "@" + digest});
    }
  }
  if (fs::exists(image_file(image)) && session.will("delete this machine's copy")) fs::remove(image_file(image));
}

}  // namespace ablate::cloud
