#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define ASSIGN_OR_RETURN(target, expression) \
  DETENT_ASSIGN_OR_RETURN(DETENT_JOIN(result_, __LINE__), target, expression)
#define DETENT_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                               \
  if (!result.ok()) return result.status();                 \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define DETENT_JOIN(a, b) DETENT_JOIN_TOKENS(a, b)
#define DETENT_JOIN_TOKENS(a, b) a##b
