#include "ablate/io/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <exception>
#include <memory>
#include <thread>

#include "ablate/base/files.h"
#include "ablate/base/log.h"

namespace ablate {
namespace {

// The Hugging Face hub sends no Retry-After with its 429, but a header like: RateLimit: "api";r=0;t=55
std::optional<int64_t> seconds_to_wait(const HttpResponse& response) {
  for (const std::string& part : split(response.header("ratelimit"), ';')) {
    if (response.status == 429 && trim(part).starts_with("t=")) return parse_integer(trim(part).substr(2));
  }
  return parse_integer(response.header("retry-after"));
}

// One request and its answer, with no redirect followed.
class Exchange {
 public:
  Exchange(const HttpRequest& request, const std::string& url, bool with_token) : request_(request) {
    static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (started == CURLE_OK) curl_.reset(curl_easy_init());
    if (!curl_) fail("cannot start libcurl");
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, "ablate");
    set(CURLOPT_NOSIGNAL, 1L);
    const bool is_head = !request.on_body && request.method.empty();
    set(CURLOPT_NOBODY, is_head ? 1L : 0L);
    if (!request.method.empty()) describe_call();
    set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(request.patience));
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.patience));
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    if (is_head) set(CURLOPT_TIMEOUT, static_cast<long>(request.patience));
    set(CURLOPT_BUFFERSIZE, 1L << 19U);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_HEADERFUNCTION, &receive<&Exchange::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &receive<&Exchange::take_body>);
    set(CURLOPT_WRITEDATA, this);
    if (request.first_byte > 0) set(CURLOPT_RANGE, strf("{}-", request.first_byte).c_str());
    if (with_token && !request.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
    if (const auto file = certificate_file()) {
      set(CURLOPT_CAINFO, file->c_str());
      set(CURLOPT_PROXY_CAINFO, file->c_str());
    }
    if (const auto folder = environment("SSL_CERT_DIR")) set(CURLOPT_CAPATH, folder->c_str());
  }

  HttpResponse perform(const std::string& origin) {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    if (code != CURLE_OK) {
      const bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
      throw NetworkError(strf("{}: {}{}", origin, reason_[0] != '\0' ? reason_.data() : curl_easy_strerror(code),
                              untrusted ? " (SSL_CERT_FILE names the certificates to trust)" : ""),
                         !untrusted);
    }
    if (request_.method.empty() && (response_.status == 408 || response_.status == 429 || response_.status >= 500)) {
      throw NetworkError(strf("{}: HTTP status {}", origin, response_.status), true, seconds_to_wait(response_));
    }
    return response_;
  }

  std::optional<std::string> redirect() const {
    const char* url = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &url);
    return url == nullptr ? std::nullopt : std::optional<std::string>(url);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  void describe_call() {
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    if (!request_.body.empty() || request_.method == "POST") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
      set(CURLOPT_POSTFIELDS, request_.body.data());
    }
    for (const std::string& line : request_.headers)
      headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

  // An exception must not unwind through libcurl.
  template <void (Exchange::*Take)(std::string_view)>
  static size_t receive(char* bytes, size_t /*one*/, size_t count, void* context) {
    auto* self = static_cast<Exchange*>(context);
    try {
      (self->*Take)({bytes, count});
      return count;
    } catch (...) {
      self->thrown_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      response_ = {static_cast<int>(parse_integer(line.substr(line.find(' ') + 1, 3)).value_or(0))};
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response_.headers[lowercase(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
  }

  void take_body(std::string_view bytes) {
    if (!request_.method.empty()) {
      response_.body += bytes;
    } else if (response_.ok()) {
      request_.on_body(response_, bytes);
    }
  }

  const HttpRequest& request_;
  HttpResponse response_;
  std::exception_ptr thrown_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{nullptr, curl_easy_cleanup};
};

}  // namespace

// This libcurl reads none of these variables, and its built-in path exists only on the machine that installed it.
std::optional<std::string> certificate_file() {
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (auto path = environment(name)) return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    std::error_code absent;
    if (fs::exists(path, absent)) return path;
  }
  return std::nullopt;
}

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpResponse http_send(const HttpRequest& request) {
  constexpr int kMostRedirects = 10;
  const std::optional<std::string> home = origin_of(request.url);
  if (!home) fail("only HTTP and HTTPS addresses can be fetched");
  std::string url = request.url;
  std::string origin = *home;
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    Exchange exchange(request, url, origin == *home);
    HttpResponse response = exchange.perform(origin);
    const std::optional<std::string> next = exchange.redirect();
    if (!next) return response;
    const std::optional<std::string> next_origin = origin_of(*next);
    if (next_origin != origin && response.headers.contains(request.final_header)) return response;
    if (!next_origin || (origin.starts_with("https:") && !next_origin->starts_with("https:"))) {
      throw NetworkError(origin + ": redirects to an unsafe kind of address", false);
    }
    url = *next;
    origin = *next_origin;
  }
  throw NetworkError(*home + ": redirects without end", false);
}

HttpResponse http_exchange(const HttpRequest& request) {
  const std::optional<std::string> origin = origin_of(request.url);
  if (!origin) fail("only HTTP and HTTPS addresses can be called");
  return Exchange(request, request.url, true).perform(*origin);
}

void with_retries(const std::function<void()>& attempt, const std::function<int64_t()>& progress) {
  constexpr int kMostFailures = 5;
  constexpr double kLongestPause = 300;
  int64_t furthest = progress ? progress() : 0;
  for (int failures = 1;; ++failures) {
    try {
      attempt();
      return;
    } catch (const NetworkError& error) {
      if (progress && progress() > furthest) {
        furthest = progress();
        failures = 0;
      }
      if (!error.transient || failures == kMostFailures) throw;
      const double pause = error.retry_after ? static_cast<double>(*error.retry_after) : 0.25 * (1 << failures);
      log_warning("{}; trying again{}", error.what(), error.retry_after > 0 ? " in " + human_duration(pause) : "");
      std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(pause, 0.0, kLongestPause)));
    }
  }
}

std::optional<std::string> origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return lowercase(text == nullptr ? "" : text);
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  const std::string port = part(CURLUPART_PORT);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  return strf("{}://{}{}{}", scheme, part(CURLUPART_HOST), port.empty() ? "" : ":", port);
}

std::string url_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = (byte < 128 && std::isalnum(byte) != 0) ||
                       std::string_view("-._~").find(c) != std::string_view::npos ||
                       kept.find(c) != std::string_view::npos;
    encoded += plain ? std::string(1, c) : strf("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace ablate
