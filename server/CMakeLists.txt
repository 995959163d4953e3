find_package(spdlog CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_package(CLI11 CONFIG REQUIRED)
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)

# Debian describes this library only to pkg-config, and others only to CMake.
find_package(httplib CONFIG QUIET GLOBAL)
if(NOT httplib_FOUND)
  pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::httplib)
endif()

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
  detent_core detent_options detent_services CLI11::CLI11 gRPC::grpc++_reflection httplib::httplib)

# A node allocates on many threads and frees on others, which glibc does slowly. jemalloc would hang
# under faketime. The sanitizers bring allocators of their own.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  pkg_check_modules(tcmalloc REQUIRED IMPORTED_TARGET libtcmalloc_minimal)
  target_link_libraries(detentd PRIVATE PkgConfig::tcmalloc)
  target_compile_definitions(detentd PRIVATE DETENT_TCMALLOC)
endif()

detent_add_subfolders()
