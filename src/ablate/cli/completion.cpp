#include "ablate/cli/completion.h"

#include <algorithm>
#include <utility>

#include "ablate/study/config/study_keys.h"

namespace ablate {
namespace {

using Input = CommandOutline::Input;

constexpr const char* kBash =
#include "embedded/ablate.bash.inc"
    ;
constexpr const char* kZsh =
#include "embedded/ablate.zsh.inc"
    ;
constexpr const char* kFish =
#include "embedded/ablate.fish.inc"
    ;

constexpr const char* kFiles = "files\n";

// Keeps the candidates that begin with what was typed.
class Answer {
 public:
  explicit Answer(std::string typed) : typed_(std::move(typed)) {}

  void offer(const std::string& word, const std::string& help = {}) {
    if (word.starts_with(typed_)) text_ += strf("{}\t{}\n", word, help);
  }
  const std::string& text() const { return text_; }

 private:
  std::string typed_;
  std::string text_ = "words\n";
};

const Input* find_flag(const CommandOutline& command, const std::string& name) {
  const auto found = std::ranges::find(command.flags, name, &Input::name);
  return found == command.flags.end() ? nullptr : &*found;
}

std::vector<std::string> choices_of(const Field& field) {
  if (std::holds_alternative<bool*>(field.member)) return {"true", "false"};
  const auto* choice = std::get_if<Field::Choice>(&field.member);
  return choice != nullptr ? choice->names : std::vector<std::string>{};
}

// The owner of a value checks it, so the flag's only list is its help: "md, html or tex", up to any semicolon.
std::vector<std::string> choices_in(const std::string& help) {
  std::vector<std::string> words = split(help.substr(0, help.find(';')), ' ');
  if (words.size() < 3 || words[words.size() - 2] != "or") return {};
  words.erase(words.end() - 2);
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i].ends_with(',') != (i + 2 < words.size())) return {};
    if (words[i].ends_with(',')) words[i].pop_back();
    if (words[i] != lowercase(words[i])) return {};
  }
  return words;
}

std::vector<std::string> choices_of(const Input& input) {
  const StudyKeys keys;
  for (const Fields* fields : {&keys.knockout, &keys.evaluation}) {
    const auto field = std::ranges::find(fields->all(), input.help, &Field::doc);
    if (field != fields->all().end()) return choices_of(*field);
  }
  return choices_in(input.help);
}

void offer_settings(Answer& answer, const std::string& lead, bool has_key) {
  StudyKeys keys;
  std::string name;
  int64_t seeds = 0;
  keys.run.add("name", name, "the study's name");
  keys.run.add("seeds", seeds, "a count, or a list");
  for (const Fields* fields : {&keys.run, &keys.study, &keys.command}) {
    for (const Field& field : fields->all()) {
      if (!has_key) answer.offer(lead + field.key + "=", field.doc);
      for (const std::string& choice : has_key ? choices_of(field) : std::vector<std::string>{})
        answer.offer(lead + field.key + "=" + choice);
    }
  }
}

// `lead` is the "--flag=" that `typed` may begin with.
std::string complete_value(const CommandOutline& command, const Input& input, const std::string& typed,
                           const std::string& lead = {}) {
  Answer answer(typed);
  if (input.name == "--set" && std::ranges::count(command.arguments, "STUDY", &Input::name) > 0) {
    offer_settings(answer, lead, typed.find('=', lead.size()) != std::string::npos);
    return answer.text();
  }
  const std::vector<std::string> choices = choices_of(input);
  for (const std::string& choice : choices) answer.offer(lead + choice);
  return choices.empty() && input.takes == Input::Takes::kText ? kFiles : answer.text();
}

}  // namespace

std::string completion_script(const std::string& shell) {
  if (shell == "bash") return kBash;
  if (shell == "zsh") return kZsh;
  if (shell == "fish") return kFish;
  reject("there is no completion for '{}'; {}", shell, suggest(shell, {"bash", "zsh", "fish"}));
}

std::string complete(const CommandOutline& program, const std::vector<std::string>& words) {
  const CommandOutline* command = &program;
  const Input* awaited = nullptr;  // the flag whose value comes next
  size_t arguments = 0;
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    if (std::exchange(awaited, nullptr) != nullptr) continue;
    if (words[i] == "--") return kFiles;
    const auto below = std::ranges::find(command->commands, words[i], &CommandOutline::name);
    if (words[i].starts_with('-')) {
      const Input* flag = find_flag(*command, words[i]);
      if (flag != nullptr && flag->takes != Input::Takes::kNothing) awaited = flag;
    } else if (below != command->commands.end()) {
      command = &*below;
    } else {
      ++arguments;
    }
  }

  const std::string typed = words.size() > 1 ? words.back() : "";
  if (awaited != nullptr) return complete_value(*command, *awaited, typed);
  if (const size_t equals = typed.find('='); equals != std::string::npos) {
    if (const Input* flag = find_flag(*command, typed.substr(0, equals)))
      return complete_value(*command, *flag, typed, flag->name + "=");
  }
  Answer answer(typed);
  if (!typed.starts_with('-')) {
    if (arguments < command->arguments.size()) return complete_value(*command, command->arguments[arguments], typed);
    if (command->takes_more) return kFiles;
    for (const CommandOutline& below : command->commands) answer.offer(below.name, below.help);
    if (!command->commands.empty()) return answer.text();
  }
  for (const Input& flag : command->flags) answer.offer(flag.name, flag.help);
  return answer.text();
}

}  // namespace ablate
