#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "detent/v1/access.pb.h"

namespace detent::server {

// Some names, or with kAll among them, every name.
struct NameSet {
  static constexpr char kAll[] = "*";

  [[nodiscard]] bool Covers(std::string_view name) const {
    return names.contains(kAll) || names.contains(name);
  }

  std::set<std::string, std::less<>> names;
};

// Someone who calls the node, and what they may do.
struct Caller {
  [[nodiscard]] bool May(v1::Role role, std::string_view ns) const {
    return roles.contains(role) && namespaces.Covers(ns);
  }

  // Empty if the node runs without authentication.
  std::string name;
  // With those that they include.
  std::set<v1::Role> roles;
  NameSet namespaces;
  NameSet handlers;
};

using CallerPtr = std::shared_ptr<const Caller>;

}  // namespace detent::server
