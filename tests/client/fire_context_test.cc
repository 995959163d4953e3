#include "client/fire_context.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace detent {
namespace {

using testing::HasSubstr;

TEST(FireContextTest, TheOutcomeFollowsFromTheStatusAndTheStop) {
  const struct {
    std::string why;
    bool ok, declined, stopped;
    v1::Outcome outcome;
  } cases[] = {
      {"plain success", true, false, false, v1::OUTCOME_SUCCEEDED},
      {"the work was done although a stop came", true, false, true, v1::OUTCOME_SUCCEEDED},
      {"declined", true, true, false, v1::OUTCOME_DECLINED},
      {"an error outweighs declining", false, true, false, v1::OUTCOME_FAILED},
      {"an error after a stop", false, false, true, v1::OUTCOME_INTERRUPTED},
  };
  for (const auto& [why, ok, declined, stopped, outcome] : cases) {
    SCOPED_TRACE(why);
    FireContext context({});
    if (declined) context.Decline();
    if (stopped) context.RequestStop("cancelled");
    EXPECT_EQ(context.TakeResult(ok ? absl::OkStatus() : absl::UnknownError("no")).outcome(),
              outcome);
  }
}

TEST(FireContextTest, OutputIsItsLastSixteenKibibytesAsUtf8) {
  const std::string filler(16383, 'x');
  const struct {
    std::string why, output, kept;
  } cases[] = {
      {"short text is kept", "grüße\n", "grüße\n"},
      {"a stray byte is replaced", "a\xFFz", "a\uFFFDz"},
      {"the cut does not split a character", "é" + filler, filler},
      {"a replacement does not push it over the limit", "\xFF" + filler, filler},
  };
  for (const auto& [why, output, kept] : cases) {
    SCOPED_TRACE(why);
    FireContext context({});
    context.SetOutput(output);
    const v1::Result result = context.TakeResult(absl::UnknownError(output));
    EXPECT_EQ(result.output(), kept);
    EXPECT_EQ(result.error(), kept);
  }
}

TEST(FireContextTest, TheLastChangeToAKeyWins) {
  FireContext context({});
  context.RemoveJobData("kept");
  context.SetJobData("kept", "1");
  context.SetJobData("gone", "2");
  context.RemoveJobData("gone");
  const v1::Result result = context.TakeResult(absl::OkStatus());
  EXPECT_THAT(result.set_job_data(), testing::ElementsAre(testing::Pair("kept", "1")));
  EXPECT_THAT(result.remove_job_data(), testing::ElementsAre("gone"));
}

TEST(FireContextTest, JobDataThatNoNodeWouldTakeFailsTheAttempt) {
  for (const auto& [value, error] : {std::pair<std::string, std::string>{"\xFF", "not UTF-8"},
                                     {std::string(1 << 20, 'x'), "1 MiB"}}) {
    FireContext context({});
    context.SetJobData("key", value);
    const v1::Result result = context.TakeResult(absl::OkStatus());
    EXPECT_EQ(result.outcome(), v1::OUTCOME_FAILED);
    EXPECT_THAT(result.error(), HasSubstr(error));
    EXPECT_TRUE(result.set_job_data().empty());
  }
}

}  // namespace
}  // namespace detent
