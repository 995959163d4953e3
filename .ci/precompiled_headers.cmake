# Most of a file's compile time goes on the same library headers, so they are compiled once.

function(detent_precompile name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name}.cc CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE detent_options detent_messages)
  target_precompile_headers(${name} PRIVATE ${ARGN}
    <algorithm> <chrono> <functional> <future> <random> <span> <thread>
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
    <absl/container/node_hash_map.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
    <absl/time/time.h> <detent/v1/dispatch.pb.h> <detent/v1/scheduler.pb.h>)
endfunction()

function(detent_reuse_headers folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    if(NOT type MATCHES "EXECUTABLE|STATIC_LIBRARY")
      continue()
    endif()
    if(libraries MATCHES "GTest::gmock")
      target_precompile_headers(${target} REUSE_FROM detent_test_headers)
      target_compile_options(${target} PRIVATE -O0)
    else()
      target_precompile_headers(${target} REUSE_FROM detent_headers)
    endif()
    target_link_libraries(${target} PRIVATE detent_messages)
    # gRPC's -pthread defines this obsolete macro, which would keep GCC from using the headers.
    if(libraries MATCHES "detent_services")
      target_compile_options(${target} PRIVATE -U_REENTRANT)
    endif()
  endforeach()
  get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    detent_reuse_headers(${subfolder})
  endforeach()
endfunction()

detent_precompile(detent_headers)
foreach(folder client store server)
  detent_reuse_headers(${folder})
endforeach()
if(DETENT_BUILD_TESTS)
  # Matchers take far longer to optimise than to run.
  detent_precompile(detent_test_headers <gmock/gmock.h> <gtest/gtest.h>)
  target_link_libraries(detent_test_headers PRIVATE GTest::gmock)
  target_compile_options(detent_test_headers PRIVATE -O0)
  detent_reuse_headers(tests)
endif()
