set(environment
  DETENT_TEST_BUILD=${PROJECT_BINARY_DIR} DETENT_TEST_VERSION=${PROJECT_VERSION}
  # The projects that the tests configure are built as this one is.
  CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}" "LDFLAGS=${CMAKE_EXE_LINKER_FLAGS}"
  CMAKE_GENERATOR=${CMAKE_GENERATOR})

# detent_add_deploy_test(NAME LABEL ARG...) runs NAME_test.py; see `run` for the ARGs.
function(detent_add_deploy_test name label)
  add_test(NAME deploy.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${name}_test ${ARGN})
  set_tests_properties(deploy.${name} PROPERTIES
    LABELS ${label} TIMEOUT 3600 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

detent_add_deploy_test(chart cluster --sandbox helm)
detent_add_deploy_test(compose cluster --sandbox docker-compose)
detent_add_deploy_test(kubernetes slow --sandbox etcd helm kube-apiserver kubectl)
if(DETENT_INSTALL)
  detent_add_deploy_test(install cluster)
  detent_add_deploy_test(clone slow git)
  detent_add_deploy_test(debian slow --root buildah dpkg-shlibdeps mmdebstrap)
endif()
