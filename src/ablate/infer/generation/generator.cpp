#include "ablate/infer/generation/generator.h"

#include <algorithm>
#include <bit>

#include "ablate/base/log.h"
#include "ablate/models/size.h"

namespace ablate {
namespace {

// 64, 96, 128, 192, 256 and so on, so that the next call likely finds its programs compiled.
int64_t cache_length_for(int64_t places) {
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(places, 64))));
  return power > 64 && places <= power / 4 * 3 ? power / 4 * 3 : power;
}

int64_t chunk_for(const Architecture& model, int64_t longest, int64_t rows, int64_t batches) {
  // Up to here, reading the prompts a token at a time takes less time than getting a second program.
  constexpr double kCheapWork = 5e8;
  constexpr int64_t kCheapSteps = 256;
  constexpr int64_t kMostTokens = 2048;
  const int64_t steps = longest * batches;
  if (steps <= kCheapSteps &&
      static_cast<double>(steps * rows) * static_cast<double>(parameter_count(model)) <= kCheapWork)
    return 1;
  // The first chunk is padded, so a long prompt has several.
  int64_t chunk = 16;
  while (chunk < 256 && 4 * chunk <= longest && 2 * chunk * rows <= kMostTokens) chunk *= 2;
  return chunk;
}

Random draws_for(const TokenIds& prompt, int64_t seed) {
  Random random = Random(seed).at("generate");
  for (const int32_t id : prompt) random = random.at(id);
  return random.at("steps");
}

}  // namespace

std::string finish_name(Finish finish) {
  switch (finish) {
    case Finish::kEndToken: return "end_token";
    case Finish::kMaxTokens: return "max_tokens";
    case Finish::kLastPosition: return "last_position";
  }
  fail("a continuation has no such end");
}

std::string Continuation::text_after(const TokenIds& prompt, const Tokenizer& tokenizer) const {
  const auto added = std::span(ids).first(ids.size() - (finish == Finish::kEndToken ? 1 : 0));
  TokenIds both = prompt;
  both.insert(both.end(), added.begin(), added.end());
  const std::string before = tokenizer.text_of(prompt);
  const std::string whole = tokenizer.text_of(both);
  return whole.starts_with(before) ? whole.substr(before.size()) : tokenizer.text_of(added);
}

CacheShape cache_shape_for(const Architecture& model, const std::vector<TokenIds>& prompts,
                           const GenerationSettings& settings, int64_t devices) {
  const int64_t batches = divide_up(std::ssize(prompts), settings.batch_size);
  const int64_t rows = round_up(divide_up(std::ssize(prompts), batches), devices);
  const auto [shortest, longest] = std::ranges::minmax(prompts, {}, &TokenIds::size);
  const int64_t chunk = chunk_for(model, std::ssize(longest), rows, batches);
  const int64_t added = std::min(settings.max_tokens, room_after(shortest, model));
  // Nothing reads the last new token.
  return {rows, cache_length_for(round_up(std::ssize(longest), chunk) + added - 1), chunk};
}

Generator::Generator(const Architecture& model, std::vector<TokenIds> prompts, GenerationSettings settings,
                     const ForwardOptions& forward, Backend& backend)
    : model_(model),
      prompts_(std::move(prompts)),
      settings_(std::move(settings)),
      shape_(cache_shape_for(model, prompts_, settings_, forward.forms.devices)),
      decoder_(model, shape_, forward, backend) {}

std::vector<Continuation> Generator::run(const Mesh& mesh, const Arrays& weights, int64_t seed) const {
  // A batch is padded to its longest prompt, so like lengths go together.
  std::vector<int64_t> order = axis_range(0, std::ssize(prompts_));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return prompts_[i].size(); });
  std::optional<ProgressBar> bar;
  if (std::ssize(order) > shape_.rows) bar.emplace("generating", static_cast<double>(order.size()));
  std::vector<Continuation> all(order.size());
  for (int64_t first = 0; first < std::ssize(order); first += shape_.rows) {
    const int64_t end = std::min(first + shape_.rows, std::ssize(order));
    std::vector<TokenIds> batch;
    for (int64_t i = first; i < end; ++i) batch.push_back(prompts_[order[i]]);
    std::vector<Continuation> made = run_batch(mesh, weights, batch, seed);
    for (int64_t i = first; i < end; ++i) all[order[i]] = std::move(made[i - first]);
    if (bar) bar->update(static_cast<double>(end));
  }
  return all;
}

std::vector<Continuation> Generator::run_batch(const Mesh& mesh, const Arrays& weights,
                                               std::span<const TokenIds> prompts, int64_t seed) const {
  std::vector<Continuation> made(prompts.size());
  std::vector<Random> draws;
  draws.reserve(prompts.size());
  for (const TokenIds& prompt : prompts) draws.push_back(draws_for(prompt, seed));
  std::vector<int64_t> open = axis_range(0, std::ssize(prompts));
  const double start = monotonic_seconds() - seconds_waited_for_programs();
  CachedDecoder::Sequences sequences = decoder_.start(mesh, weights, prompts);
  for (int64_t step = 0; !open.empty(); ++step) {
    TokenIds next(shape_.rows, CachedDecoder::kNoToken);
    for (const int64_t row : open) {
      made[row].ids.push_back(choose_token(sequences.logits_of(row), settings_.sampling, draws[row].at(step)));
      if (const std::optional<Finish> finish = finish_of(prompts[row], made[row].ids)) {
        made[row].finish = *finish;
      } else {
        next[row] = made[row].ids.back();
      }
    }
    std::erase_if(open, [&](int64_t row) { return next[row] == CachedDecoder::kNoToken; });
    if (!open.empty()) decoder_.extend(sequences, next);
  }
  log_debug("generated a batch in {:.3f} s", monotonic_seconds() - seconds_waited_for_programs() - start);
  return made;
}

std::optional<Finish> Generator::finish_of(const TokenIds& prompt, const TokenIds& added) const {
  if (std::ranges::count(settings_.end_tokens, added.back()) > 0) return Finish::kEndToken;
  if (std::ssize(added) == settings_.max_tokens) return Finish::kMaxTokens;
  if (std::ssize(added) == room_after(prompt, model_)) return Finish::kLastPosition;
  return std::nullopt;
}

}  // namespace ablate
