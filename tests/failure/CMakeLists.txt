find_package(CLI11 CONFIG REQUIRED)

add_library(detent_failure_support STATIC faults.cc fixture.cc)
target_link_libraries(detent_failure_support
  PUBLIC detent_test_support PRIVATE detent_options detent_client)

detent_add_process_test(detent_failure_test SHARDS 8 ALSO_VIA_PGBOUNCER SOURCES
  connection_test.cc damage_test.cc database_test.cc lock_test.cc node_test.cc worker_test.cc)
target_link_libraries(detent_failure_test PRIVATE detent_failure_support httplib::httplib)

detent_add_process_test(detent_slow_failure_test SLOW SHARDS 3 SOURCES
  clock_test.cc failover_test.cc slow_test.cc)
target_link_libraries(detent_slow_failure_test PRIVATE detent_failure_support)

add_executable(recovery_bench recovery_bench.cc)
target_link_libraries(recovery_bench PRIVATE
  detent_options detent_failure_support absl::str_format CLI11::CLI11)
add_dependencies(recovery_bench detent_test_worker)
