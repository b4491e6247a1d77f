#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "ablate/cloud/ledger.h"
#include "ablate/cloud/settings.h"

namespace ablate::cloud {

// What one command needs to act on a project. It signs in at its first request.
class Session {
 public:
  explicit Session(KeyFlags flags = {}, bool dry_run = false) : settings(std::move(flags)), dry_run_(dry_run) {}

  std::string project() const { return settings.require(Key::kProject); }
  bool is_dry_run() const { return dry_run_; }

  // Announces a change, such as "delete the TPU x", and says whether to make it: false in a dry run.
  bool will(const std::string& change);
  // Calls `confirm`, except in a dry run.
  void ask(const std::string& question) const {
    if (confirm && !dry_run_) confirm(question);
  }
  const std::vector<std::string>& changes() const { return changes_; }

  CloudSettings settings;
  Ledger ledger;
  // Is asked before what is hard to undo, such as a deletion, and throws to refuse. Empty means yes.
  std::function<void(const std::string& question)> confirm;
  // The organisation's policies that Google has refused a request for, such as "compute.requireOsLogin".
  std::set<std::string> policies;
  // The mark, in its client's ledger, of the launch whose controller we are, under the TPUs' own account. Otherwise
  // empty.
  std::string controller;

 private:
  bool dry_run_;
  std::vector<std::string> changes_;
};

}  // namespace ablate::cloud
