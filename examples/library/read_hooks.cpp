// read_hooks MODEL TEXT [HOOK | HOOK=0]...
// Prints the logits and each HOOK, with those given as HOOK=0 set to zero. Without any, lists the hooks.
#include <ablate/extend.h>
#include <ablate/model.h>

#include <iostream>

void print(const std::string& name, const ablate::HostTensor& tensor) {
  std::cout << name;
  for (const float value : tensor.values) std::cout << " " << value;
  std::cout << "\n";
}

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: read_hooks MODEL TEXT [HOOK | HOOK=0]...");
  std::vector<std::string> read;
  std::vector<std::string> zeroed;
  for (const std::string& word : std::vector<std::string>(argv + 3, argv + argc)) {
    const size_t equals = word.find("=0");
    (equals == std::string::npos ? read : zeroed).push_back(word.substr(0, equals));
  }

  // CamemBERT is RoBERTa under another name.
  ablate::register_family({"camembert", "roberta", "Camembert"});

  const ablate::Model model(argv[1]);
  ablate::HookEdits edits;
  for (const std::string& hook : zeroed) edits[hook] = [](const ablate::Tensor& value) { return value * 0; };
  const ablate::ModelOutput output = model.run(model.tokenize(argv[2]), read, edits);

  if (argc > 3) print("logits", output.logits);
  for (const auto& [name, value] : output.hooks) print(name, value);
  for (const std::string& name : argc > 3 ? std::vector<std::string>() : model.hook_names()) std::cout << name << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
