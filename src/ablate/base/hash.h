#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace ablate {

class Sha256 {
 public:
  Sha256();

  Sha256& update(std::string_view bytes);
  // Adds the length too, so that ("ab", "c") and ("a", "bc") differ.
  Sha256& field(std::string_view bytes);
  std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);
// The SHA-1 that Git gives a file with these bytes.
std::string git_blob_id(std::string_view bytes);

}  // namespace ablate
