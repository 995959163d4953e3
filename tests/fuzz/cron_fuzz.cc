// Any text as a cron expression.
#include <cstdint>

#include "store/schedule/cron.h"
#include "tests/fuzz/require.h"

namespace detent::test {
namespace {

using schedule::Cron;
using schedule::Millis;

void CheckExpression(const std::string& text) {
  const absl::StatusOr<Cron> cron = Cron::Parse(text);
  if (!cron.ok()) {
    RequireReadableRefusal(cron.status());
    return;
  }
  const std::string spelling = Cron::Normalize(text);
  const absl::StatusOr<Cron> stored = Cron::Parse(spelling);
  Require(stored.ok() && Cron::Normalize(spelling) == spelling, "the stored spelling to be stable");

  Millis from = 1'800'000'000'000;
  for (int i = 0; i < 3; ++i) {
    const std::optional<Millis> match = cron->FirstMatch(from);
    Require(match == stored->FirstMatch(from), "the stored spelling to mean the same");
    if (!match) return;
    Require(*match >= from && cron->FirstMatch(*match) == match, "a match to match");
    from = *match + 1;
  }
}

}  // namespace
}  // namespace detent::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Protobuf lets nothing else through.
  if (utf8::is_valid(data, data + size)) detent::test::CheckExpression({data, data + size});
  return 0;
}
