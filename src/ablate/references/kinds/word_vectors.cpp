#include <cmath>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/references/labelled.h"
#include "ablate/references/vector_file.h"

namespace ablate {
namespace {

// Of rows, words and outputs multiplied, which is the work of one pass of the fit.
constexpr double kMostVectorWork = 1e9;

std::span<const std::string> words_to_average(const WordItem& item) {
  return item.place < 0 ? item.words : item.words.subspan(item.place, 1);
}

// A linear model on the mean of an item's word vectors, scaled to length 1.
class WordVectorsReference final : public Reference {
 public:
  void describe(Fields& fields) override {
    fields.add("vectors", file_, "a file of word vectors, in GloVe's or word2vec's text format").shapes_results = false;
  }

  std::string load(const ReferenceContext& context) override {
    context.require_labelled_texts();
    if (file_.empty()) context.refuse("kind", "name the file of the vectors, as in {vectors: glove.6B.100d.txt}");
    const Split sample = reference_sample(context.data);
    std::map<std::string, int64_t> counts;
    for (const Split* split : {&sample, &context.data.validation, &context.data.test}) {
      const WordItems all(*split, context.data);
      for (const WordItem& item : all.items) {
        for (const std::string& word : words_to_average(item)) ++counts[word];
      }
    }
    read_vectors(context, counts);
    const size_t items = targets_of(sample, context.data).classes.size();
    if (static_cast<double>(items * context.data.labels.size() * vectors_->width) > kMostVectorWork) {
      context.refuse("vectors", strf("{} items, {} labels and {} features would take too long; use narrower vectors",
                                     items, context.data.labels.size(), vectors_->width));
    }
    return digest_of_found(context, counts);
  }

  ReferenceResult fit(const ReferenceContext& context) const override {
    const Features features = [this](const std::vector<WordItem>& items) { return rows_of(items); };
    return fit_linear_reference(
        context, [&](const auto& /*training*/) { return Features(features); },
        strf("{} (which {:.1f}% of the words have)",
             labels_words(context.data.task) ? "the word's vector" : "the mean of the words' vectors",
             100 * coverage_));
  }

 private:
  void read_vectors(const ReferenceContext& context, const std::map<std::string, int64_t>& counts) {
    std::unordered_set<std::string> wanted;
    for (const auto& [word, count] : counts) wanted.insert({word, lowercase_word(word)});
    std::vector<DataFile> files;
    try {
      files = locate_data(file_, context.folder);
    } catch (const InputError& error) {
      context.refuse("vectors", error.what());
    }
    if (files.size() > 1) context.refuse("vectors", strf("{} is {} files; name one", file_, files.size()));
    std::vector<std::string> notes;
    vectors_ = std::make_shared<WordVectors>(read_word_vectors(files.front(), wanted, notes));
    for (const std::string& note : notes) log_warning("{}", note);
  }

  std::string digest_of_found(const ReferenceContext& context, const std::map<std::string, int64_t>& counts) {
    Sha256 digest;
    double found = 0;
    double all = 0;
    for (const auto& [word, count] : counts) {
      all += static_cast<double>(count);
      const std::vector<float>* vector = vector_of(word);
      if (vector == nullptr) continue;
      found += static_cast<double>(count);
      digest.field(word).field({reinterpret_cast<const char*>(vector->data()), vector->size() * sizeof(float)});
    }
    if (found == 0)
      context.refuse("vectors", strf("{} has none of the data's words; is it for their language?", file_));
    coverage_ = found / all;
    return digest.hex();
  }

  const std::vector<float>* vector_of(const std::string& word) const {
    auto found = vectors_->by_word.find(word);
    if (found == vectors_->by_word.end()) found = vectors_->by_word.find(lowercase_word(word));
    return found == vectors_->by_word.end() ? nullptr : &found->second;
  }

  SparseRows rows_of(const std::vector<WordItem>& items) const {
    SparseRows rows = {.width = vectors_->width};
    for (const WordItem& item : items) {
      std::vector<double> sum(rows.width);
      for (const std::string& word : words_to_average(item)) {
        const std::vector<float>* vector = vector_of(word);
        for (size_t i = 0; vector != nullptr && i < sum.size(); ++i) sum[i] += (*vector)[i];
      }
      double squares = 0;
      for (const double value : sum) squares += value * value;
      for (int32_t i = 0; squares > 0 && i < rows.width; ++i) rows.add(i, sum[i] / std::sqrt(squares));
      rows.end_row();
    }
    return rows;
  }

  std::string file_;
  std::shared_ptr<const WordVectors> vectors_;
  double coverage_ = 0;
};

}  // namespace

void add_word_vectors_reference(Registry<Reference>& kinds) { kinds.add<WordVectorsReference>("word_vectors"); }

}  // namespace ablate
