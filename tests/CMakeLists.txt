include(GoogleTest)

# detent_add_process_test(NAME SOURCES file... [SLOW] [SHARDS n] [ALSO_VIA_PGBOUNCER])
#
# Adds a GoogleTest program that uses tests/support, under the label `cluster`, or `slow` if SLOW.
# CTest runs it as `n` processes, each with one PostgreSQL for its share of the cases.
# ALSO_VIA_PGBOUNCER runs it once more, under `slow`, with PgBouncer before the database.
function(detent_add_process_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW;ALSO_VIA_PGBOUNCER" "SHARDS" "SOURCES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE detent_options detent_test_support GTest::gmock_main)
  add_dependencies(${name} detent_test_worker)
  if(NOT arg_SHARDS)
    set(arg_SHARDS 1)
  endif()
  set(label cluster)
  if(arg_SLOW)
    set(label slow)
  endif()
  foreach(shard RANGE 1 ${arg_SHARDS})
    math(EXPR index "${shard} - 1")
    set(environment GTEST_TOTAL_SHARDS=${arg_SHARDS} GTEST_SHARD_INDEX=${index})
    add_test(NAME ${name}.${shard} COMMAND ${name})
    set_tests_properties(${name}.${shard} PROPERTIES
      LABELS ${label} TIMEOUT 1200 ENVIRONMENT "${environment}")
    if(arg_ALSO_VIA_PGBOUNCER)
      add_test(NAME ${name}.pgbouncer.${shard} COMMAND ${name})
      set_tests_properties(${name}.pgbouncer.${shard} PROPERTIES
        LABELS slow TIMEOUT 1200 ENVIRONMENT "${environment};DETENT_TEST_VIA_PGBOUNCER=1")
    endif()
  endforeach()
endfunction()

detent_add_subfolders()
