// own_block STUDY FOLDER [KEY=VALUE]...
// Adds two blocks, which own_block.yaml compares with the usual ones.
#include <ablate/block.h>
#include <ablate/study.h>

#include <cmath>
#include <iostream>

using ablate::BlockSite;
using ablate::Value;

// An FFN with Primer's activation.
Value squared_relu(const BlockSite& site, const Value& x) {
  const Value hidden = relu(site.linear("up", x, site.ffn_width()));
  return site.linear("down", hidden * hidden, site.width());
}

// Attention in which a sigmoid weighs each key by itself, so that the keys do not compete.
Value sigmoid_attention(const BlockSite& site, const Value& x) {
  const Value visible = site.visible();
  const int64_t rows = visible.dim(0);
  const int64_t length = visible.dim(1);
  const int64_t size = site.width() / site.heads();
  const auto project = [&](const char* name) {
    return reshape(site.linear(name, x, site.width()), {-1, site.heads(), size});
  };
  const auto by_row = [&](const Value& heads, const std::vector<int64_t>& order) {
    return transpose(reshape(heads, {rows, length, site.heads(), size}), order);
  };

  const Value queries = by_row(site.rotate(project("query")), {0, 2, 1, 3});
  const Value keys = by_row(site.rotate(project("key")), {0, 2, 3, 1});
  const Value scores = matmul(queries, keys) / std::sqrt(size) + site.position_bias();
  const Value allowed = reshape(visible, {rows, 1, length, length});
  // The offset makes a token's weights start with a sum near 1.
  const Value weights = sigmoid(scores - log(sum(allowed, -1))) * allowed;
  const Value mixed = transpose(matmul(weights, by_row(project("value"), {0, 2, 1, 3})), {0, 2, 1, 3});
  return site.linear("output", reshape(mixed, x.shape()), site.width());
}

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: own_block STUDY FOLDER [KEY=VALUE]...");
  ablate::register_block("squared_relu", squared_relu);
  ablate::register_block("sigmoid_attention", sigmoid_attention);
  std::cout << ablate::run_study_file(argv[1], {argv[2], {argv + 3, argv + argc}}).table;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
