# What the client library needs, both in this build and through find_package(detent).
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
# From version 22 on, only Protobuf's own package file knows its dependencies. Debian 12 has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)
