#include "client/cli/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/cli/failure.h"
#include "client/cli/launcher.h"

namespace detent::cli {

std::string FileLabel(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string ReadFile(const std::string& path, int max_mebibytes) {
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  std::istream& in = path == "-" ? std::cin : file;
  std::string contents;
  for (std::string chunk(kMebibyte / 16, '\0'); in;) {
    in.read(chunk.data(), static_cast<std::streamsize>(chunk.size()));
    contents.append(chunk, 0, static_cast<size_t>(in.gcount()));
    if (contents.size() > max_mebibytes * kMebibyte)
      throw Failure(absl::StrCat(FileLabel(path), " is over the limit of ", max_mebibytes, " MiB"));
  }
  if (!in.eof()) {
    throw Failure(absl::StrCat("cannot read ", FileLabel(path), ": ",
                               std::generic_category().message(errno)));
  }
  return contents;
}

std::string ReadText(const std::string& path, int max_mebibytes) {
  std::string text = ReadFile(path, max_mebibytes);
  if (text.find('\0') != std::string::npos)
    throw Failure(FileLabel(path) + " has NUL bytes, as UTF-16 does; save it as UTF-8");
  text = absl::StrReplaceAll(absl::StripPrefix(text, "\uFEFF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  if (!text.ends_with('\n')) text += '\n';
  return text;
}

void WriteFile(const std::string& path, const std::string& contents, mode_t mode) {
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkstemp(draft.data()));
  if (file.get() >= 0 && fchmod(file.get(), mode) == 0 && WriteAll(file.get(), contents) &&
      std::rename(draft.c_str(), path.c_str()) == 0) {
    return;
  }
  const std::string cause = std::generic_category().message(errno);
  if (file.get() >= 0) unlink(draft.c_str());
  throw Failure(absl::UnknownError("cannot write " + path + ": " + cause));
}

}  // namespace detent::cli
