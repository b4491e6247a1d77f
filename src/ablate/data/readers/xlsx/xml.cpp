#include "ablate/data/readers/xlsx/xml.h"

#include <expat.h>

#include <algorithm>
#include <array>

#include "ablate/base/error.h"
#include "ablate/data/readers/limits.h"

namespace ablate {
namespace {

std::string_view local_name(std::string_view name) { return name.substr(name.rfind(':') + 1); }

}  // namespace

std::string_view XmlElement::attribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &std::pair<std::string, std::string>::first);
  return found == attributes.end() ? std::string_view() : found->second;
}

const XmlElement* XmlElement::child(std::string_view key) const {
  const auto found = std::ranges::find(children, key, &XmlElement::name);
  return found == children.end() ? nullptr : &*found;
}

XmlElements::XmlElements(Source source, std::vector<std::string> names, std::string place)
    : source_(std::move(source)),
      names_(std::move(names)),
      place_(std::move(place)),
      parser_(XML_ParserCreate(nullptr), XML_ParserFree) {
  if (!parser_) throw std::bad_alloc();
  XML_SetUserData(parser_.get(), this);
  XML_SetElementHandler(
      parser_.get(),
      [](void* self, const char* name, const char** attributes) {
        static_cast<XmlElements*>(self)->open(name, attributes);
      },
      [](void* self, const char* /*name*/) { static_cast<XmlElements*>(self)->close(); });
  XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int size) {
    std::vector<XmlElement>& elements = static_cast<XmlElements*>(self)->open_;
    if (!elements.empty()) elements.back().text.append(text, size);
  });
}

void XmlElements::open(const char* name, const char** attributes) {
  constexpr size_t kMostParts = 1'000'000;
  if (open_.empty() && std::ranges::count(names_, local_name(name)) == 0) return;
  parts_ = open_.empty() ? 0 : parts_ + 1;
  too_large_ |= open_.size() == kDeepestNesting || parts_ == kMostParts;
  if (too_large_) return;
  XmlElement& element = open_.emplace_back(XmlElement{std::string(local_name(name))});
  for (; *attributes != nullptr; attributes += 2)
    element.attributes.emplace_back(local_name(attributes[0]), attributes[1]);
}

void XmlElements::close() {
  if (open_.empty() || too_large_) return;
  XmlElement element = std::move(open_.back());
  open_.pop_back();
  open_.empty() ? whole_.push_back(std::move(element)) : open_.back().children.push_back(std::move(element));
}

std::optional<XmlElement> XmlElements::next() {
  for (size_t bytes = 0; whole_.empty() && !ended_;) {
    std::array<char, 1 << 16> block{};
    const size_t count = source_(block);
    ended_ = count == 0;
    if (XML_Parse(parser_.get(), block.data(), static_cast<int>(count), ended_ ? 1 : 0) != XML_STATUS_OK) {
      reject("{} is damaged ({}); save the file again", place_, XML_ErrorString(XML_GetErrorCode(parser_.get())));
    }
    bytes += count;
    if (too_large_ || bytes > kLongestRow) reject("{} has a row that is too large; save the file as CSV", place_);
  }
  if (whole_.empty()) return std::nullopt;
  XmlElement element = std::move(whole_.front());
  whole_.pop_front();
  return element;
}

}  // namespace ablate
