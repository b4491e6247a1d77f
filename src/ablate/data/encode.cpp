#include "ablate/data/encode.h"

#include <algorithm>

#include "ablate/base/hash.h"
#include "ablate/base/parallel.h"
#include "ablate/data/cache.h"
#include "ablate/data/windows.h"

namespace ablate {
namespace {

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

// Returns the number of bytes hashed.
int64_t hash_texts(Sha256& hash, const Examples& examples) {
  size_t bytes = 0;
  hash.field(strf("{} {}", examples.pairs, examples.long_text));
  for (const Example& example : examples.all) {
    hash.field(example.text).field(example.pair).field(std::to_string(example.words.size()));
    for (const std::string& word : example.words) hash.field(word);
    bytes += example.text.size() + example.pair.size();
  }
  return static_cast<int64_t>(bytes);
}

// A long text goes to the trainer line by line, with its line breaks.
std::vector<std::string> training_texts(const Examples& train) {
  std::vector<std::string> texts;
  if (train.long_text) {
    texts = split(train.all.front().text, '\n');
    for (size_t i = 0; i + 1 < texts.size(); ++i) texts[i] += '\n';
    return texts;
  }
  for (const Example& example : train.all) {
    texts.push_back(example.text);
    if (train.pairs) texts.push_back(example.pair);
  }
  return texts;
}

enum class Fit : uint8_t { kWhole, kTruncated, kEmpty };

// Encodings end to end, in the form that the cache holds.
struct Encoded {
  Split split;
  std::vector<int32_t> words;
  std::vector<Fit> fits;

  void add(const Encoding& encoding, Fit fit) {
    append(split.ids, encoding.ids);
    append(split.roles, encoding.roles);
    append(split.types, encoding.types);
    append(words, encoding.words);
    split.offsets.push_back(std::ssize(split.ids));
    fits.push_back(fit);
  }

  Blobs to_blobs() const {
    return {to_blob(split.offsets), to_blob(split.ids), to_blob(split.roles),
            to_blob(split.types),   to_blob(words),     to_blob(fits)};
  }

  static Encoded from_blobs(const Blobs& blobs) {
    Split split{from_blob<int64_t>(blobs.at(0)), from_blob<int32_t>(blobs.at(1)), from_blob<TokenRole>(blobs.at(2)),
                from_blob<uint8_t>(blobs.at(3))};
    if (std::ranges::count(split.types, 0) == std::ssize(split.types)) split.types = {};
    return {std::move(split), from_blob<int32_t>(blobs.at(4)), from_blob<Fit>(blobs.at(5))};
  }
};

// An example needs a token to be pooled over.
Encoding placeholder(const Tokenizer& tokenizer, bool with_words) {
  const SpecialIds& ids = tokenizer.special();
  const int32_t id = ids.begin.value_or(ids.end.value_or(ids.pad.value_or(ids.unknown.value_or(0))));
  return {{id}, {0}, {TokenRole::kSpecial}, std::vector<int32_t>(with_words ? 1 : 0, -1)};
}

Encoded encode_each(const Examples& examples, bool by_words, const Tokenizer& tokenizer, int64_t max_length) {
  constexpr int64_t kBlock = 16384;  // bounds the memory held in separate encodings
  const EncodeOptions options{.max_length = max_length};
  Encoded encoded;
  for (int64_t start = 0; start < examples.size(); start += kBlock) {
    std::vector<Encoding> block(std::min(kBlock, examples.size() - start));
    parallel_for(std::ssize(block), [&](int64_t i) {
      const Example& example = examples.all[start + i];
      block[i] = by_words         ? tokenizer.encode_words(example.words, options)
                 : examples.pairs ? tokenizer.encode_pair(example.text, example.pair, options)
                                  : tokenizer.encode(example.text, options);
    });
    for (const Encoding& encoding : block) {
      if (encoding.ids.empty()) encoded.add(placeholder(tokenizer, by_words), Fit::kEmpty);
      if (!encoding.ids.empty()) encoded.add(encoding, encoding.truncated ? Fit::kTruncated : Fit::kWhole);
    }
  }
  return encoded;
}

// Returns how many words got no token to carry their tag.
int64_t place_tags(const Examples& examples, const std::vector<int32_t>& words, Split& split) {
  int64_t lost = 0;
  split.token_labels.assign(split.ids.size(), kNoLabel);
  for (int64_t i = 0; i < split.size(); ++i) {
    const std::vector<int32_t>& tags = examples.all[i].classes;
    lost += std::ssize(tags);
    int32_t last = -1;
    for (int64_t token = split.offsets[i]; token < split.offsets[i + 1] && !tags.empty(); ++token) {
      if (words[token] <= last) continue;
      last = words[token];
      split.token_labels[token] = tags[last];
      --lost;
    }
  }
  return lost;
}

// Whether the text around `at` gives the same tokens in two parts as in one.
bool is_seam(std::string_view text, size_t at, const Tokenizer& tokenizer) {
  constexpr size_t kContext = 512;
  const EncodeOptions plain{.add_special = false};
  Encoding parts = tokenizer.encode(text.substr(at - kContext, kContext), plain);
  const Encoding right = tokenizer.encode(text.substr(at, kContext), plain);
  append(parts.ids, right.ids);
  append(parts.roles, right.roles);
  const Encoding whole = tokenizer.encode(text.substr(at - kContext, 2 * kContext), plain);
  return parts.ids == whole.ids && parts.roles == whole.roles;
}

// Pieces for the threads, cut where the tokenizer itself would cut. A piece with no such place runs on.
std::vector<std::string_view> cut_at_seams(std::string_view text, const Tokenizer& tokenizer) {
  constexpr size_t kPiece = 1 << 17;
  constexpr int kAttempts = 8;
  std::vector<std::string_view> pieces;
  size_t start = 0;
  for (size_t target = kPiece; target + kPiece < text.size(); target += kPiece) {
    const std::string_view near = text.substr(0, target + kPiece / 2);
    size_t at = target;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      at = near.find_first_of(" \n", at + 1);
      if (at == std::string_view::npos) break;
      if (!is_seam(text, at, tokenizer)) continue;
      pieces.push_back(text.substr(start, at - start));
      start = at;
      break;
    }
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

}  // namespace

Tokenizer fit_tokenizer(TokenizerKind kind, const Examples& train, int64_t vocabulary, Task task) {
  Sha256 hash;
  hash.field(strf("tokenizer {} {} {}", static_cast<int>(kind), vocabulary, task_name(task)));
  const int64_t bytes = hash_texts(hash, train);
  const Blobs blobs = cached(hash.hex(), bytes, [&] {
    const Tokenizer trained = train_tokenizer(kind, training_texts(train), vocabulary, task);
    Blobs made;
    for (const auto& [name, contents] : trained.files()) made.insert(made.end(), {name, contents});
    return made;
  });
  TokenizerFiles files;
  for (size_t i = 0; i + 1 < blobs.size(); i += 2) files[blobs[i]] = blobs[i + 1];
  return Tokenizer(std::move(files));
}

Split encode_rows(const Examples& examples, Task task, const Tokenizer& tokenizer, int64_t max_length,
                  const std::string& name, std::vector<std::string>& warnings) {
  const bool by_words = task == Task::kTag;
  Sha256 hash;
  hash.field(strf("rows {} {} {}", tokenizer.digest(), max_length, by_words));
  const int64_t bytes = hash_texts(hash, examples);
  auto [split, words, fits] = Encoded::from_blobs(
      cached(hash.hex(), bytes, [&] { return encode_each(examples, by_words, tokenizer, max_length).to_blobs(); }));

  for (const Example& example : examples.all) {
    split.rows.push_back(example.row);
    if (task == Task::kClassify) append(split.classes, example.classes);
    append(split.values, example.values);
  }
  if (task == Task::kCausalLm) label_next_tokens(split);
  if (const auto cut = std::ranges::count(fits, Fit::kTruncated)) {
    warnings.push_back(
        strf("{}: {} of {} examples were cut to {} tokens (data.max_length)", name, cut, fits.size(), max_length));
  }
  if (const auto empty = std::ranges::count(fits, Fit::kEmpty)) {
    warnings.push_back(strf("{}: {} of {} texts gave no token, and got one special token", name, empty, fits.size()));
  }
  const bool tagged =
      by_words && std::ranges::any_of(examples.all, [](const Example& e) { return !e.classes.empty(); });
  if (const int64_t lost = tagged ? place_tags(examples, words, split) : 0) {
    warnings.push_back(strf("{}: {} words were cut off or gave no token, so their tags do not count", name, lost));
  }
  return std::move(split);
}

Split encode_long_text(const std::string& text, const Tokenizer& tokenizer) {
  const std::string key = Sha256().field("text").field(tokenizer.digest()).field(text).hex();
  const Blobs blobs = cached(key, std::ssize(text), [&] {
    const std::vector<std::string_view> pieces = cut_at_seams(text, tokenizer);
    std::vector<Encoding> encodings(pieces.size());
    parallel_for(std::ssize(pieces),
                 [&](int64_t i) { encodings[i] = tokenizer.encode(pieces[i], {.add_special = false}); });
    Blobs made(2);
    for (const Encoding& encoding : encodings) {
      made[0] += to_blob(encoding.ids);
      made[1] += to_blob(encoding.roles);
    }
    return made;
  });
  Split split{.ids = from_blob<int32_t>(blobs.at(0)), .roles = from_blob<TokenRole>(blobs.at(1)), .rows = {0}};
  split.offsets.push_back(std::ssize(split.ids));
  split.long_text = true;
  return split;
}

}  // namespace ablate
