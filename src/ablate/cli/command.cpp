#include "ablate/cli/command.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>
#include <iostream>

#include "ablate/base/log.h"
#include "ablate/runtime/memory/memory.h"
#include "ablate/runtime/plugins.h"

namespace ablate {
namespace {

constexpr const char* kNumberType = "N";

bool is_shown(const CLI::App* command) { return !command->get_group().empty(); }

CommandOutline outline_of(const CLI::App& app) {
  using enum CommandOutline::Input::Takes;
  CommandOutline outline{.name = app.get_name(),
                         .help = app.get_description(),
                         .takes_more = app.get_allow_extras() || app.get_prefix_command()};
  for (const CLI::Option* option : app.get_options()) {
    const auto value = option->get_type_name() == kNumberType ? kNumber : kText;
    (option->nonpositional() ? outline.flags : outline.arguments)
        .push_back({option->get_name(), option->get_description(), option->get_expected_max() == 0 ? kNothing : value});
  }
  for (const CLI::App* command : app.get_subcommands(is_shown)) outline.commands.push_back(outline_of(*command));
  return outline;
}

std::vector<std::string> words_of(const CLI::App& app) {
  std::vector<std::string> known;
  for (const CLI::App* command : app.get_subcommands(is_shown)) known.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) {
    if (option->nonpositional()) known.push_back(option->get_name());
  }
  return known;
}

// Names the first word that was not understood, with the nearest command or flag.
std::string explain(const CLI::App& root, const CLI::ParseError& error) {
  const CLI::App* app = &root;
  std::string path = root.get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    path += " " + app->get_name();
  }
  const std::vector<std::string> extra = app->remaining();
  if (extra.empty()) return strf("{}; see `{} --help`", error.what(), path);
  return strf("`{}` does not take '{}'; {}", path, extra.front(), suggest(extra.front(), words_of(*app)));
}

}  // namespace

Command Command::program(const std::string& name, const std::string& help, const std::string& version) {
  const auto root = std::make_shared<CLI::App>(help, name);
  root->set_version_flag("--version", name + " " + version);
  return {root, root.get()};
}

Command Command::add(const std::string& name, const std::string& help) const {
  app_->require_subcommand(1);
  return {root_, app_->add_subcommand(name, help)};
}

void Command::hide() const { app_->group(""); }

void Command::argument(const std::string& name, std::string& value, const std::string& help) const {
  required(name, value, help);
}

// As CLI11's own positionals, a name such as [a,b] would be split.
void Command::arguments(const std::string& name, std::vector<std::string>& values, const std::string& help) const {
  app_->allow_extras();
  app_->usage(strf("{} [OPTIONS] [{}...]", app_->get_name(), name));
  app_->footer(strf("{}: {}", name, help));
  app_->parse_complete_callback([app = app_, &values] {
    for (const std::string& word : app->remaining()) {
      if (word.starts_with('-'))
        reject("`{}` does not take '{}'; {}", app->get_name(), word, suggest(word, words_of(*app)));
      values.push_back(word);
    }
  });
}

void Command::required(const std::string& flag, std::string& value, const std::string& help) const {
  app_->add_option(flag, value, help)->required();
}

void Command::option(const std::string& flag, std::string& value, const std::string& help) const {
  app_->add_option(flag, value, help)->capture_default_str();
}

void Command::option(const std::string& flag, int64_t& value, const std::string& help) const {
  const auto read = [flag, &value](const std::string& text) {
    value = parse_integer(text).value_or(-1);
    if (value < 0) reject("{} must be a whole number that is not negative, not '{}'", flag, text);
  };
  app_->add_option_function<std::string>(flag, read, help)->type_name(kNumberType);
}

void Command::option(const std::string& flag, double& value, const std::string& help) const {
  const auto read = [flag, &value](const std::string& text) {
    value = parse_number(text).value_or(-1);
    if (value < 0 || !std::isfinite(value)) reject("{} must be a number that is not negative, not '{}'", flag, text);
  };
  app_->add_option_function<std::string>(flag, read, help)->type_name(kNumberType);
}

// CLI11's own lists would split a value such as [a, b].
void Command::option(const std::string& flag, std::vector<std::string>& values, const std::string& help) const {
  app_->add_option_function<std::string>(
          flag, [&values](const std::string& text) { values.push_back(text); }, help)
      ->trigger_on_parse();
}

void Command::flag(const std::string& flag, bool& value, const std::string& help) const {
  app_->add_flag(flag, value, help);
}

void Command::rest(std::vector<std::string>& words) const {
  app_->prefix_command();
  app_->parse_complete_callback([app = app_, &words] {
    words = app->remaining();
    if (!words.empty() && words.front() == "--") words.erase(words.begin());
  });
}

void Command::on_run(std::function<void()> work) const { app_->callback(std::move(work)); }

CommandOutline Command::outline() const { return outline_of(*app_); }

int Command::run(int argc, char** argv) const {
  try {
    if (argc > 1) {
      app_->parse(argc, argv);
      return 0;
    }
    log_info("{}", app_->help());
    return 2;
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app_->exit(error);
    log_info("error: {}", explain(*app_, error));
    return 2;
  } catch (const ExitStatus& status) {
    return status.value;
  } catch (const InputError& error) {
    log_info("error: {}", error.what());
    return 2;
  } catch (const OutOfMemory& error) {
    // A study gives its own advice, so this is a command that takes a model.
    log_info("error: it does not fit in the device's memory; lower --max-length, or use a larger device ({})",
             error.what());
    return 1;
  } catch (const std::exception& error) {
    log_info("error: {}", error.what());
    return 1;
  }
}

void DeviceFlags::add_to(const Command& command) {
  command.option("--device", device, "auto, cpu, gpu or tpu");
  command.option("--devices", devices, "how many devices to use; by default all of an accelerator's");
}

BackendOptions DeviceFlags::backend_options() const {
  constexpr int64_t kMostDevices = 256;
  if (devices > kMostDevices) reject("--devices {}: one host has at most {}", devices, kMostDevices);
  const Platform platform = choose_platform(device);
  return {platform, devices};
}

void confirm(const std::string& question) {
  std::cerr << question << " [y/N] " << std::flush;
  std::string answer;
  if (!std::getline(std::cin, answer)) {
    std::cerr << "\n";
    reject("there was no answer, so nothing was done; pass --yes to go on without being asked");
  }
  answer = lowercase(trim(answer));
  if (answer != "y" && answer != "yes") fail("nothing was done");
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("cannot write to standard output");
}

}  // namespace ablate
