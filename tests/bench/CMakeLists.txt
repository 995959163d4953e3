find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_library(detent_scoreboard STATIC scoreboard.cc)
target_link_libraries(detent_scoreboard PUBLIC absl::time PRIVATE detent_options absl::strings)

add_executable(detent_bench_worker worker_main.cc)
target_link_libraries(detent_bench_worker PRIVATE
  detent_options detent_client detent_scoreboard detent_test_support)

add_executable(detent_bench crowd.cc endurance.cc main.cc rig.cc workloads.cc)
target_link_libraries(detent_bench PRIVATE
  detent_options detent_client detent_scoreboard detent_test_support absl::str_format CLI11::CLI11
  nlohmann_json::nlohmann_json)
target_compile_definitions(detent_bench PRIVATE
  BENCH_WORKER_PATH="$<TARGET_FILE:detent_bench_worker>"
  PEERS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/peers")
add_dependencies(detent_bench detent_bench_worker detent_cli)

# Keeps the benchmark working. Its figures are not judged.
add_test(NAME detent_bench COMMAND detent_bench --alone --nodes 2 --count 200)
set_tests_properties(detent_bench PROPERTIES LABELS cluster TIMEOUT 1200)
add_test(NAME detent_bench.all COMMAND detent_bench all --alone --count 100 --crowd 1000)
set_tests_properties(detent_bench.all PROPERTIES LABELS slow TIMEOUT 1200)
