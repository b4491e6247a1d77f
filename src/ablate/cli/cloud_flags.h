#pragma once

#include <functional>
#include <initializer_list>
#include <string>

#include "ablate/base/json.h"
#include "ablate/cli/command.h"
#include "ablate/cloud/session.h"

namespace ablate {

// What the commands that act on Google Cloud share.
struct CloudFlags {
  // --dry-run, --json, --project, and the flags of these keys.
  void add_to(const Command& command, std::initializer_list<cloud::Key> wanted = {});
  void add_keys(const Command& command, std::initializer_list<cloud::Key> wanted);
  void add_yes(const Command& command);

  // It asks its questions at the terminal, unless --yes was given.
  cloud::Session session() const;
  // Prints `text`, or with --json the object `result`, with "dry_run" and the session's "changes" if there are any.
  void show(const cloud::Session& session, const Json& result, const std::string& text = "") const;

  cloud::KeyFlags keys;
  bool dry_run = false;
  bool json = false;
  bool yes = false;
};

// Hours or dollars; 0 for a flag that was not given.
double positive_number(const std::string& text, const char* flag);
// Throws if a listing may be incomplete.
void require_answers(const std::vector<std::string>& unreachable);

}  // namespace ablate
