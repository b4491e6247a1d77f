#include "ablate/cli/cloud_flags.h"

#include <nlohmann/json.hpp>

namespace ablate {

void CloudFlags::add_to(const Command& command, std::initializer_list<cloud::Key> wanted) {
  command.flag("--dry-run", dry_run, "say what would change, and change nothing");
  command.flag("--json", json, "print one JSON object");
  add_keys(command, {cloud::Key::kProject});
  add_keys(command, wanted);
}

void CloudFlags::add_keys(const Command& command, std::initializer_list<cloud::Key> wanted) {
  for (const cloud::Key key : wanted) {
    const cloud::KeyInfo& info = cloud::info_of(key);
    if (!keys.contains(key)) command.option(info.flag, keys[key], strf("{}: {}", info.name, info.help));
  }
}

void CloudFlags::add_yes(const Command& command) { command.flag("--yes", yes, "do not ask"); }

cloud::Session CloudFlags::session() const {
  cloud::Session session(keys, dry_run);
  if (!yes) session.confirm = confirm;
  return session;
}

void CloudFlags::show(const cloud::Session& session, const Json& result, const std::string& text) const {
  Json whole = result.is_null() ? Json::object() : result;
  if (dry_run) whole["dry_run"] = true;
  if (dry_run || !session.changes().empty()) whole["changes"] = session.changes();
  print(json ? pretty_json(whole) : text);
}

double positive_number(const std::string& text, const char* flag) {
  constexpr double kLargest = 1e9;
  if (text.empty()) return 0;
  const double number = parse_number(text).value_or(0);
  if (!(number > 0 && number <= kLargest))
    reject("{} must be a number above 0, such as 20 or 1.5, not '{}'", flag, text);
  return number;
}

void require_answers(const std::vector<std::string>& unreachable) {
  if (!unreachable.empty()) fail("there was no answer from {}, so there may be more", join(unreachable));
}

}  // namespace ablate
