#include "ablate/cloud/settings_file.h"

#include <sys/stat.h>

#include <algorithm>

#include "ablate/base/error.h"
#include "ablate/base/log.h"
#include "ablate/base/shell_quote.h"
#include "ablate/cloud/remote/workers.h"
#include "ablate/io/inner_path.h"

namespace ablate::cloud {
namespace {

std::string blank_settings() {
  std::string text = "# ablate's settings for Google Cloud. Flags beat the environment, which beats this file.\n";
  for (const KeyInfo& info : key_table())
    text += strf("\n# {}. Example: {}\n{}=\n", info.help, info.example, info.name);
  return text;
}

// Through a link, and never readable by more people than it was.
void rewrite(const fs::path& link, std::string_view bytes, fs::perms if_new) {
  const fs::path file = fs::weakly_canonical(fs::absolute(link));
  const fs::perms permissions = fs::exists(file) ? fs::status(file).permissions() : if_new;
  const mode_t before = ::umask(S_IRWXG | S_IRWXO);
  write_file(file, bytes);
  ::umask(before);
  fs::permissions(file, permissions);
}

std::string ignore_pattern(const std::string& name) {
  std::string pattern = "/";
  for (const char c : name)
    pattern += std::string_view("*?[\\ ").find(c) == std::string_view::npos ? strf("{}", c) : strf("\\{}", c);
  return pattern;
}

void ignore(Session& session, const fs::path& folder, const std::string& name) {
  const fs::path file = folder / ".gitignore";
  std::string text = fs::exists(file) ? read_file(file) : "";
  const auto names_it = [&](const std::string& line) {
    return trim(line) == name || trim(line) == ignore_pattern(name);
  };
  if (!std::ranges::any_of(split(text, '\n'), names_it) && session.will(strf("add {} to .gitignore", name))) {
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
    rewrite(file, text + ignore_pattern(name) + "\n", fs::perms(0644));
  }
  const Words is_tracked = {"git", "-C", folder, "--literal-pathspecs", "ls-files", "--error-unmatch", "--", name};
  if (find_program("git") && run_process(is_tracked, kCaptured).status == 0) {
    log_warning("git tracks {} already; run `git rm --cached {}`, and replace any secret that it held", name,
                shell_word(name));
  }
}

}  // namespace

void write_settings(Session& session, const KeyFlags& values) {
  const fs::path& file = session.settings.others().file();
  if (fs::is_directory(file)) reject("{} is a folder; set ABLATE_DOTENV to a file's name", file.string());
  const bool is_new = !fs::exists(file);
  std::string bytes = is_new ? blank_settings() : read_file(file);
  bool writes = is_new && session.will("create " + file.string());
  for (const auto& [key, value] : values) {
    if (value.empty()) continue;
    const KeyInfo& info = info_of(key);
    check_value(key, value, info.flag);
    const std::string edited = with_env_value(bytes, file, info.name, value);
    if (edited != bytes) writes = session.will(strf("set {} in {}", info.name, file.string()));
    bytes = edited;
    if (environment(info.name).value_or(value) != value) log_warning("{} in the environment beats the file", info.name);
  }
  if (writes) rewrite(file, bytes, fs::perms::owner_read | fs::perms::owner_write);
}

void confine_to_bucket_region(KeyFlags& values) {
  const CloudSettings settings(values);
  if (settings.find(Key::kZones)) {
    if (const auto zone = settings.find(Key::kZone); zone && !settings.allows(*zone))
      log_warning("{} is not in TPU_ZONES, so nothing is rented there; --zones replaces that list", *zone);
    return;
  }
  // A bucket may be in a multi-region, such as "us".
  const std::string named = lowercase(settings.find(Key::kBucketRegion).value_or(""));
  values[Key::kZones] = named.find('-') != std::string::npos ? named : settings.region().value_or("");
  if (values[Key::kZones].empty()) log_info("with no --zone or --zones, a launch may rent a TPU anywhere in the world");
}

void keep_out_of_git(Session& session) {
  const Settings& settings = session.settings.others();
  const fs::path file = fs::absolute(settings.file()).lexically_normal();
  ignore(session, file.parent_path(), file.filename());
  const std::optional<std::string> value = session.settings.find(Key::kServiceAccountKey);
  if (!value) return;
  const fs::path key = fs::absolute(settings.path_in({*value, "", Setting::Source::kFile})).lexically_normal();
  const std::string name = key.lexically_relative(file.parent_path());
  std::error_code absent;
  if (is_inner_path(name) && fs::is_regular_file(key, absent)) ignore(session, file.parent_path(), name);
}

}  // namespace ablate::cloud
