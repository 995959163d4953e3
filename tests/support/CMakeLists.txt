find_package(PostgreSQL REQUIRED)

file(GLOB debian_postgres_folders /usr/lib/postgresql/*/bin)
list(SORT debian_postgres_folders COMPARE NATURAL ORDER DESCENDING)
find_program(DETENT_INITDB initdb HINTS ${debian_postgres_folders} REQUIRED)
cmake_path(GET DETENT_INITDB PARENT_PATH postgres_folder)
find_program(DETENT_PGBOUNCER pgbouncer PATHS /usr/sbin)

add_library(detent_test_support STATIC
  api.cc attempt_log.cc eventually.cc fixture.cc node.cc port.cc postgres.cc process.cc programs.cc
  proxy.cc raw_worker.cc requests.cc sql.cc worker_process.cc)
target_link_libraries(detent_test_support
  PUBLIC detent_messages absl::statusor absl::strings absl::time GTest::gmock
  PRIVATE detent_options detent_services PostgreSQL::PostgreSQL)
set(paths
  PGBOUNCER_PATH="${DETENT_PGBOUNCER}"
  POSTGRES_BIN_PATH="${postgres_folder}"
  DETENTD_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/detentd"
  CLI_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/detent"
  WORKER_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/detent_test_worker")
set_source_files_properties(programs.cc PROPERTIES COMPILE_DEFINITIONS "${paths}")

add_executable(detent_test_worker worker_main.cc)
target_link_libraries(detent_test_worker PRIVATE
  detent_options detent_client detent_test_support absl::flags absl::flags_parse)

detent_add_process_test(detent_support_test SOURCES support_test.cc)
