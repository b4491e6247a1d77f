#pragma once

#include <algorithm>
#include <memory>

#include "ablate/base/fields.h"

namespace ablate {

// The kinds of one thing that a researcher varies, such as the optimizers. `Interface` declares
//   virtual void describe(Fields&);                   the kind's own keys, bound to its members
//   static Registry<Interface>& registry();           defined beside the list of built-in kinds
// and, if a run's config holds it,
//   virtual std::string methods() const;              sentences for the methods paragraph, or nothing
// Kinds are listed, and do not register themselves, since the linker drops a file that nothing names.
template <class Interface>
class Registry {
 public:
  struct Entry {
    std::string name;
    // A copy of a kind that this entry made; or, of null, one with its defaults.
    std::function<std::unique_ptr<Interface>(const Interface*)> make;
  };

  template <class Kind>
  void add(std::string name, Kind defaults = {}) {
    if (std::ranges::count(entries_, name, &Entry::name) > 0) reject("'{}' is taken; choose another name", name);
    const auto make = [defaults = std::move(defaults)](const Interface* other) -> std::unique_ptr<Interface> {
      return std::make_unique<Kind>(other ? static_cast<const Kind&>(*other) : defaults);
    };
    entries_.push_back({std::move(name), make});
  }

  const std::vector<Entry>& entries() const { return entries_; }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(entries_.size());
    for (const Entry& entry : entries_) all.push_back(entry.name);
    return all;
  }

 private:
  std::vector<Entry> entries_;
};

// A config's choice among the kinds: one, or a list that repeats over the layers. It holds every kind, so that keys
// may be set in any order, and a variant may choose a kind whose keys the baseline set.
template <class Interface>
class Chosen {
 public:
  explicit Chosen(std::string_view name) {
    for (const auto& entry : entries()) kinds_.push_back(entry.make(nullptr));
    choose(name);
  }
  Chosen(const Chosen& other) : chosen_(other.chosen_) {
    for (size_t i = 0; i < entries().size(); ++i)
      kinds_.push_back(entries()[i].make(i < other.kinds_.size() ? other.kinds_[i].get() : nullptr));
  }
  Chosen(Chosen&&) noexcept = default;
  Chosen& operator=(Chosen other) noexcept {
    kinds_.swap(other.kinds_);
    chosen_.swap(other.chosen_);
    return *this;
  }
  ~Chosen() = default;

  void choose(std::string_view name) { chosen_ = {index_of(name)}; }

  // The length of the list.
  size_t period() const { return chosen_.size(); }
  const Interface& at(size_t layer) const { return *kinds_[chosen_[layer % chosen_.size()]]; }
  const std::string& name(size_t layer = 0) const { return entries()[chosen_[layer % chosen_.size()]].name; }
  const Interface& operator*() const { return at(0); }
  const Interface* operator->() const { return &at(0); }
  // The first that is chosen, for filling in its automatic keys.
  Interface& edit() { return *kinds_[chosen_.front()]; }
  // Chosen or not.
  const Interface& named(std::string_view name) const { return *kinds_[index_of(name)]; }

  // Adds the key that chooses, which with `many` takes a list, and then each kind's own. Those of a kind that is not
  // chosen are marked idle. Several kinds may declare the same key.
  void describe(Fields& fields, std::string key, std::string doc, bool many = false) {
    describe_choice(fields, std::move(key), std::move(doc), many);
    describe_kinds(fields);
  }

  // Its two halves, for a config that lists other keys between them.
  void describe_choice(Fields& fields, std::string key, std::string doc, bool many = false) {
    const auto get = [this] { return chosen_; };
    const auto set = [this](const std::vector<int>& chosen) { chosen_ = chosen; };
    [[maybe_unused]] Field& choice =
        fields.add(std::move(key), Field::Choice{Interface::registry().names(), many, get, set, false}, std::move(doc));
    if constexpr (requires(const Interface& kind) { kind.methods(); }) choice.methods = [this] { return methods(); };
  }
  void describe_kinds(Fields& fields) {
    const size_t first_of_all = fields.all().size();
    for (size_t i = 0; i < kinds_.size(); ++i) {
      const size_t first = fields.all().size();
      kinds_[i]->describe(fields);
      if (std::ranges::count(chosen_, static_cast<int>(i)) == 0) fields.mark_idle(first);
    }
    fields.merge_repeats(first_of_all);
  }

 private:
  static const auto& entries() { return Interface::registry().entries(); }

  std::string methods() const {
    std::vector<std::string> sentences;
    for (const int index : chosen_) {
      std::string words = kinds_[index]->methods();
      if (!words.empty() && std::ranges::count(sentences, words) == 0) sentences.push_back(std::move(words));
    }
    return join(sentences, " ");
  }

  int index_of(std::string_view name) const {
    for (size_t i = 0; i < kinds_.size(); ++i) {
      if (entries()[i].name == name) return static_cast<int>(i);
    }
    reject("there is no '{}'; {}", name, suggest(name, Interface::registry().names()));
  }

  std::vector<std::unique_ptr<Interface>> kinds_;
  std::vector<int> chosen_;
};

}  // namespace ablate
