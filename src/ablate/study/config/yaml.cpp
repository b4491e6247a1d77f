#include "ablate/study/config/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "ablate/study/config/yaml_source.h"

namespace ablate {
namespace {

using Kind = YamlNode::Kind;

constexpr size_t kDeepest = 32;
constexpr size_t kMostValues = 100'000;
constexpr size_t kMostText = 4'000'000;
constexpr size_t kLongestKey = 1000;
constexpr int kMostEmptyDocuments = 8;  // a stray comma makes yaml-cpp yield them for ever

void merge_into(YamlNode& mapping, const YamlNode& source, std::map<std::string, Location>& keys) {
  if (!source.is_mapping()) reject_at(source.where, "<< takes a mapping or a list of them, as in '<<: *small'");
  for (const YamlNode& child : source.children) {
    if (keys.emplace(child.key, child.where).second) mapping.children.emplace_back(child).merged = true;
  }
}

void resolve_keys(YamlNode& mapping) {
  std::map<std::string, Location> keys;
  for (const YamlNode& child : mapping.children) {
    const auto [first, is_new] = keys.emplace(child.key, child.where);
    if (!is_new) reject_at(child.where, "'{}' is given twice (first at {}); keep one", child.key, first->second.str());
  }
  const auto found = std::ranges::find(mapping.children, "<<", &YamlNode::key);
  if (found == mapping.children.end()) return;
  const YamlNode merge = std::move(*found);
  mapping.children.erase(found);
  if (merge.kind != Kind::kList) return merge_into(mapping, merge, keys);
  for (const YamlNode& source : merge.children) merge_into(mapping, source, keys);
}

// Builds the tree from the parser's events, which lets it stop at a limit before the work is done.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const YamlSource& source) : source_(source) {}

  YamlNode take_root() { return root_ ? std::move(*root_) : YamlNode{.where = source_.at(0)}; }
  const Location& document_start() const { return document_start_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    document_start_ = source_.at(mark.line);
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { finish(begin(Kind::kNull, mark), anchor); }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = begin(Kind::kText, mark, tag, value);
    node.quoted = tag == "!" || tag.ends_with(":str");
    if (value.find('\0') != std::string::npos) reject_at(node.where, "a value cannot hold \\0; use single quotes");
    finish(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Location where = source_.at(mark.line);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) reject_at(where, "an alias cannot stand inside the value that it names");
    count(found->second, open_.size(), where);
    YamlNode copy = found->second;
    copy.where = where;
    finish(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({begin(Kind::kList, mark, tag), anchor});
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open_.push_back({begin(Kind::kMapping, mark, tag), anchor, style == YAML::EmitterStyle::Flow});
  }
  void OnMapEnd() override {
    resolve_keys(open_.back().node);
    close();
  }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool in_braces = false;
    std::optional<YamlNode> key;  // waiting for its value
  };

  YamlNode begin(Kind kind, const YAML::Mark& mark, std::string_view tag = "?", const std::string& text = {}) {
    YamlNode node{.kind = kind, .text = text, .where = source_.at(mark.line)};
    if (root_ && kind != Kind::kNull) {
      reject_at(document_start_,
                "a second YAML document starts here; remove any --- or ..., and indent all top-level keys alike");
    }
    constexpr std::string_view kCoreTags = " str int float bool seq map merge ";
    const std::string_view core = tag.starts_with("tag:yaml.org,2002:") ? tag.substr(tag.rfind(':') + 1) : "?";
    if (tag.size() > 1 && kCoreTags.find(strf(" {} ", core)) == std::string_view::npos) {
      reject_at(node.where, "the YAML tag {} means nothing in a study; remove it, or quote the value", tag);
    }
    count(node, open_.size(), node.where);
    return node;
  }

  void count(const YamlNode& node, size_t depth, const Location& where) {
    text_bytes_ += node.text.size() + node.key.size();
    if (depth > kDeepest) reject_at(where, "values nest more than {} levels deep; use dotted keys", kDeepest);
    if (++values_ > kMostValues || text_bytes_ > kMostText) {
      reject_at(where, "with its aliases written out, the study is too large (over {} values or {}); use fewer",
                kMostValues, human_bytes(kMostText));
    }
    for (const YamlNode& child : node.children) count(child, depth + 1, where);
  }

  void close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    finish(std::move(last.node), last.anchor);
  }

  void finish(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      if (node.kind != Kind::kNull) root_ = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.is_mapping() && !parent.key) {
      if (node.kind != Kind::kText) reject_at(node.where, "a key must be text; add one, or put it in quotes");
      if (node.text.size() > kLongestKey) reject_at(node.where, "a key is over {} bytes long; shorten it", kLongestKey);
      parent.key = std::move(node);
      return;
    }
    if (parent.key) {
      node.key = std::move(parent.key->text);
      node.where = std::move(parent.key->where);
      parent.key.reset();
      // YAML reads {layers:2} as one key with no value.
      const std::string advice = parent.in_braces && node.kind == Kind::kNull ? missing_colon_advice(node.key) : "";
      if (!advice.empty()) reject_at(node.where, "'{}' has no value; {}", node.key, advice);
    }
    parent.node.children.push_back(std::move(node));
  }

  const YamlSource& source_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  std::optional<YamlNode> root_;
  Location document_start_;
  size_t values_ = 0;
  size_t text_bytes_ = 0;
};

}  // namespace

YamlNode parse_yaml(std::string_view bytes, const Location& start) {
  const YamlSource source(bytes, start);
  std::istringstream stream(source.text());
  TreeBuilder builder(source);
  try {
    YAML::Parser parser(stream);
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > kMostEmptyDocuments)
        reject_at(builder.document_start(), "not valid YAML; quote or remove the stray ',' or '---'");
    }
  } catch (const YAML::Exception& error) {
    source.reject_syntax(error.mark.line, error.msg);
  }
  return builder.take_root();
}

}  // namespace ablate
