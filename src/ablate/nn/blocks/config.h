#pragma once

#include <memory>
#include <set>

#include "ablate/base/fields.h"

// The keys that name blocks of the user's own: model.blocks and model.insert.
namespace ablate {

struct TracedBlock;

// A block as the study names it: FILE.py:Class, or one that a program has registered.
struct BlockChoice {
  std::string name;
  std::string args = "{}";  // a JSON object, for a Python class's constructor

  bool empty() const { return name.empty(); }
  bool is_python() const;
  // The halves of FILE.py:Class.
  std::string file() const { return name.substr(0, name.rfind(':')); }
  std::string class_name() const { return name.substr(name.rfind(':') + 1); }
  bool operator==(const BlockChoice&) const = default;
};

// What a mapping under that key calls its FILE.py:name: `block`, or for a loss, `function`.
std::string word_for_block(std::string_view key);
// A key that takes FILE.py:name, or a mapping of that and `args`.
Field::Records choice_field(const std::string& key, BlockChoice& choice);

// What stands in the place of a layer's built-in parts, where it is not empty.
struct BlocksConfig {
  BlockChoice attention;
  BlockChoice ffn;
  BlockChoice norm;

  void describe(Fields& fields);
  // By their keys.
  std::vector<std::pair<std::string, BlockChoice>> all() const;
};

// A block whose output replaces the value of each hook that `at` selects.
struct Insert {
  std::string at;
  BlockChoice block;

  bool selects(const std::string& hook) const;
};

struct BlockSet {
  std::vector<Insert> inserts;
  // The graphs of the model's Python blocks, which no key holds. One class has several if its sizes differ by place.
  std::vector<std::shared_ptr<const TracedBlock>> traced;
  // The digests of those that keep sequences apart by themselves, and so can take the batch's rows as they are.
  std::set<std::string> packed;

  void describe(Fields& fields);
};

// Whether the value of this key of a study is a block with its arguments, or a list of them.
bool is_block_key(std::string_view key);

// The same for the key of its arguments, or of one of them, as in model.blocks.ffn.args.kernel.
bool is_block_argument(std::string_view key);

// Follows a hook's name in that of the block that is inserted there. A second one is inserted_2.
constexpr std::string_view kInsertedName = "inserted";
// Whether the parameter or place of this name is, or lies in, an inserted block.
bool is_inserted(const std::string& name);

}  // namespace ablate
