find_package(CLI11 CONFIG REQUIRED)

# It links nothing of the server, and nothing of the API but its messages.
add_library(detent_chaos_checker STATIC
  checker/check_attempts.cc checker/check_calls.cc checker/check_overlap.cc checker/check_times.cc
  checker/checker.cc checker/evidence.cc)
target_link_libraries(detent_chaos_checker
  PUBLIC detent_messages absl::status absl::strings absl::time PRIVATE detent_options)

add_executable(detent_chaos_worker worker_main.cc)
target_link_libraries(detent_chaos_worker PRIVATE
  detent_options detent_chaos_checker detent_client detent_test_support)

add_executable(detent_chaos caller.cc cluster.cc faults.cc jobs.cc load.cc main.cc report.cc)
target_link_libraries(detent_chaos PRIVATE
  detent_options detent_chaos_checker detent_client detent_test_support absl::random_distributions
  absl::str_format CLI11::CLI11)
set_source_files_properties(cluster.cc PROPERTIES
  COMPILE_DEFINITIONS CHAOS_WORKER_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/detent_chaos_worker")
add_dependencies(detent_chaos detent_chaos_worker)

add_executable(detent_chaos_checker_test checker_test.cc)
target_link_libraries(detent_chaos_checker_test PRIVATE
  detent_options detent_chaos_checker GTest::gmock_main)
add_test(NAME detent_chaos_checker_test COMMAND detent_chaos_checker_test)
set_tests_properties(detent_chaos_checker_test PROPERTIES LABELS unit)

# Leases run out when processes get no CPU, so no other test runs beside these two.
add_test(NAME detent_chaos
  COMMAND detent_chaos --seed 1 --minutes 0.75 --rate 200 --lease 7 --exclusive-lease 15)
set_tests_properties(detent_chaos PROPERTIES LABELS cluster TIMEOUT 1200 RUN_SERIAL TRUE)

set(mutants ${CMAKE_CURRENT_SOURCE_DIR}/mutants/run)
add_test(NAME detent_chaos_mutants COMMAND ${mutants} $<TARGET_FILE:detent_chaos>)
set_tests_properties(detent_chaos_mutants PROPERTIES LABELS slow TIMEOUT 3600 RUN_SERIAL TRUE)

add_test(NAME detent_chaos_mutants_apply COMMAND ${mutants} --check)
set_tests_properties(detent_chaos_mutants_apply PROPERTIES LABELS unit)
