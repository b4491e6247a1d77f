#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct XML_ParserStruct;

namespace ablate {

// Names are without their namespace's prefix.
struct XmlElement {
  std::string name;
  std::vector<std::pair<std::string, std::string>> attributes;
  std::string text;
  std::vector<XmlElement> children;

  std::string_view attribute(std::string_view key) const;  // empty if it is absent
  const XmlElement* child(std::string_view key) const;
};

// The elements of a document that have certain names, one at a time, so that it need not fit in memory.
class XmlElements {
 public:
  // Returns how much of `room` it filled, which is 0 only at the end.
  using Source = std::function<size_t(std::span<char> room)>;

  // `place` starts each message.
  XmlElements(Source source, std::vector<std::string> names, std::string place);
  XmlElements(const XmlElements&) = delete;
  XmlElements& operator=(const XmlElements&) = delete;
  ~XmlElements() = default;

  // Throws InputError.
  std::optional<XmlElement> next();

 private:
  void open(const char* name, const char** attributes);
  void close();

  Source source_;
  std::vector<std::string> names_;
  std::string place_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_ParserStruct*)> parser_;
  std::vector<XmlElement> open_;
  std::deque<XmlElement> whole_;
  size_t parts_ = 0;  // of the outermost open element
  bool too_large_ = false;
  bool ended_ = false;
};

}  // namespace ablate
