add_executable(detent_worker_core_test fire_context_test.cc registration_test.cc)
target_link_libraries(detent_worker_core_test
  PRIVATE detent_options detent_client_core GTest::gmock_main)
gtest_discover_tests(detent_worker_core_test PROPERTIES LABELS core TIMEOUT 120)

add_executable(detent_cli_values_test values_test.cc)
target_link_libraries(detent_cli_values_test
  PRIVATE detent_options detent_cli_text detent_client_core GTest::gmock_main)
gtest_discover_tests(detent_cli_values_test PROPERTIES LABELS unit TIMEOUT 120)

detent_add_process_test(detent_client_test SHARDS 2
  SOURCES cli_test.cc cli_worker_test.cc library_test.cc)
target_link_libraries(detent_client_test PRIVATE detent::client)
add_dependencies(detent_client_test detent_cli)
