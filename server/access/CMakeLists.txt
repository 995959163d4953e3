find_package(OpenSSL 3 REQUIRED GLOBAL)
find_package(yaml-cpp CONFIG REQUIRED GLOBAL)

target_sources(detent_core PRIVATE access_list.cc certificates.cc guard.cc)
# The target gained its prefix in yaml-cpp 0.8.
target_link_libraries(detent_core
  PUBLIC OpenSSL::SSL PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
