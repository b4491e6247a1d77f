#include "ablate/io/bucket/address.h"

#include "ablate/base/error.h"
#include "ablate/io/encoding.h"
#include "ablate/io/inner_path.h"

namespace ablate {

bool BucketAddress::is_bucket_name(std::string_view text) {
  constexpr size_t kLongest = 222;
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
  const auto may_end = [&](char c) { return kAllowed.find(c) < kAllowed.find('-'); };
  return text.size() >= 3 && text.size() <= kLongest && text.find_first_not_of(kAllowed) == std::string_view::npos &&
         may_end(text.front()) && may_end(text.back());
}

BucketAddress BucketAddress::parse(std::string_view text) {
  std::string_view rest = text.substr(is_one(text) ? text.find('/') + 2 : 0);
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const size_t slash = rest.find('/');
  BucketAddress address{std::string(rest.substr(0, slash)),
                        slash == std::string_view::npos ? "" : std::string(rest.substr(slash + 1))};
  if (!is_bucket_name(address.bucket)) {
    reject("{}: a bucket's name has 3 or more lower-case letters, digits, '-', '_' and '.'; write gs://BUCKET/PATH",
           text);
  }
  if (!address.name.empty() && !(is_inner_path(address.name) && is_utf8(address.name))) {
    reject("{}: write the path in UTF-8, and without '//', '.' or '..'", text);
  }
  return address;
}

BucketAddress BucketAddress::operator/(std::string_view below) const {
  return below.empty() ? *this : BucketAddress{bucket, prefix() + std::string(below)};
}

}  // namespace ablate
