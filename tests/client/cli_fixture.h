// Runs the real `detent` against a real node.
#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "google/protobuf/util/json_util.h"
#include "tests/support/fixture.h"
#include "tests/support/programs.h"

namespace detent::test {

class CliTest : public ClusterTest {
 protected:
  using Words = std::vector<std::string>;

  Words CommandLine(Words words) {
    words.insert(words.begin(), {CliProgram(), "--server", node().address()});
    return words;
  }

  // Returns the output, and throws unless the command succeeds.
  std::string Detent(const Words& words) { return OutputOf(CommandLine(words)); }

  template <typename Message>
  Message Json(Words words) {
    words.insert(words.end(), {"-o", "json"});
    const std::string output = Detent(words);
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
    std::ofstream(folder_.path() / name, std::ios::binary) << contents;
    return folder_.path() / name;
  }

 private:
  TempDir folder_;
};

}  // namespace detent::test
