# Run by CPack on the staged files, for what only one kind of package needs.
cmake_policy(VERSION 3.25)
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

if(CPACK_GENERATOR STREQUAL DEB)
    set(doc ${prefix}/share/doc/${CPACK_PACKAGE_NAME})
    file(COPY ${CMAKE_CURRENT_LIST_DIR}/debian/copyright DESTINATION ${doc})
    file(RENAME ${doc}/CHANGELOG.md ${doc}/changelog)
    execute_process(COMMAND gzip -9n ${doc}/changelog ${prefix}/share/man/man1/tidemark.1 COMMAND_ERROR_IS_FATAL ANY)
    file(GLOB helpers RELATIVE ${prefix}/bin ${prefix}/bin/tidemark-*)
    foreach(helper IN LISTS helpers)
        file(CREATE_LINK tidemark.1.gz ${prefix}/share/man/man1/${helper}.1.gz SYMBOLIC)
    endforeach()
else()
    # With these the command runs on a server where nothing can be installed. The C and C++ runtimes stay the system's.
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${prefix}/bin/tidemark ${prefix}/bin/tidemark-read-dot
        RESOLVED_DEPENDENCIES_VAR libraries
        PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
    file(COPY ${libraries} DESTINATION ${prefix}/lib/tidemark FOLLOW_SYMLINK_CHAIN)
endif()
