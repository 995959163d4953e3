add_executable(detent_guard_test guard_test.cc)
target_link_libraries(detent_guard_test PRIVATE
  detent_options detent_core detent_test_support GTest::gmock_main)
gtest_discover_tests(detent_guard_test PROPERTIES LABELS unit)

detent_add_process_test(detent_access_test SHARDS 2
  SOURCES access_test.cc audit_test.cc load_test.cc startup_test.cc tls_test.cc)
target_link_libraries(detent_access_test PRIVATE detent_client detent_services)
target_compile_definitions(detent_access_test PRIVATE DOCS_PATH="${PROJECT_SOURCE_DIR}/docs")
