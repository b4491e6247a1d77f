#include "ablate/evaluation/likelihoods.h"

#include <algorithm>
#include <numeric>

#include "ablate/graph/ops.h"
#include "ablate/models/network.h"
#include "ablate/models/python_blocks.h"
#include "ablate/tasks/loss.h"

namespace ablate {
namespace {

using TokenSpan = std::span<const int32_t>;

constexpr const char* kStreamTokens = "batch/stream_tokens";
constexpr const char* kStreamRows = "batch/stream_rows";

size_t common_length(TokenSpan a, TokenSpan b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

// Then inputs that begin alike are neighbours, and one comes just before any that it is the start of.
bool sorts_before(TokenSpan a, TokenSpan b) { return std::ranges::lexicographical_compare(a, b); }

// What each item adds to a batch that has the one before it. Written-out tokens cost little time, but take memory.
std::vector<int64_t> added_sizes(const std::vector<Alternatives>& items, const std::vector<int64_t>& order) {
  constexpr int64_t kWrittenOutForARow = 4;
  std::vector<int64_t> sizes;
  TokenSpan last;
  for (const int64_t item : order) {
    int64_t rows = 0;
    int64_t written = 0;
    for (const ScoredEnding& each : items[item]) {
      const auto added = static_cast<int64_t>(each.input().size() - common_length(each.input(), last));
      rows += added;
      written += added > 0 ? std::ssize(each.input()) : 0;
      last = each.input();
    }
    sizes.push_back(std::max({rows, written / kWrittenOutForARow, int64_t{1}}));
  }
  return sizes;
}

// Where each batch ends. They are of about equal size, since all are padded to the largest.
std::vector<size_t> batch_ends(const std::vector<int64_t>& sizes, int64_t most) {
  const int64_t total = std::reduce(sizes.begin(), sizes.end());
  const int64_t count = divide_up(total, most);
  std::vector<size_t> ends;
  int64_t sum = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if ((sum + sizes[i]) * count / total > sum * count / total) ends.push_back(i + 1);
    sum += sizes[i];
  }
  return ends;
}

}  // namespace

LikelihoodPlan::LikelihoodPlan(const std::vector<Alternatives>& items, const EvaluationSetup& setup) : setup_(setup) {
  int64_t longest = 1;
  for (const Alternatives& item : items) {
    counts_.push_back(item.size());
    for (const ScoredEnding& each : item) longest = std::max(longest, std::ssize(each.input()));
  }
  std::vector<int64_t> order = axis_range(0, std::ssize(items));
  std::ranges::stable_sort(order, sorts_before, [&](int64_t item) { return items[item].front().input(); });

  shape_.row_length = row_length_for(longest, true);
  size_t first = 0;
  for (const size_t end : batch_ends(added_sizes(items, order), setup.most_tokens * setup.devices)) {
    Tree& tree = trees_.emplace_back(tree_of(items, std::span(order).subspan(first, end - first)));
    tree.packing = pack(lengths_of(tree.leaves), shape_.row_length);
    shape_ = shape_.covering({tree.packing.rows, shape_.row_length, tree.leaves.size(), std::ssize(tree.outputs)});
    stream_rows_ = std::max(stream_rows_, round_up(tree.size, setup.devices));
    first = end;
  }
  shape_ = shape_.for_devices(setup.devices);
}

LikelihoodPlan::Tree LikelihoodPlan::tree_of(const std::vector<Alternatives>& items, std::span<const int64_t> chosen) {
  Tree tree;
  for (const int64_t item : chosen) {
    for (int64_t i = 0; i < std::ssize(items[item]); ++i) tree.members.push_back({item, i});
  }
  const auto input_of = [&](const Member& member) { return items[member.item][member.alternative].input(); };
  std::ranges::stable_sort(tree.members, sorts_before, input_of);

  std::map<std::pair<int32_t, int32_t>, int32_t> numbers;
  std::vector<int32_t> path;
  for (auto member = tree.members.begin(); member != tree.members.end(); ++member) {
    const ScoredEnding& each = items[member->item][member->alternative];
    const TokenSpan read = each.input();
    while (path.size() < read.size()) path.push_back(static_cast<int32_t>(tree.size++));
    for (size_t place = read.size() - each.scored; place < read.size(); ++place) {
      const auto [output, is_new] =
          numbers.try_emplace({path[place], each.tokens[place + 1]}, static_cast<int32_t>(numbers.size()));
      if (is_new) tree.outputs.push_back(output->first);
      member->outputs.push_back(output->second);
    }
    const size_t kept = member + 1 == tree.members.end() ? 0 : common_length(read, input_of(*(member + 1)));
    if (kept == read.size()) continue;
    tree.leaves.ids.insert(tree.leaves.ids.end(), read.begin(), read.end());
    tree.leaves.offsets.push_back(std::ssize(tree.leaves.ids));
    tree.nodes.insert(tree.nodes.end(), path.begin(), path.end());
    path.resize(kept);
  }
  return tree;
}

int64_t LikelihoodPlan::rows() const {
  int64_t total = 0;
  for (const Tree& tree : trees_) total += tree.size;
  return total;
}

Computation LikelihoodPlan::computation(const Architecture& model) const {
  ForwardOptions options = setup_.forward;
  // A Python block may stand at any hook, and expects a row for each token there.
  if (!has_python_blocks(model.config)) {
    options.shared = {input(kStreamTokens, DType::kI32, {stream_rows_}, 0),
                      input(kStreamRows, DType::kI32, {shape_.tokens()}, 0)};
  }
  const std::unique_ptr<Network> network = make_network(model, shape_, options);
  const ItemScores scores = item_scores(*network, network->logits());
  Computation result{"likelihoods", setup_.devices};
  result.output("losses", scores.losses);
  result.output("classes", scores.classes);
  return result;
}

Arrays LikelihoodPlan::upload(const Architecture& model, const Tree& tree, const Mesh& mesh) const {
  HostBatch batch(model, shape_, tree.leaves, tree.packing);
  const auto column = [&](const char* name) { return batch.arrays.at(name).mutable_values<int32_t>(); };
  batch.arrays[kStreamTokens] = HostArray(DType::kI32, {stream_rows_});
  batch.arrays[kStreamRows] = HostArray(DType::kI32, {shape_.tokens()});
  const std::span<int32_t> tokens = column(kStreamTokens);
  const std::span<int32_t> rows = column(kStreamRows);
  std::ranges::fill(tokens, 0);
  std::ranges::fill(rows, 0);
  for (const auto& [leaf, start] : tree.packing.places) {
    for (int64_t place = 0; place < tree.leaves.length(leaf); ++place) {
      const int32_t node = tree.nodes[tree.leaves.offsets[leaf] + place];
      rows[start + place] = node;
      tokens[node] = static_cast<int32_t>(start + place);
    }
  }
  // One token may have several targets, which a split cannot say.
  const std::span<int32_t> indices = column("batch/output_indices");
  const std::span<int32_t> labels = column("batch/labels");
  for (size_t i = 0; i < tree.outputs.size(); ++i) {
    indices[i] = tokens[tree.outputs[i].first];
    labels[i] = tree.outputs[i].second;
  }
  return batch.upload(mesh);
}

std::vector<std::vector<Likelihood>> LikelihoodPlan::run(const Architecture& model, const Program& program,
                                                         const Mesh& mesh, const Arrays& weights) const {
  std::vector<std::vector<Likelihood>> all(counts_.begin(), counts_.end());
  const auto collect = [&](const Tree& tree, const Arrays& results) {
    const HostArray losses = results.at("losses").to_host();
    const HostArray classes = results.at("classes").to_host();
    for (const Member& member : tree.members) {
      Likelihood& found = all[member.item][member.alternative];
      for (const int32_t output : member.outputs) {
        found.log_probability -= losses.values<float>()[output];
        found.is_greedy = found.is_greedy && classes.values<int32_t>()[output] == tree.outputs[output].second;
      }
    }
  };
  // The device works on one batch while the host reads the last and prepares the next.
  Arrays running;
  for (size_t i = 0; i < trees_.size(); ++i) {
    const Arrays inputs = upload(model, trees_[i], mesh);
    Arrays results = program.run(mesh, {&weights, &inputs});
    if (i > 0) collect(trees_[i - 1], running);
    running = std::move(results);
  }
  if (!trees_.empty()) collect(trees_.back(), running);
  return all;
}

}  // namespace ablate
