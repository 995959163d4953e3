add_executable(detent_worker_core_test fire_context_test.cc registration_test.cc)
target_link_libraries(detent_worker_core_test
  PRIVATE detent_options detent_client_core GTest::gmock_main)
gtest_discover_tests(detent_worker_core_test PROPERTIES LABELS core TIMEOUT 120)

add_executable(detent_cli_values_test values_test.cc)
target_link_libraries(detent_cli_values_test
  PRIVATE detent_options detent_cli_text detent_client_core GTest::gmock_main)
gtest_discover_tests(detent_cli_values_test PROPERTIES LABELS unit TIMEOUT 120)

detent_add_process_test(detent_client_test SOURCES library_test.cc)
target_link_libraries(detent_client_test PRIVATE detent::client)

detent_add_process_test(detent_cli_test SHARDS 2
  SOURCES cli_docs_test.cc cli_import_test.cc cli_manifest_test.cc cli_operator_test.cc cli_test.cc
          cli_worker_test.cc)
set_source_files_properties(cli_docs_test.cc PROPERTIES
  COMPILE_DEFINITIONS SOURCE_PATH="${PROJECT_SOURCE_DIR}" SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(detent_cli_test detent_cli)
