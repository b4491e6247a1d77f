#include "ablate/study/command/script_files.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <mutex>

#include "ablate/base/hash.h"
#include "ablate/io/glob.h"
#include "ablate/io/inputs.h"
#include "ablate/study/command/python_imports.h"

namespace ablate {
namespace {

// An argument may be anything, such as too long for a path.
bool is_script_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool is_code_or_config(const fs::path& path) {
  constexpr std::array kSuffixes = {".py", ".ipynb", ".sh",   ".bash", ".r",    ".jl",  ".js",  ".lua",
                                    ".pl", ".rb",    ".yaml", ".yml",  ".toml", ".gin", ".cfg", ".ini"};
  return std::ranges::count(kSuffixes, lowercase(path.extension().string())) > 0;
}

fs::path reached_from(const fs::path& base, const fs::path& written) {
  return input_path(base, written).lexically_normal();
}

bool lies_in(const fs::path& path, const fs::path& folder) { return path.native().starts_with((folder / "").native()); }

// Empty if it is gone. Each setting and each run asks again, so a file is read only when its size or time is new.
std::string content_digest(const fs::path& path) {
  static std::mutex mutex;
  static std::map<std::tuple<fs::path, uintmax_t, fs::file_time_type>, std::string> known;
  if (!is_script_file(path)) return "";
  const std::scoped_lock lock(mutex);
  std::string& digest = known[{path, fs::file_size(path), fs::last_write_time(path)}];
  if (!digest.empty()) return digest;
  // Not mapped, since a running script may cut the file short.
  std::ifstream file(path, std::ios::binary);
  if (!file) reject("cannot read {}; allow that, or name it nowhere in the study", path.string());
  Sha256 hash;
  std::string block(1 << 16, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0)
    hash.update(std::string_view(block).substr(0, file.gcount()));
  return digest = hash.hex();
}

// All that import_module() might be given: a string of the code's or a choice, alone or after a string such as
// "models.".
std::vector<std::string> computed_imports(const std::vector<std::string>& strings,
                                          const std::set<std::string>& choices) {
  std::vector<std::string> modules(choices.begin(), choices.end());
  for (const std::string& text : strings) {
    const std::string start = leading_module_name(text);
    if (!start.empty() && start == text) modules.push_back(text);
    if (!start.ends_with('.')) continue;
    for (const std::string& choice : choices) modules.push_back(start + choice);
  }
  return modules;
}

}  // namespace

bool is_beside_script(const fs::path& path) {
  const std::string name = path.filename();
  if (name.starts_with('.') || name == "__pycache__" || name == "wandb") return true;
  std::error_code error;
  return std::ranges::any_of(std::array{"pyvenv.cfg", "conda-meta", ".ablate-files.json", ".locks"},
                             [&](const char* mark) { return fs::exists(path / mark, error); });
}

std::string named_file_checksum(const fs::path& path) {
  constexpr uintmax_t kLargest = 256 << 20;
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) return "";
  return size > kLargest ? std::to_string(size) : content_digest(path);
}

void ScriptFiles::check_unchanged() const {
  for (const auto& [path, then] : keyed) {
    if (content_digest(path) == then) continue;
    reject("{} has changed since the study began, so further runs would not compare; run the study again",
           path.string());
  }
}

ScriptReader::ScriptReader(const fs::path& study_file, const std::string& out)
    : study_file_(fs::absolute(study_file).lexically_normal()),
      folder_(study_file_.parent_path()),
      out_(fs::absolute(out).lexically_normal()) {}

bool ScriptReader::is_ours(const fs::path& path) const {
  return path == study_file_ || (lies_in(path, out_) && !lies_in(study_file_, out_));
}

const std::set<fs::path>& ScriptReader::listed(const std::string& entry, const Location& where) {
  if (listed_.contains(entry)) return listed_.at(entry);
  const fs::path path = reached_from(folder_, entry);
  Paths found;
  if (is_script_file(path)) {
    found.insert(path);
  } else if (fs::is_directory(path) || Glob::is_pattern(entry)) {
    const Glob glob(fs::is_directory(path) ? "**" : entry);
    const fs::path base = fs::is_directory(path) ? path : reached_from(folder_, glob.folder());
    for (const fs::path name : glob.files_in(base)) {
      fs::path part = base;
      if (std::ranges::none_of(name, [&](const fs::path& next) { return is_beside_script(part /= next); }))
        found.insert(base / name);
    }
  }
  if (found.empty()) reject_at(where, "files: there is no file for '{}'; paths are relative to the study file", entry);
  return listed_[entry] = std::move(found);
}

// An interpreter is no part of the study, even in an environment in its folder.
void ScriptReader::add_program(const std::string& name, Paths& found) const {
  const fs::path path = reached_from(folder_, name);
  const bool is_own = name.find('/') != std::string::npos && lies_in(path, folder_) && is_script_file(path);
  const fs::path prefix = path.parent_path().parent_path();
  if (is_own && !fs::exists(prefix / "pyvenv.cfg") && !fs::exists(prefix / "conda-meta")) found.insert(path);
}

void ScriptReader::add_code_named_in(std::string_view text, const fs::path& base, Paths& found) const {
  std::string spaced(text);
  std::ranges::replace_if(
      spaced, [](char c) { return std::string_view("\t\r\n\"'=;&|<>()").find(c) != std::string_view::npos; }, ' ');
  std::vector<std::string> names = split(spaced, ' ');
  for (size_t i = 1; i < names.size(); ++i) {
    if (names[i - 1] == "-m") add_module(names[i] + ".__main__", {folder_, folder_ / "src"}, found);
  }
  // A name may hold spaces.
  names.emplace_back(text);
  names.emplace_back(text.substr(text.find('=') + 1));
  for (const std::string& name : names) {
    if (!is_code_or_config(name)) continue;
    for (const fs::path& path : {reached_from(folder_, name), reached_from(base, name)}) {
      if (is_script_file(path)) found.insert(path);
    }
  }
}

// With the packages on the way to it, which Python runs too.
void ScriptReader::add_module(const std::string& name, const Paths& roots, Paths& found) const {
  for (fs::path path : roots) {
    for (const std::string& part : split(name, '.')) {
      if (!part.empty()) path /= part;
      for (const fs::path& file : {path / "__init__.py", fs::path(path.native() + ".py")}) {
        if (is_script_file(file)) found.insert(file);
      }
    }
  }
}

void ScriptReader::add_imports(const std::vector<std::string>& modules, const fs::path& base, const Paths& roots,
                               Paths& found) const {
  for (const std::string& name : modules) {
    const size_t dots = std::min(name.find_first_not_of('.'), name.size());
    fs::path package = base;
    for (size_t up = 1; up < dots; ++up) package = package.parent_path();
    add_module(name.substr(dots), dots > 0 ? Paths{package} : roots, found);
  }
}

// What code may add to sys.path: the folder above its own, and any that it names by a relative path.
void ScriptReader::add_search_folders(const std::vector<std::string>& strings, const fs::path& base,
                                      Paths& roots) const {
  roots.insert(base.parent_path());
  for (const std::string& text : strings) {
    if (text.starts_with('/') || text.starts_with('~')) continue;
    for (const fs::path& start : {folder_, base, base.parent_path()}) {
      const fs::path path = (start / text).lexically_normal();
      if (std::error_code error; fs::is_directory(path, error)) roots.insert(path);
    }
  }
}

void ScriptReader::follow_python(std::string_view source, const fs::path& base, Search& search) const {
  const auto has = [&](const char* word) { return source.find(word) != std::string_view::npos; };
  const std::vector<std::string> strings = python_strings(source);
  search.roots.insert(base);
  if (has("sys.path")) add_search_folders(strings, base, search.roots);
  add_imports(python_imports(source), base, search.roots, search.waiting);
  if (has("import_module") || has("__import__"))
    add_imports(computed_imports(strings, search.choices), base, search.roots, search.waiting);
  for (const std::string& text : strings) {
    if (text.starts_with('/') || text.starts_with('~')) continue;
    for (const fs::path& start : {folder_, base}) {
      const fs::path path = (start / text).lexically_normal();
      if (!is_script_file(path)) continue;
      if (path.extension() == ".py" || path.extension() == ".sh") search.waiting.insert(path);
      search.names.insert(path.lexically_relative(folder_));
    }
  }
}

void ScriptReader::key_with_all_they_use(Search& search, ScriptFiles& files) const {
  Paths& waiting = search.waiting;
  for (const fs::path& path : waiting) {
    if (path.extension() == ".py") search.roots.insert(path.parent_path());
  }
  while (!waiting.empty()) {
    const fs::path path = waiting.extract(waiting.begin()).value();
    if (files.keyed.contains(path) || is_ours(path)) continue;
    files.keyed[path] = content_digest(path);
    note_input(path);
    const MappedFile file(path);
    const std::string_view text = file.bytes();
    const bool has_interpreter = text.starts_with("#!");
    const std::string_view first_line = has_interpreter ? text.substr(0, text.find('\n')) : "";
    if (path.extension() == ".py" || first_line.find("python") != std::string_view::npos) {
      follow_python(text, path.parent_path(), search);
    } else if (has_interpreter || path.extension() == ".sh" || path.extension() == ".bash") {
      add_code_named_in(text, path.parent_path(), waiting);
    } else {
      continue;
    }
    for (const char* sign : {"ABLATE_", "import ablate", "from ablate"})
      files.uses_ablate = files.uses_ablate || text.find(sign) != std::string_view::npos;
  }
}

std::shared_ptr<const ScriptFiles> ScriptReader::read(const std::vector<std::string>& words,
                                                      const std::vector<std::string>& texts, const Paths& listed) {
  Search search = {.waiting = listed};
  search.roots = {folder_, folder_ / "src"};
  Paths& code = search.waiting;
  add_program(words.front(), code);
  add_code_named_in(join(words, " "), folder_, code);
  std::vector<std::string> all(words.begin() + 1, words.end());
  for (const std::string& word : all) add_imports(python_imports(word), folder_, {folder_}, code);
  all.insert(all.end(), texts.begin(), texts.end());
  for (const std::string& word : all) {
    add_code_named_in(word, folder_, code);
    for (const std::string& name : {word, word.substr(word.find('=') + 1)}) {
      if (!name.starts_with('/') && is_script_file(folder_ / name)) search.names.insert(name);
      if (const std::string start = leading_module_name(name); !start.empty()) search.choices.insert(start);
    }
  }
  std::shared_ptr<const ScriptFiles>& known = known_[search];
  if (known) return known;
  const auto files = std::make_shared<ScriptFiles>();
  files->folder = folder_;
  files->given = search.names;
  key_with_all_they_use(search, *files);
  Sha256 hash;
  for (const auto& [path, digest] : files->keyed) hash.field(path.lexically_relative(folder_).native()).field(digest);
  files->digest = hash.hex();
  for (const std::string& name : search.names) {
    const fs::path path = reached_from(folder_, name);
    if (!files->keyed.contains(path) && !is_ours(path)) files->named[name] = named_file_checksum(path);
  }
  std::erase_if(files->given, [&](const std::string& name) { return !files->named.contains(name); });
  return known = files;
}

}  // namespace ablate
