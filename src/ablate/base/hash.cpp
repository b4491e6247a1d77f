#include "ablate/base/hash.h"

#include <openssl/evp.h>

#include <array>

#include "ablate/base/error.h"

namespace ablate {
namespace {

using Context = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

Context start(const EVP_MD* kind) {
  Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (EVP_DigestInit_ex(context.get(), kind, nullptr) != 1) fail("OpenSSL offers no {}", EVP_MD_get0_name(kind));
  return context;
}

std::string finish_as_hex(const Context& context) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal_ex(context.get(), digest.data(), &length);
  std::string text;
  for (unsigned i = 0; i < length; ++i) text += strf("{:02x}", digest[i]);
  return text;
}

}  // namespace

Sha256::Sha256() : context_(start(EVP_sha256())) {}

Sha256& Sha256::update(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

Sha256& Sha256::field(std::string_view bytes) { return update(std::to_string(bytes.size()) + ":").update(bytes); }

std::string Sha256::hex() { return finish_as_hex(context_); }

std::string sha256(std::string_view bytes) { return Sha256().update(bytes).hex(); }

std::string git_blob_id(std::string_view bytes) {
  const Context context = start(EVP_sha1());
  const std::string header = strf("blob {}{}", bytes.size(), '\0');
  EVP_DigestUpdate(context.get(), header.data(), header.size());
  EVP_DigestUpdate(context.get(), bytes.data(), bytes.size());
  return finish_as_hex(context);
}

}  // namespace ablate
