#include "ablate/cloud/remote/copy.h"

#include <cstdlib>
#include <set>

#include "ablate/base/shell_quote.h"
#include "ablate/cloud/remote/provide.h"

namespace ablate::cloud {
namespace {

// rsync splits its -e at spaces, and reads a doubled quote as one.
std::string rsync_shell(const Words& ssh) {
  std::string line;
  for (const std::string& word : ssh) {
    line += line.empty() ? "'" : " '";
    for (const char c : word) line.append(c == '\'' ? 2 : 1, c);
    line += "'";
  }
  return line;
}

// rsync shows a control character as \#ooo.
std::string unescaped(std::string name) {
  for (size_t at = 0; (at = name.find("\\#", at)) != std::string::npos; ++at) {
    const std::string digits = name.substr(at + 2, 3);
    if (digits.size() == 3 && digits.find_first_not_of("01234567") == std::string::npos) {
      name.replace(at, 5, 1, static_cast<char>(std::stoi(digits, nullptr, 8)));
    }
  }
  return name;
}

// No name passes through a shell: the worker's rsync starts in its folder, and the files come on standard input.
std::vector<std::string> rsync(const Workers& workers, const Host& worker, const Copy& copy, bool sends) {
  constexpr int kFilesVanished = 24;
  require_program("rsync", "install it with your system's package manager");
  const std::string there = shell_word(copy.there);
  // A dry run makes no folder, so an empty one stands in for one that is missing.
  const std::string start = copy.dry_run
                                ? strf("cd && {{ cd -- {} 2>/dev/null || cd /proc/self/fdinfo; }} && rsync", there)
                                : strf("cd && mkdir -p -- {0} && cd -- {0} && rsync", there);
  // The window of -1 compares nanoseconds, or an edit within the second of the last one would not travel.
  Words words = {"rsync",
                 "--recursive",
                 "--times",
                 "--omit-dir-times",
                 "--executability",
                 "--modify-window=-1",
                 "--compress",
                 "--8-bit-output",
                 "--out-format=%i %n",
                 "--rsh",
                 rsync_shell(workers.ssh(worker)),
                 "--rsync-path",
                 start};
  words = words + (copy.follows_links ? Words{"--copy-links"} : Words{"--links", "--safe-links"});
  if (copy.dry_run) words.emplace_back("--dry-run");
  ProcessOptions options = kCaptured;
  if (!copy.files.empty()) words = words + Words{"--from0", "--files-from=-"};
  // Without "./", a name that starts with '#' or ';' would be a comment.
  for (const std::string& file : copy.files) options.input += "./" + file + '\0';
  const std::string here = fs::absolute(copy.here).string() + "/";
  const std::string remote = strf("[{}]:./", worker.address);
  ProcessResult result = run_process(words + (sends ? Words{here, remote} : Words{remote, here}), options);

  if (result.status != 0 && result.status != kFilesVanished) {
    // rsync has several statuses for a broken connection, and they have other causes too.
    const Workers alone = workers.only(worker.index);
    alone.run({{"true"}});
    if (!copy.dry_run && provide(alone, Tool::kRsync)) return rsync(workers, worker, copy, sends);
    workers.check_connection(worker, result);
    fail("cannot copy {} {}: {}", sends ? "to" : "from", workers.describe(worker), trim(result.errors));
  }
  std::vector<std::string> changed;
  for (const std::string& line : split(result.output, '\n')) {
    const bool is_file = line.starts_with("<f") || line.starts_with(">f") || line.starts_with("cL");
    if (is_file) changed.push_back(unescaped(line.substr(line.find(' ') + 1)));
  }
  return changed;
}

std::vector<std::string> united(const std::vector<std::vector<std::string>>& lists) {
  std::set<std::string> all;
  for (const auto& list : lists) all.insert(list.begin(), list.end());
  return {all.begin(), all.end()};
}

}  // namespace

std::vector<std::string> send(const Workers& workers, const Copy& copy) {
  std::vector<std::vector<std::string>> changed(workers.list().size());
  workers.each([&](const Host& worker, size_t place) { changed[place] = rsync(workers, worker, copy, true); });
  return united(changed);
}

std::vector<std::string> fetch(const Workers& workers, const Host& worker, const Copy& copy) {
  if (!copy.dry_run) fs::create_directories(copy.here);
  return united({rsync(workers, worker, copy, false)});
}

void send_whole(const Workers& workers, const fs::path& here, const std::string& there) {
  constexpr const char* kPack =
      R"sh(tar --create --dereference --format=posix --directory "$1" . | gzip -1 | "${@:2}")sh";
  constexpr const char* kUnpack = R"sh(
rm -rf -- "$1.partial" && mkdir -p -- "$1.partial" && tar --extract --gzip --directory "$1.partial" &&
  rm -rf -- "$1" && mv -- "$1.partial" "$1")sh";
  workers.each([&](const Host& worker, size_t /*place*/) {
    const Words ssh =
        workers.ssh(worker) + Words{"-T", worker.address, workers.remote_line(worker, {bash(kUnpack, {there})})};
    const ProcessResult result = run_process(bash(strf("set -o pipefail; {}", kPack), Words{here} + ssh), kCaptured);
    workers.check_connection(worker, result);
    if (result.status != 0) fail("cannot copy to {}: {}", workers.describe(worker), trim(result.errors));
  });
}

void send_secret(const Workers& workers, const std::string& path, const std::string& bytes) {
  constexpr const char* kWrite =
      R"sh(umask 077; mkdir -p -- "$(dirname -- "$1")" && cat >"$1.$$" && mv -- "$1.$$" "$1")sh";
  workers.check({.words = bash(kWrite, {path}), .input = bytes}, "write " + path);
}

TemporaryFolder::TemporaryFolder() {
  // Not in /tmp, which is often too small for an image.
  const fs::path parent = cache_directory() / "temporary";
  fs::create_directories(parent);
  std::string name = fs::absolute(parent / "XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) throw_write_error(parent, errno);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace ablate::cloud
