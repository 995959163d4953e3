find_package(nlohmann_json CONFIG REQUIRED)

# The worker's bookkeeping is apart from gRPC so that ThreadSanitizer can check it.
set(grpc_sources client.cc internal/caller.cc worker.cc)
file(GLOB core_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc internal/*.cc)
list(REMOVE_ITEM core_sources ${grpc_sources})

add_library(detent_client_core STATIC ${core_sources})
target_include_directories(detent_client_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(detent_client_core PUBLIC cxx_std_20)
target_link_libraries(detent_client_core
  PUBLIC detent_messages absl::flat_hash_map absl::flat_hash_set absl::random_random absl::status
         absl::statusor absl::strings absl::time Threads::Threads
  PRIVATE $<BUILD_INTERFACE:detent_options> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

add_library(detent_client STATIC ${grpc_sources})
add_library(detent::client ALIAS detent_client)
target_link_libraries(detent_client
  PUBLIC detent_client_core PRIVATE $<BUILD_INTERFACE:detent_options> detent_services)

# Gives the headers the same names as when they are installed, such as <detent/client/worker.h>.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/detent)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated/detent/client SYMBOLIC)

if(PROJECT_IS_TOP_LEVEL)
  add_executable(detent_example_worker examples/worker.cc)
  target_link_libraries(detent_example_worker PRIVATE detent::client detent_options)
  add_subdirectory(cli)
endif()
