#pragma once

#include <functional>
#include <string>

#include "ablate/cloud/session.h"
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

struct OwnedFolder {
  BucketAddress folder;
  bool may_sign = true;
};

// `usual` unless it is someone else's, and then namesakes/N/ with the same path below it. Changes nothing.
//
// Release 0.1 signed no folder, and nor does a run with --out gs://. One that holds a study is signed only by someone
// who says at a terminal that it is theirs, since a wrong guess would lock its owner out. `is_familiar` tells whether
// this machine seems to have used it, and then nothing is asked.
OwnedFolder own_folder(const Session& session, const BucketAddress& usual, const Owner& me,
                       const std::function<bool()>& is_familiar);

// Makes a folder ours if it is nobody's. Throws if someone else has just done so.
void sign_folder(const BucketAddress& folder, const Owner& me);

}  // namespace ablate::cloud
