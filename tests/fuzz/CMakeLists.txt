option(DETENT_FUZZ "Build the libFuzzer programs, which needs Clang" OFF)

# Makes detent_NAME_fuzz of NAME_fuzz.cc and the given sources, which alone are instrumented.
# Without DETENT_FUZZ it only compiles NAME_fuzz.cc, so that this cannot go stale.
function(detent_add_fuzzer name)
  set(target detent_${name}_fuzz)
  if(DETENT_FUZZ)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
    file(GLOB sources ${ARGN})
    add_executable(${target} ${name}_fuzz.cc ${sources})
    set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE ${flags})
    target_link_options(${target} PRIVATE ${flags})
  else()
    add_library(${target} OBJECT ${name}_fuzz.cc)
  endif()
  target_link_libraries(${target} PRIVATE detent_options detent_core)
endfunction()

detent_add_fuzzer(cron store/schedule/*.cc)
detent_add_fuzzer(request store/schedule/*.cc server/api/checker.cc server/api/validation.cc
  server/api/wire.cc)
detent_add_fuzzer(java_stream store/quartz/java_stream.cc store/quartz/java_writer.cc
  store/quartz/java_text.cc store/quartz/serialized_data.cc store/quartz/java_calendar_reader.cc
  store/quartz/cron_dialect.cc)
