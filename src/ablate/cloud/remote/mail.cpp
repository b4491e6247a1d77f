#include "ablate/cloud/remote/mail.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>

#include "ablate/base/clock.h"
#include "ablate/cloud/ports.h"
#include "ablate/io/encoding.h"
#include "ablate/io/http.h"

namespace ablate::cloud {
namespace {

constexpr const char* kPortWithTls = "465";

// RFC 2047's encoded words, which no text can break out of. Each holds whole characters.
std::string header_text(std::string text) {
  constexpr size_t kLongestPlain = 200;
  constexpr size_t kBytesAWord = 39;
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 127; }, ' ');
  if (is_made_of(text, " :.,_-()") && text.size() <= kLongestPlain) return text;
  Words words;
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    end = std::min(start + kBytesAWord, text.size());
    while (end > start + 1 && end < text.size() && is_continuation_byte(text[end])) --end;
    words.push_back(strf("=?UTF-8?B?{}?=", encode_base64(text.substr(start, end - start))));
  }
  return join(words, "\r\n ");
}

std::string message_of(const Mail& mail, const std::string& from) {
  constexpr size_t kBytesALine = 57;
  const double now = unix_seconds();
  std::string message = strf(
      "Date: {}\r\nMessage-ID: <{}.{:x}{}>\r\nFrom: {}\r\nTo: {}\r\nSubject: {}\r\nAuto-Submitted: auto-generated\r\n"
      "MIME-Version: 1.0\r\nContent-Type: text/plain; charset=UTF-8\r\nContent-Transfer-Encoding: base64\r\n\r\n",
      utc_text(now, "%a, %d %b %Y %H:%M:%S +0000"), static_cast<int64_t>(now), std::random_device()(),
      from.substr(from.find('@')), from, mail.to, header_text(mail.subject));
  const std::string body = join(split(mail.body, '\n'), "\r\n");
  for (size_t start = 0; start < body.size(); start += kBytesALine) {
    message += encode_base64(body.substr(start, kBytesALine)) + "\r\n";
  }
  return message;
}

size_t read_message(char* buffer, size_t size, size_t count, void* context) {
  auto& rest = *static_cast<std::string_view*>(context);
  const size_t taken = rest.copy(buffer, size * count);
  rest.remove_prefix(taken);
  return taken;
}

void deliver(const Variables& server, const std::string& to, std::string_view message) {
  constexpr long kSeconds = 30;
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> recipients(curl_slist_append(nullptr, to.c_str()),
                                                                      curl_slist_free_all);
  if (!curl || !recipients) fail("cannot start libcurl");
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  const std::string& host = server.at("SMTP_HOST");
  const std::string& port = server.at("SMTP_PORT");
  std::array<char, CURL_ERROR_SIZE> reason{};
  set(CURLOPT_URL, strf("{}://{}:{}", port == kPortWithTls ? "smtps" : "smtp", host, port).c_str());
  if (host == "localhost" || host == "127.0.0.1") {
    set(CURLOPT_USE_SSL, static_cast<long>(CURLUSESSL_TRY));
    set(CURLOPT_PROXY, "");
  } else {
    set(CURLOPT_USE_SSL, static_cast<long>(CURLUSESSL_ALL));
  }
  if (const auto file = certificate_file()) set(CURLOPT_CAINFO, file->c_str());
  if (server.contains("SMTP_USER")) {
    set(CURLOPT_USERNAME, server.at("SMTP_USER").c_str());
    set(CURLOPT_PASSWORD, server.at("SMTP_PASSWORD").c_str());
  }
  set(CURLOPT_MAIL_FROM, server.at("SMTP_FROM").c_str());
  set(CURLOPT_MAIL_RCPT, recipients.get());
  set(CURLOPT_UPLOAD, 1L);
  set(CURLOPT_READFUNCTION, &read_message);
  set(CURLOPT_READDATA, &message);
  set(CURLOPT_TIMEOUT, kSeconds);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_ERRORBUFFER, reason.data());

  const CURLcode code = curl_easy_perform(curl.get());
  if (code == CURLE_OK) return;
  long reply = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &reply);
  const char* advice = code == CURLE_LOGIN_DENIED               ? "; check SMTP_USER and SMTP_PASSWORD"
                       : code == CURLE_USE_SSL_FAILED           ? "; the server must offer TLS, on port 587 or 465"
                       : code == CURLE_PEER_FAILED_VERIFICATION ? "; SSL_CERT_FILE names the certificates to trust"
                                                                : "";
  throw NetworkError(strf("cannot send mail through {}:{}: {}{}", host, port,
                          reason[0] != '\0' ? reason.data() : curl_easy_strerror(code), advice),
                     *advice == '\0' && reply < 500);
}

}  // namespace

void check_mail_address(const std::string& address, const std::string& origin) {
  constexpr size_t kLongest = 254;
  const Words parts = split(address, '@');
  if (parts.size() != 2 || !is_made_of(parts[0], ".!#$%&'*+/=?^_`{|}~-") || !is_made_of(parts[1], ".-") ||
      address.size() > kLongest) {
    reject("{} must be one e-mail address, such as name@example.org", origin);
  }
}

MailServer::MailServer(const Settings& settings) {
  const auto host = settings.find("SMTP_HOST");
  if (!host) reject("mail needs a server; set SMTP_HOST, SMTP_USER and SMTP_PASSWORD in .env");
  if (!is_made_of(host->value, ".-")) reject("{} must be a host's name alone, such as smtp.example.org", host->origin);
  const Setting port = settings.find("SMTP_PORT").value_or(Setting{"587"});
  const int64_t number = parse_integer(port.value).value_or(0);
  if (number == 25) reject("{} cannot be 25, which Google blocks; use 587 or 465", port.origin);
  if (number < 1 || number > kHighestPort) reject("{} must be a port, usually 587 or 465", port.origin);
  const auto user = settings.find("SMTP_USER");
  const auto password = settings.find("SMTP_PASSWORD");
  if (user.has_value() != password.has_value()) reject("set both SMTP_USER and SMTP_PASSWORD, or neither");
  const auto from = settings.find("SMTP_FROM");
  const std::string sender = from ? from->value : user ? user->value : "";
  check_mail_address(sender, from ? from->origin : "SMTP_FROM");

  variables_ = {{"SMTP_HOST", host->value}, {"SMTP_PORT", std::to_string(number)}, {"SMTP_FROM", sender}};
  if (user) variables_.insert({{"SMTP_USER", user->value}, {"SMTP_PASSWORD", password->value}});
}

void MailServer::send(const Mail& mail) const {
  check_mail_address(mail.to, "the recipient");
  const std::string message = message_of(mail, variables_.at("SMTP_FROM"));
  with_retries([&] { deliver(variables_, mail.to, message); });
}

}  // namespace ablate::cloud
