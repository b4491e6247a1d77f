#include "ablate/base/hash.h"

#include <openssl/evp.h>

#include <array>

#include "ablate/base/error.h"

namespace ablate {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) fail("OpenSSL offers no SHA-256");
}

Sha256& Sha256::update(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

Sha256& Sha256::field(std::string_view bytes) { return update(std::to_string(bytes.size()) + ":").update(bytes); }

std::string Sha256::hex() {
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
  std::string text;
  for (const unsigned byte : digest) text += strf("{:02x}", byte);
  return text;
}

std::string sha256(std::string_view bytes) { return Sha256().update(bytes).hex(); }

}  // namespace ablate
