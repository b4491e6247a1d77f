#pragma once

#include <vector>

#include "ablate/server/message.h"

namespace ablate::server {

inline constexpr const char* kTokenKey = "ABLATE_SERVE_TOKEN";

// Who may ask what. docs/serve.md gives the rules.
class Guard {
 public:
  // An empty token allows no change. Throws InputError when these would leave the server open.
  Guard(const std::string& host, const std::string& token, const std::vector<std::string>& host_names);

  // Throws Refusal.
  void admit(const Request& request) const;

  bool allows_changes() const { return !token_digest_.empty(); }
  bool guards_reading() const { return guards_reading_; }

 private:
  std::string token_digest_;
  std::vector<std::string> names_;
  bool guards_reading_;
};

}  // namespace ablate::server
