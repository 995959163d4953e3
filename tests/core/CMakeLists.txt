add_executable(detent_store_test job_data_test.cc)
target_link_libraries(detent_store_test PRIVATE detent_options detent_store GTest::gmock_main)
gtest_discover_tests(detent_store_test PROPERTIES LABELS unit)

detent_add_process_test(detent_core_test SOURCES core_test.cc pipeline_test.cc)
target_link_libraries(detent_core_test PRIVATE detent_core)
set_tests_properties(detent_core_test.1 PROPERTIES LABELS "cluster;core")
