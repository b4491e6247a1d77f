#include "ablate/cloud/remote/container.h"

#include "ablate/base/log.h"
#include "ablate/cloud/ports.h"
#include "ablate/cloud/remote/image.h"
#include "ablate/cloud/remote/package.h"
#include "ablate/cloud/remote/provide.h"

namespace ablate::cloud {
namespace {

constexpr const char* kContainerScript =
#include "embedded/container.sh.inc"
    ;

}  // namespace

void start_container(const Workers& workers, const std::string& image, const Settings& settings) {
  check_image_name(image);
  provide(workers, Tool::kDocker);
  workers.check({bash(kContainerScript, {"join_group"})}, "use Docker");
  log_info("pulling {}", image);
  const std::vector<std::string> labels =
      workers.check({.words = bash(kContainerScript, {"pull", image}), .input = registry_login(image).value_or("{}")},
                    "pull the image");
  const bool has_package = trim(labels.at(0)) == "1";
  if (!has_package) ship_package(workers);

  Variables secrets;
  if (const auto token = settings.find("ABLATE_SERVE_TOKEN")) secrets["ABLATE_SERVE_TOKEN"] = token->value;
  const Words arguments = {"start", image, has_package ? "" : kPackageFolder, std::to_string(kApiPort),
                           std::to_string(kTensorBoardPort)};
  workers.check({.words = bash(kContainerScript, arguments), .input = shell_exports(secrets)}, "start the container");
  // The user's own image may have no pip, and no use for our plugin.
  if (has_package) workers.check({in_container({"sh", "-c", kInstallLibtpu})}, "install libtpu in the container");
}

void restart_container(const Workers& workers) {
  workers.check({bash(kContainerScript, {"restart"})}, "restart the container");
}

Words in_container(const Words& command, const Variables& variables) {
  Words names;
  for (const auto& [name, value] : variables) names.push_back(name);
  return bash(kContainerScript, Words{"enter", join(names, " ")} + command);
}

}  // namespace ablate::cloud
