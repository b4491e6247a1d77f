#include "ablate/study/config/study_file.h"
#include "support/fuzz.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  using namespace std::string_literals;
  return {"\xEF\xBB\xBFname: \"é\\t😀\" # a comment\r\ndata:\r\n  train: 'a.csv'\r\n  test:\r\nseeds: [7, 42]\r\n",
          "---\nmodel: &m {layers: 2}\ntrain.lr: 1e-3\nvariants:\n  a: {model: {<<: *m, heads: 2}, match: parameters}\n"
          "  b:\n    model.remove:\n      - layers.*.ffn\n",
          "name: |\n  x\ngrid: {model.layers: [1, 2], train.lr: [0.1]}\ntune: {lr: [1e-2, 1e-3]}\n"
          "knockouts: {h: {each: layers.*, with: [zero]}}\ncompare: {alpha: 0.1}\n",
          "\xFF\xFEn\0a\0m\0e\0:\0 \0\x3D\xD8\x42\xDE\n\0"s};
}

void fuzz_one(std::string_view input) {
  fuzz_check(!read_study_file(fuzz_file("s.yaml", input)).seeds.empty(), "a study has a seed");
}

}  // namespace ablate
