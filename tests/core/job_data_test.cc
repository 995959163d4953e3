#include "store/job_data.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <utf8.h>

#include <iterator>
#include <map>
#include <random>
#include <string>

namespace detent::store {
namespace {

using Entries = std::map<std::string, std::string>;
using namespace std::string_literals;

Entries Decoded(const std::string& bytes) {
  JobData data;
  EXPECT_TRUE(DecodeJobData(bytes, data).ok()) << bytes;
  return {data.begin(), data.end()};
}

TEST(JobDataTest, WritesWhatJavaWould) {
  JobData data;
  data["a key"] = "Zürich=🚀\n";
  EXPECT_EQ(EncodeJobData(data), "a\\ key=Z\\u00FCrich\\=\\uD83D\\uDE80\\u000A\n");
}

TEST(JobDataTest, ReadsEverySpellingOfAPropertiesFile) {
  const struct {
    std::string why;
    std::string bytes;
    Entries entries;
  } cases[] = {
      {"a trigger without data", "", {}},
      {"Quartz's comment lines", "#\n#Sat Jan 02\n! too\nplan=pro\n", {{"plan", "pro"}}},
      {"CRLF and blank lines", "a=1\r\n\r\n  b : 2\r\n", {{"a", "1"}, {"b", "2"}}},
      {"no value", "a=\n=\n", {{"a", ""}, {"", ""}}},
      {"a continued line", "a=1\\\r\n   2\n", {{"a", "12"}}},
      {"named escapes", R"(a=\t\n\r\f\\\z)", {{"a", "\t\n\r\f\\z"}}},
      {"ISO 8859-1 in a comment", "#\xFC\na=\\u00fc", {{"a", "ü"}}},
      {"a NUL", "a=x\\u0000y", {{"a", "x\0y"s}}},
  };
  for (const auto& [why, bytes, entries] : cases) {
    SCOPED_TRACE(why);
    EXPECT_EQ(Decoded(bytes), entries);
  }
}

TEST(JobDataTest, RefusesWhatIsNoPropertiesFile) {
  for (const std::string& bytes : {"\xAC\xED\0\5sr"s, R"(a=\u12)"s, R"(a=\uXYZW)"s, R"(a=\uD83D)"s,
                                   "\1\2\3"s, "a=\xDE\xAD"s, "garbage"s}) {
    JobData data;
    EXPECT_EQ(DecodeJobData(bytes, data).code(), absl::StatusCode::kDataLoss) << bytes;
  }
}

TEST(JobDataTest, AnyTextSurvivesARoundTrip) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const std::u32string letters = U"\0\t\n\r\f #!=:\\ua0~\x7Fÿ東🚀"s;
  const auto text = [&] {
    std::string out;
    for (auto length = random() % 6; length > 0; --length) {
      utf8::append(letters[random() % letters.size()], std::back_inserter(out));
    }
    return out;
  };
  for (int i = 0; i < 5000; ++i) {
    JobData data;
    for (int entries = 0; entries < 3; ++entries) data[text()] = text();
    ASSERT_EQ(Decoded(EncodeJobData(data)), Entries(data.begin(), data.end()));
  }
}

}  // namespace
}  // namespace detent::store
