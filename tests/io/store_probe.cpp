// store_probe LOCATION: obeys one command a line, and answers each with a line.
//   write KEY TEXT | read KEY | exists KEY | list [PREFIX] | remove PREFIX | move FROM TO | path PREFIX
//   claim NAME | wait NAME | claimed NAME | release NAME | fork KEY

#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <map>

#include "ablate/io/claims.h"

namespace ablate {
namespace {

std::string yes_or_no(bool answer) { return answer ? "yes" : "no"; }

// As a study's worker does: under a claim of its own.
bool write_in_child(Store& store, const std::string& key) {
  const pid_t child = ::fork();
  if (child == 0) {
    auto claim = store.claim(key, true);
    store.write(key, "child");
    claim.reset();
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return status == 0;
}

std::string obey(Store& store, std::map<std::string, std::unique_ptr<Claim>>& claims, std::vector<std::string> words) {
  words.resize(3);
  const std::string& verb = words[0];
  const std::string& key = words[1];
  if (verb == "read") return store.read(key).value_or("absent");
  if (verb == "exists") return yes_or_no(store.exists(key));
  if (verb == "list") return join(store.list(key), " ");
  if (verb == "path") return store.local_path(key);
  if (verb == "claim" || verb == "wait") return yes_or_no((claims[key] = store.claim(key, verb == "wait")) != nullptr);
  if (verb == "claimed") return yes_or_no(is_claimed(store, key));
  if (verb == "fork") return yes_or_no(write_in_child(store, key));
  if (verb == "write") store.write(key, words[2]);
  if (verb == "remove") store.remove(key);
  if (verb == "move") store.move(key, words[2]);
  if (verb == "release") claims.erase(key);
  return "done";
}

}  // namespace
}  // namespace ablate

int main(int /*argc*/, char** argv) {
  const auto store = ablate::open_store(argv[1]);
  std::map<std::string, std::unique_ptr<ablate::Claim>> claims;
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << ablate::obey(*store, claims, ablate::split(line, ' ')) << "\n";
    } catch (const ablate::Error& error) {
      std::cout << "error: " << error.what() << "\n";
    }
    std::cout.flush();
  }
}
