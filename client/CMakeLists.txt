find_package(nlohmann_json CONFIG REQUIRED)

# The worker's bookkeeping is apart from gRPC so that ThreadSanitizer can check it.
add_library(detent_client_core STATIC
  fire_context.cc
  internal/held_fires.cc
  internal/lease.cc
  internal/registration.cc
  internal/servers.cc
  internal/signals.cc
  internal/thread_pool.cc
  internal/utf8.cc)
target_include_directories(detent_client_core PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_features(detent_client_core PUBLIC cxx_std_20)
target_link_libraries(detent_client_core
  PUBLIC detent_messages absl::flat_hash_map absl::flat_hash_set absl::random_random absl::status
         absl::statusor absl::strings absl::time Threads::Threads
  PRIVATE detent_options nlohmann_json::nlohmann_json)

add_library(detent_client STATIC client.cc internal/caller.cc worker.cc)
add_library(detent::client ALIAS detent_client)
target_link_libraries(detent_client PUBLIC detent_client_core PRIVATE detent_options detent_services)

add_executable(detent_example_worker examples/worker.cc)
target_link_libraries(detent_example_worker PRIVATE detent::client detent_options)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(cli)
endif()
