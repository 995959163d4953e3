// Runs the real `detent` against a real node.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "tests/support/fixture.h"
#include "tests/support/programs.h"

namespace detent::test {

// Matches a message that has at least the fields of `text`.
template <typename Message>
testing::Matcher<Message> Has(const std::string& text) {
  return testing::Truly([expected = Proto<Message>(text)](const Message& actual) {
    google::protobuf::util::MessageDifferencer differencer;
    differencer.set_scope(google::protobuf::util::MessageDifferencer::PARTIAL);
    return differencer.Compare(expected, actual);
  });
}

class CliTest : public ClusterTest {
 protected:
  using Words = std::vector<std::string>;

  Words CommandLine(Words words) {
    words.insert(words.begin(), {CliProgram(), "--server", node().address()});
    return words;
  }

  // Returns the output, and throws unless the command succeeds.
  std::string Detent(const Words& words) { return OutputOf(CommandLine(words)); }

  // Runs `script` in the test's folder, where `detent` calls the node.
  Words InShell(const std::string& script) {
    const std::filesystem::path link = bin_.path() / "detent";
    if (!std::filesystem::is_symlink(link)) std::filesystem::create_symlink(CliProgram(), link);
    return {"sh", "-c",
            "cd " + folder().string() + " || exit; export PATH=" + bin_.path().string() +
                ":$PATH DETENT_SERVER=" + node().address() + "; " + script};
  }
  std::string Sh(const std::string& script) { return OutputOf(InShell(script)); }

  template <typename Message>
  Message Json(Words words) {
    words.insert(words.end(), {"-o", "json"});
    // Without the notes on standard error.
    words = CommandLine(words);
    words.insert(words.begin(), {"sh", "-c", R"("$@" 2>/dev/null)", "sh"});
    const std::string output = OutputOf(words);
    Message message;
    EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(output, &message).ok()) << output;
    return message;
  }

  void ExpectFailure(const Words& words, int exit_code, const std::string& part) {
    const Finished finished = RunCommand(CommandLine(words));
    EXPECT_EQ(finished.exit_code, exit_code) << finished.output;
    EXPECT_THAT(finished.output, testing::HasSubstr(part));
  }

  std::string WriteFile(const std::string& name, const std::string& contents) {
    std::filesystem::create_directories((folder() / name).parent_path());
    std::ofstream(folder_.path() / name, std::ios::binary) << contents;
    return folder_.path() / name;
  }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }

 private:
  TempDir bin_;
  TempDir folder_;
};

}  // namespace detent::test
