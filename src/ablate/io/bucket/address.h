#pragma once

#include <string>
#include <string_view>

namespace ablate {

// gs://BUCKET/NAME: an object, or a folder of objects.
struct BucketAddress {
  static bool is_one(std::string_view text) { return text.starts_with("gs://"); }
  // Throws InputError.
  static BucketAddress parse(std::string_view text);
  static bool is_bucket_name(std::string_view text);

  BucketAddress operator/(std::string_view below) const;
  // What the names of the objects in this folder start with.
  std::string prefix() const { return name.empty() ? "" : name + "/"; }
  std::string str() const { return "gs://" + bucket + (name.empty() ? "" : "/") + name; }

  std::string bucket;
  std::string name;  // with no final '/'; empty for the whole bucket
};

}  // namespace ablate
