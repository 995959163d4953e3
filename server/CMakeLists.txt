find_package(spdlog CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
find_package(CLI11 CONFIG REQUIRED)
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)

# Everything but the transports. It is free of gRPC, so that it can run under ThreadSanitizer.
file(GLOB core_sources CONFIGURE_DEPENDS api/*.cc node/*.cc turn/*.cc)
add_library(detent_core STATIC ${core_sources})
target_link_libraries(detent_core
  PUBLIC detent_store absl::btree absl::random_random spdlog::spdlog
  PRIVATE detent_options PkgConfig::xxhash)

detent_generate(health_sources ROOT ${GRPC_PROTO_DIR} PROTOS grpc/health/v1/health)

file(GLOB program_sources CONFIGURE_DEPENDS *.cc rpc/*.cc)
add_executable(detentd ${health_sources} ${program_sources})
target_link_libraries(detentd PRIVATE
  detent_core detent_options detent_services CLI11::CLI11 gRPC::grpc++_reflection PkgConfig::httplib)

detent_add_subfolders()
