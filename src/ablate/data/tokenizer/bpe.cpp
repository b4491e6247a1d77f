#include <algorithm>
#include <queue>
#include <tuple>

#include "ablate/base/text.h"
#include "ablate/data/tokenizer/pre_tokenizer.h"
#include "ablate/data/tokenizer/unicode.h"
#include "ablate/data/tokenizer/vocabulary.h"
#include "ablate/data/tokenizer/word_model.h"

namespace ablate {
namespace {

// ["a", "b"], or "a b" in older files.
std::pair<std::string_view, std::string_view> read_merge(const Spec& merge) {
  if (merge.is_list() && merge.size() == 2) return {merge.at(0).text(), merge.at(1).text()};
  if (!merge.is_text() || std::ranges::count(merge.text(), ' ') != 1) merge.refuse("expected two tokens");
  const std::string_view text = merge.text();
  return {text.substr(0, text.find(' ')), text.substr(text.find(' ') + 1)};
}

// Starts from characters, and joins the pair that is listed first until none is left.
class Bpe : public WordModel {
 public:
  Bpe(const Spec& spec, const TokenTable& table)
      : table_(&table),
        prefix_(spec["continuing_subword_prefix"].text_or("")),
        suffix_(spec["end_of_word_suffix"].text_or("")),
        fuse_unknown_(spec["fuse_unk"].flag_or(false)),
        byte_fallback_(spec["byte_fallback"].flag_or(false)),
        prefer_whole_(spec["ignore_merges"].flag_or(false)) {
    if (!spec["dropout"].is_null() && spec["dropout"].number() != 0) {
      spec["dropout"].refuse("BPE dropout is not supported; set it to null");
    }
    if (!spec["unk_token"].is_null()) unknown_ = table.require(spec["unk_token"]);
    read_merges(spec["merges"]);
  }

  void encode(std::string_view word, std::vector<int32_t>& out) const override {
    if (const auto whole = prefer_whole_ ? table_->ids.find(word) : std::nullopt) {
      out.push_back(*whole);
      return;
    }
    std::vector<int32_t> symbols = characters(word);
    apply_merges(symbols);
    for (const int32_t symbol : symbols) {
      if (symbol != kGone) out.push_back(symbol);
    }
  }

  std::optional<int32_t> unknown() const override { return unknown_; }

  bool allows_cuts_at_space_markers() const override {
    if (prefer_whole_ || !prefix_.empty() || !suffix_.empty() || !table_->ids.find(kSpaceMarker)) return false;
    if (!unknown_) return false;  // a dropped character would bring two runs together
    return std::ranges::all_of(table_->tokens, [](std::string_view token) {
      while (token.starts_with(kSpaceMarker)) token.remove_prefix(kSpaceMarker.size());
      return token.find(kSpaceMarker) == std::string_view::npos;
    });
  }

 private:
  static constexpr int32_t kGone = -1;

  struct Merge {
    size_t rank;
    int32_t result;
  };

  static uint64_t pair_key(int32_t left, int32_t right) {
    return (static_cast<uint64_t>(left) << 32U) | static_cast<uint32_t>(right);
  }

  void read_merges(const Spec& list) {
    if (!list.is_list()) list.refuse("expected a list");
    merges_.reserve(list.size());
    for (size_t rank = 0; rank < list.size(); ++rank) {
      const Spec merge = list.at(rank);
      if (merge.is_text() && merge.text().starts_with("#version")) continue;
      const auto id = [&](std::string_view token) {
        const auto found = table_->ids.find(token);
        if (!found) merge.refuse(strf("'{}' is not in the vocabulary", token));
        return *found;
      };
      const auto [left, right] = read_merge(merge);
      const std::string joined = std::string(left).append(right.substr(std::min(prefix_.size(), right.size())));
      merges_[pair_key(id(left), id(right))] = {rank, id(joined)};
    }
  }

  // As in the `tokenizers` library, an unknown token waits for the next known character, even behind byte tokens.
  std::vector<int32_t> characters(std::string_view word) const {
    std::vector<int32_t> symbols;
    symbols.reserve(word.size());
    std::optional<int32_t> waiting;
    std::string symbol;
    for (size_t at = 0; at < word.size();) {
      const size_t begin = at;
      next_character(word, at);
      symbol.clear();
      if (begin > 0) symbol += prefix_;
      symbol += word.substr(begin, at - begin);
      if (at == word.size()) symbol += suffix_;
      const auto id = table_->ids.find(symbol);
      if (!id && byte_fallback_ && table_->append_byte_tokens(symbol, symbols)) continue;
      if (waiting && (id || !fuse_unknown_)) symbols.push_back(*waiting);
      if (id) symbols.push_back(*id);
      waiting = id ? std::nullopt : unknown_;
    }
    if (waiting) symbols.push_back(*waiting);
    return symbols;
  }

  // A merged pair stays at its left place, and the right one becomes kGone.
  void apply_merges(std::vector<int32_t>& symbols) const {
    const int64_t count = std::ssize(symbols);
    struct Neighbours {
      int64_t before;
      int64_t after;
    };
    std::vector<Neighbours> links(count);
    for (int64_t at = 0; at < count; ++at) links[at] = {at - 1, at + 1};
    const auto merge_at = [&](int64_t at) -> const Merge* {
      if (at < 0 || symbols[at] == kGone || links[at].after == count) return nullptr;
      const auto found = merges_.find(pair_key(symbols[at], symbols[links[at].after]));
      return found == merges_.end() ? nullptr : &found->second;
    };

    using Candidate = std::tuple<size_t, int64_t, int32_t>;  // rank, place, result
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
    const auto offer = [&](int64_t at) {
      if (const Merge* merge = merge_at(at)) queue.emplace(merge->rank, at, merge->result);
    };
    for (int64_t at = 0; at < count; ++at) offer(at);
    while (!queue.empty()) {
      const auto [rank, at, result] = queue.top();
      queue.pop();
      const Merge* const merge = merge_at(at);
      if (merge == nullptr || merge->result != result) continue;
      const int64_t right = links[at].after;
      symbols[at] = result;
      symbols[right] = kGone;
      links[at].after = links[right].after;
      if (links[at].after < count) links[links[at].after].before = at;
      offer(links[at].before);
      offer(at);
    }
  }

  const TokenTable* table_;
  std::string prefix_;
  std::string suffix_;
  bool fuse_unknown_;
  bool byte_fallback_;
  bool prefer_whole_;
  std::optional<int32_t> unknown_;
  boost::unordered_flat_map<uint64_t, Merge> merges_;
};

}  // namespace

std::unique_ptr<WordModel> read_bpe_model(const Spec& spec, const TokenTable& table) {
  return std::make_unique<Bpe>(spec, table);
}

}  // namespace ablate
