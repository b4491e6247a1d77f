#pragma once

#include <string>

#include "ablate/io/bucket/address.h"

// People who share a bucket often give their studies one name, so a study's folder there says whose it is.
namespace ablate::cloud {

struct Owner {
  static Owner here();
  // By Google's addresses if both are people's. A service account is often shared, so otherwise by login names.
  bool is(const Owner& other) const;
  const std::string& name() const { return address.empty() ? login : address; }

  std::string address;
  std::string login;
};

// `usual` unless it is someone else's, and then namesakes/N/ with the same path below it. Changes nothing.
BucketAddress own_folder(const BucketAddress& usual, const Owner& me);

// Makes a folder ours if it is nobody's. Throws if someone else has just done so.
void sign_folder(const BucketAddress& folder, const Owner& me);

}  // namespace ablate::cloud
