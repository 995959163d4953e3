#pragma once

#include <string>
#include <vector>

namespace detent::server {

// An entry of the access file, as a user asks for it.
struct Grant {
  std::string name;
  std::vector<std::string> roles;
  std::vector<std::string> namespaces;
  std::vector<std::string> handlers;
};

}  // namespace detent::server
