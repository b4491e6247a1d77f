#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ablate/base/error.h"
#include "ablate/base/files.h"
#include "ablate/io/checksum.h"

namespace ablate {

// The files that a command is known to read.
struct ScriptFiles {
  fs::path folder;  // the study file's, where it runs
  // Those that identify a run, each with its digest: the code and the configs that the command names, what that code
  // imports or starts, and all that `files` lists.
  std::map<fs::path, std::string> keyed;
  // Other files that it or its code names, by that name. They may be what it writes, so a change is only warned of.
  Checksums named;
  std::set<std::string> given;  // those of them that the command or a param names
  std::string digest;           // of `keyed`, wherever the folder lies
  bool uses_ablate = false;     // so it may get its seed and params without any argument

  // Throws InputError if a keyed file is no longer as it was read.
  void check_unchanged() const;
};

// Reads each file once, however many variants name it.
class ScriptReader {
 public:
  // Neither the study file nor anything in `out` is ever keyed.
  ScriptReader(const fs::path& study_file, const std::string& out);

  const fs::path& folder() const { return folder_; }
  // The files that an entry of `files` stands for: itself, those in a folder, or a pattern's. Throws InputError.
  const std::set<fs::path>& listed(const std::string& entry, const Location& where);
  // `texts` are the params that are text.
  std::shared_ptr<const ScriptFiles> read(const std::vector<std::string>& words, const std::vector<std::string>& texts,
                                          const std::set<fs::path>& listed);

 private:
  using Paths = std::set<fs::path>;
  using Names = std::set<std::string>;

  struct Search {
    Paths waiting;  // code that has yet to be read
    Names names;    // of other files
    Names choices;  // the arguments and params that could name a module
    Paths roots;    // where Python looks for modules

    auto operator<=>(const Search&) const = default;
  };

  void add_program(const std::string& name, Paths& found) const;
  void add_code_named_in(std::string_view text, const fs::path& base, Paths& found) const;
  void add_module(const std::string& name, const Paths& roots, Paths& found) const;
  void add_imports(const std::vector<std::string>& modules, const fs::path& base, const Paths& roots,
                   Paths& found) const;
  void add_search_folders(const std::vector<std::string>& strings, const fs::path& base, Paths& roots) const;
  void follow_python(std::string_view source, const fs::path& base, Search& search) const;
  void key_with_all_they_use(Search& search, ScriptFiles& files) const;
  bool is_ours(const fs::path& path) const;

  fs::path study_file_;
  fs::path folder_;
  fs::path out_;
  std::map<std::string, Paths> listed_;
  std::map<Search, std::shared_ptr<const ScriptFiles>> known_;
};

// Whether a file or folder is of no concern to a script: it is hidden, a cache, a Python environment or some study's
// results.
bool is_beside_script(const fs::path& path);

// Its digest; of a very large file, only its size.
std::string named_file_checksum(const fs::path& path);

}  // namespace ablate
