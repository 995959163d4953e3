find_package(Java 17 REQUIRED COMPONENTS Development)
include(UseJava)

set(jars "")
foreach(name quartz2 postgresql HikariCP slf4j-api slf4j-simple)
  find_jar(DETENT_JAR_${name} ${name})
  if(NOT DETENT_JAR_${name})
    message(FATAL_ERROR "The tests need ${name}.jar; .ci/packages.sh lists the packages")
  endif()
  list(APPEND jars ${DETENT_JAR_${name}})
endforeach()
set(CMAKE_JAVA_COMPILE_FLAGS -Xlint:all,-path,-classfile -Werror)
add_jar(detent_quartz_app SOURCES QuartzApp.java INCLUDE_JARS ${jars})
get_target_property(app_jar detent_quartz_app JAR_FILE)
string(JOIN ":" class_path ${app_jar} ${jars})

add_library(detent_quartz_fixture STATIC quartz_fixture.cc)
target_link_libraries(detent_quartz_fixture PUBLIC detent_test_support PRIVATE detent_options)
add_dependencies(detent_quartz_fixture detent_quartz_app)
set_source_files_properties(quartz_fixture.cc PROPERTIES
  COMPILE_DEFINITIONS "JAVA_PATH=\"${Java_JAVA_EXECUTABLE}\";JAVA_CLASS_PATH=\"${class_path}\"")
set_property(SOURCE dialect_test.cc examples_test.cc quartz_fixture.cc APPEND PROPERTY
  COMPILE_DEFINITIONS SOURCE_PATH="${PROJECT_SOURCE_DIR}")

add_library(detent_schedule_helpers STATIC ../schedule/helpers.cc)
target_link_libraries(detent_schedule_helpers
  PUBLIC detent_schedule detent_vectors PRIVATE detent_options)

add_executable(detent_dialect_test dialect_test.cc)
target_link_libraries(detent_dialect_test PRIVATE
  detent_options detent_schedule_helpers detent_store GTest::gmock_main)
gtest_discover_tests(detent_dialect_test PROPERTIES LABELS unit DISCOVERY_MODE PRE_TEST)

detent_add_process_test(detent_adoption_test SHARDS 3 ALSO_VIA_PGBOUNCER
  SOURCES examples_test.cc handover_test.cc java_test.cc)
target_link_libraries(detent_adoption_test PRIVATE
  detent_quartz_fixture detent_schedule_helpers detent_store)

detent_add_process_test(detent_java_nodes_test SLOW SOURCES java_nodes_test.cc)
target_link_libraries(detent_java_nodes_test PRIVATE detent_quartz_fixture)
