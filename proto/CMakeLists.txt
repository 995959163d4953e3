# Generates C++ for `protos` into the build tree and lists the sources in `sources`.
function(detent_generate sources)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GRPC" "ROOT" "PROTOS")
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  if(arg_GRPC)
    set(suffix grpc.pb)
    set(flags --grpc_out=${out} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  else()
    set(suffix pb)
    set(flags --cpp_out=${out})
  endif()
  foreach(proto IN LISTS arg_PROTOS)
    add_custom_command(
      OUTPUT ${out}/${proto}.${suffix}.cc ${out}/${proto}.${suffix}.h
      COMMAND protobuf::protoc -I ${arg_ROOT} -I ${PROJECT_SOURCE_DIR}/proto ${flags}
              ${arg_ROOT}/${proto}.proto
      DEPENDS ${arg_ROOT}/${proto}.proto)
    list(APPEND generated ${out}/${proto}.${suffix}.cc)
  endforeach()
  # Generated files give their static variables the same names.
  set_source_files_properties(${generated} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(${sources} ${generated} PARENT_SCOPE)
endfunction()

# The messages are apart from the services so that the store and the firing loop need no gRPC.
file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} detent/v1/*.proto)
list(TRANSFORM protos REPLACE "\\.proto$" "")
detent_generate(message_sources ROOT ${CMAKE_CURRENT_SOURCE_DIR} PROTOS ${protos})
add_library(detent_messages STATIC ${message_sources})
target_include_directories(detent_messages
  SYSTEM PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>)
target_link_libraries(detent_messages PUBLIC protobuf::libprotobuf)

detent_generate(service_sources GRPC ROOT ${CMAKE_CURRENT_SOURCE_DIR} PROTOS
  detent/v1/dispatch detent/v1/scheduler)
add_library(detent_services STATIC ${service_sources})
target_link_libraries(detent_services PUBLIC detent_messages gRPC::grpc++)
