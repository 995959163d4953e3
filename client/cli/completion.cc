#include "client/cli/completion.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/listing.h"
#include "client/cli/text.h"

namespace detent::cli {
namespace {

// Each hands the line up to the cursor to `detent __complete`, so none goes out of date.
constexpr const char* kBashScript = R"sh(_detent() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("$(printf %q "$word")")
  done < <("$1" __complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _detent detent
)sh";

constexpr const char* kZshScript = R"sh(#compdef detent
_detent() {
  local -a found
  found=(${(f)"$(${~words[1]} __complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _detent ]]; then _detent "$@"; else compdef _detent detent; fi
)sh";

constexpr const char* kFishScript = R"sh(function __detent_complete
    set -l found (detent __complete (commandline -cp) 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path (commandline -ct)
    end
end
complete -c detent -f -a '(__detent_complete)'
)sh";

// Goes through a command line word by word, as the parser would.
class WordWalker {
 public:
  WordWalker() : flags_(GlobalFlags()) { flags_.push_back({"--help"}); }

  // Returns what is wrong with the word, or the empty string.
  std::string Take(const std::string& word) {
    if (trailing_) return "";
    if (awaited_ != nullptr) {
      given_[std::exchange(awaited_, nullptr)->name] = {word};
      return "";
    }
    trailing_ = word == "--";
    if (trailing_) return "";
    if (word.size() > 1 && word[0] == '-' && !absl::ascii_isdigit(word[1])) return TakeFlag(word);
    const std::string path = path_.empty() ? word : path_ + " " + word;
    const auto command = std::ranges::find(AllCommands(), path, &Command::path);
    if (command != AllCommands().end()) {
      path_ = path;
      flags_ = GlobalFlags() + command->flags + Flags{{"--help"}};
      runs_ = command->run != nullptr;
      return "";
    }
    if (!runs_) return "there is no command \"" + path + "\"" + Advice(word, Subcommands());
    ++positionals_;
    return "";
  }

  [[nodiscard]] std::vector<std::string> Offers(const std::string& start) const {
    if (trailing_) return {};
    if (awaited_ != nullptr) return ValuesOf(*awaited_, start);
    if (start.starts_with('-')) return FlagNames();
    if (positionals_ == 0 && !runs_) return Subcommands();
    std::vector<std::string> offers =
        positionals_ == 0 ? Subcommands() : std::vector<std::string>();
    int position = 0;
    for (const Flag& flag : flags_) {
      if (!flag.positional() || position++ != positionals_) continue;
      for (std::string& value : ValuesOf(flag, start)) offers.push_back(std::move(value));
    }
    return offers;
  }

 private:
  static std::string Advice(const std::string& word, const std::vector<std::string>& known) {
    const std::string advice = DidYouMean(word, known);
    return advice.empty() ? "; see --help" : advice;
  }

  std::string TakeFlag(const std::string& word) {
    const bool is_long = word.starts_with("--");
    const std::string name = word.substr(0, is_long ? word.find('=') : 2);
    const auto flag = std::ranges::find_if(
        flags_, [&](const Flag& one) { return one.name == name || one.short_name() == name; });
    if (flag == flags_.end()) return "there is no flag " + name + Advice(name, FlagNames());
    if (word != name) {
      given_[flag->name] = {word.substr(name.size() + (is_long ? 1 : 0))};
    } else if (flag->value.empty()) {
      given_[flag->name] = {"true"};
    } else {
      awaited_ = &*flag;
    }
    return "";
  }

  [[nodiscard]] std::vector<std::string> FlagNames() const {
    std::vector<std::string> names;
    for (const Flag& flag : flags_) {
      if (!flag.positional()) names.push_back(flag.name);
    }
    return names;
  }

  [[nodiscard]] std::vector<std::string> Subcommands() const {
    const std::string prefix = path_.empty() ? "" : path_ + " ";
    std::vector<std::string> names;
    for (const Command& command : AllCommands()) {
      if (command.path.starts_with(prefix) &&
          command.path.find(' ', prefix.size()) == std::string::npos)
        names.push_back(command.path.substr(prefix.size()));
    }
    return names;
  }

  [[nodiscard]] std::vector<std::string> ValuesOf(const Flag& flag,
                                                  const std::string& start) const {
    constexpr int kMostOffers = 200;
    if (flag.names == Flag::Names::kNothing)
      return absl::StrSplit(flag.words, ", ", absl::SkipEmpty());
    Invocation::Values values = given_;
    for (const Flag& global : GlobalFlags()) values.try_emplace(global.name);
    // Someone is waiting at the prompt. The client reads the other settings from the environment.
    values["--deadline"] = {"1s"};
    std::vector<std::string> names;
    try {
      const Client client = Invocation(std::move(values), {}).Connect();
      if (flag.names == Flag::Names::kCalendar) {
        const auto found = ListUpTo(kMostOffers, client, &Client::ListCalendars, {});
        for (const v1::Calendar& calendar : found.calendars()) names.emplace_back(calendar.name());
        return names;
      }
      v1::ListJobsRequest request;
      request.set_name_prefix(start);
      const auto found = ListUpTo(kMostOffers, client, &Client::ListJobs, request);
      for (const v1::Job& job : found.jobs()) names.emplace_back(job.name());
      return names;
    } catch (const Failure&) {
      return {};
    }
  }

  std::string path_;
  Flags flags_;
  // The command takes arguments, and does not only hold others.
  bool runs_ = false;
  int positionals_ = 0;
  bool trailing_ = false;
  // Points into flags_.
  const Flag* awaited_ = nullptr;
  Invocation::Values given_;
};

void PrintScript(const Invocation& call) {
  const std::map<std::string, const char*> scripts = {
      {"bash", kBashScript}, {"zsh", kZshScript}, {"fish", kFishScript}};
  const auto found = scripts.find(Normalize(call.Text("SHELL")));
  if (found == scripts.end())
    throw Failure("SHELL", BadValue(call.Text("SHELL"), "is not one of bash, zsh, fish"));
  std::cout << found->second;
}

}  // namespace

std::string FindUnknownWord(const std::vector<std::string>& arguments) {
  WordWalker walker;
  for (const std::string& word : arguments) {
    if (std::string problem = walker.Take(word); !problem.empty()) return problem;
  }
  return "";
}

std::vector<std::string> Complete(const std::string& line) {
  std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (line.ends_with(' ')) words.emplace_back();
  if (words.size() < 2) return {};
  WordWalker walker;
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    if (!walker.Take(words[i]).empty()) return {};
  }
  std::vector<std::string> offers = walker.Offers(words.back());
  std::erase_if(offers, [&](const std::string& offer) {
    return !offer.starts_with(words.back()) || Escape(offer) != offer;
  });
  return offers;
}

Commands CompletionCommands() {
  return {{"completion",
           "Print the script that completes commands, flags and names in a shell",
           {"completion bash > ~/.local/share/bash-completion/completions/detent",
            "completion zsh > \"${fpath[1]}/_detent\"",
            "completion fish > ~/.config/fish/completions/detent.fish"},
           {ChoiceFlag("SHELL", "", "The shell", "bash, zsh, fish", Flag::Count::kRequired)},
           PrintScript}};
}

}  // namespace detent::cli
