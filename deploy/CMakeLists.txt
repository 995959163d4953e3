# What `cmake --install` installs, and the Debian packages that CPack makes of it.
include(CMakePackageConfigHelpers)

# The component `library`: the C++ client, for find_package(detent).
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/detent)
set(config ${CMAKE_INSTALL_LIBDIR}/cmake/detent)
foreach(name client client_core messages services)
  set_target_properties(detent_${name} PROPERTIES EXPORT_NAME ${name})
  # The second folder serves the headers' short names, such as "client/worker.h".
  install(TARGETS detent_${name} EXPORT detent-targets ARCHIVE COMPONENT library
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${headers})
endforeach()
install(EXPORT detent-targets NAMESPACE detent:: DESTINATION ${config} COMPONENT library)

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/client/*.h)
install(FILES ${public_headers} DESTINATION ${headers}/client COMPONENT library)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/detent/v1 ${PROJECT_SOURCE_DIR}/proto/detent/v1
  DESTINATION ${headers} COMPONENT library FILES_MATCHING PATTERN *.h PATTERN *.proto)

write_basic_package_version_file(detent-config-version.cmake COMPATIBILITY SameMajorVersion)
install(
  FILES package/detent-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/detent-config-version.cmake
        ${PROJECT_SOURCE_DIR}/client/dependencies.cmake
  DESTINATION ${config} COMPONENT library)

# The component `programs`.
function(detent_install_completion shell folder name)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/completion.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:detent_cli>\" completion ${shell}
    OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT programs)
  install(FILES ${script} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} RENAME ${name}
    COMPONENT programs)
endfunction()

if(TARGET detent_cli)
  install(TARGETS detent_cli RUNTIME COMPONENT programs)
  if(NOT CMAKE_CROSSCOMPILING)
    detent_install_completion(bash bash-completion/completions detent)
    detent_install_completion(fish fish/vendor_completions.d detent.fish)
    detent_install_completion(zsh zsh/vendor-completions _detent)
  endif()
endif()
if(TARGET detentd)
  install(TARGETS detentd RUNTIME COMPONENT programs)
  install(FILES systemd/detentd.service DESTINATION lib/systemd/system COMPONENT programs)
  install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME detent.conf
    COMPONENT programs)
  install(DIRECTORY monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/detent COMPONENT programs)
  install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
    TYPE DOC COMPONENT programs)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT programs)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(package/debian.cmake)
endif()
