// Text for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "store/schedule/words.h"

namespace detent::cli {

using schedule::CountOf;

// Returns `text` with escapes in place of control characters, direction overrides and bytes that
// are not UTF-8, so that it stays one line of plain text.
std::string Escape(std::string_view text);

// Returns the last line of `text` that is not blank, cut to fit in a table.
std::string Excerpt(std::string_view text);

// Returns `word` as a shell would need it, for a command that a message suggests.
std::string ShellWord(const std::string& word);

// `2030-03-01 09:00:00 +09:00`, which ParseInstant reads back.
std::string FormatInstant(absl::Time time, absl::TimeZone zone);
// `1d12h`, `1m30s` or `250ms`, which ParseDuration reads back.
std::string FormatSpan(absl::Duration span);

// Returns `; did you mean "NEAREST"?` if one of `known` is close to `word`, or the empty string.
std::string DidYouMean(const std::string& word, const std::vector<std::string>& known);

// How many columns of a terminal it takes.
size_t Columns(std::string_view escaped);

}  // namespace detent::cli
