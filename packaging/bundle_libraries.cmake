# Copies the libraries of the command in `programs` to where its RPATH looks under `prefix`. With these it runs on a
# server where nothing can be installed. The C and C++ runtimes stay the system's.
function(bundle_libraries programs prefix)
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs}/tidemark ${programs}/tidemark-read-dot
        RESOLVED_DEPENDENCIES_VAR libraries
        PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
    file(MAKE_DIRECTORY ${prefix}/lib/tidemark)
    foreach(library IN LISTS libraries)
        # Under the name that the loader asks for, since a wheel cannot hold links.
        cmake_path(GET library FILENAME name)
        file(COPY_FILE ${library} ${prefix}/lib/tidemark/${name})
    endforeach()
endfunction()
