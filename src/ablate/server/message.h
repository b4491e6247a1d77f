#pragma once

#include <map>
#include <string>

#include "ablate/base/error.h"

// HTTP, as the API sees it.
namespace ablate::server {

struct Request {
  std::string method;
  std::string path;  // decoded
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // by lower-case name; a repeated one's values are joined with commas
  std::string body;

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct Reply {
  std::string body;
  std::string type = "application/json";
  int status = 200;
  std::map<std::string, std::string> headers;
};

// A request that is turned down, with its status and what to do instead.
class Refusal : public Error {
 public:
  Refusal(int code, const std::string& message) : Error(message), status(code) {}

  int status;
};

Reply error_reply(int status, const std::string& message);

}  // namespace ablate::server
