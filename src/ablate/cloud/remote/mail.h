#pragma once

#include <string>

#include "ablate/cloud/remote/ssh/shell.h"
#include "ablate/io/settings.h"

namespace ablate::cloud {

struct Mail {
  std::string to;
  std::string subject;  // any text
  std::string body;
};

// Throws InputError, naming `origin`, unless it is one plain address.
void check_mail_address(const std::string& address, const std::string& origin);

class MailServer {
 public:
  // Reads SMTP_HOST, SMTP_PORT, SMTP_USER, SMTP_PASSWORD and SMTP_FROM. Throws InputError, so call it before any work.
  explicit MailServer(const Settings& settings);

  // The same keys, for a job's environment. One is a secret.
  const Variables& variables() const { return variables_; }

  // Over TLS, unless the server is this machine. Tries again after a passing fault.
  void send(const Mail& mail) const;

 private:
  Variables variables_;
};

}  // namespace ablate::cloud
