#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/error.h"

namespace ablate {

// The server could not be reached, broke off, or said that it is busy.
class NetworkError : public Error {
 public:
  explicit NetworkError(const std::string& message, bool may_pass = true, std::optional<int64_t> seconds = {})
      : Error(message), transient(may_pass), retry_after(seconds) {}

  bool transient;                      // false for faults that waiting cannot cure, such as a bad certificate
  std::optional<int64_t> retry_after;  // the server's own estimate
};

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // with names in lower case
  std::string body;                            // of http_exchange() alone

  std::string header(const std::string& name) const;  // empty when absent
  bool ok() const { return status >= 200 && status < 300; }
};

struct HttpRequest {
  std::string url;
  std::string token;      // goes only to the scheme, host and port of `url`, whatever the redirects say
  int64_t patience = 30;  // seconds without a connection or a byte
  int64_t first_byte = 0;
  // Receives the body of a successful GET, piece by piece. Without it the request is a HEAD.
  std::function<void(const HttpResponse&, std::string_view)> on_body;
  // A redirect to another host that carries this header is the answer, and is not followed.
  std::string final_header;

  // For http_exchange().
  std::string method;
  std::string body;
  std::vector<std::string> headers;  // each "Name: value"
};

// One attempt, following redirects. Statuses 408, 429 and 5xx throw NetworkError; the others are returned.
HttpResponse http_send(const HttpRequest& request);

// One request with `request.method`, whose answer is returned whatever its status. Throws NetworkError without one.
HttpResponse http_exchange(const HttpRequest& request);

// Repeats `attempt` after a transient NetworkError, with growing pauses. Attempts that raise `progress` are free.
void with_retries(const std::function<void()>& attempt, const std::function<int64_t()>& progress = {});

// "https://host:port": all of a URL that a message may show, since the rest can hold passwords and signatures.
// Nothing unless it is an HTTP or HTTPS URL.
std::optional<std::string> origin_of(const std::string& url);

// The certificates to trust: the file that the environment names, or else the system's.
std::optional<std::string> certificate_file();

// Percent-encodes all but letters, digits, "-._~" and the characters of `kept`.
std::string url_encode(std::string_view text, std::string_view kept = {});

}  // namespace ablate
