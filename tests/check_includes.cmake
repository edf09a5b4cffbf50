# Fails if a file includes a layer or a library that its own layer must not know: cmake -P tests/check_includes.cmake
cmake_minimum_required(VERSION 3.25)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)

# Each layer, and the layers that it may include besides itself.
set(layers analysis src/platform src/io src/layout src/cli src/document ui src/app)
set(below_analysis "")
set(below_src/platform analysis)
set(below_src/io analysis src/platform)
set(below_src/layout analysis src/platform)
set(below_src/cli analysis src/platform src/io)
set(below_src/document analysis src/platform src/io src/layout)
set(below_ui ${below_src/document} src/document)
set(below_src/app ${below_ui} ui)

# The folders of a layer, lowest first: each may include only itself and those before it. A layer without a list here
# has no order within.
set(folders_analysis support graph step pricing options ops forward memory buffers checkpoint compile parallel placement
    pipeline passes tasks timing simulation layouts advice snapshot)
set(folders_ui theme widgets tables charts graph track panels profile advice compare headline export report snapshot
    shell)

# Each library's headers, and the files that may include them.
set(libraries
    "Q[A-Za-z]" "src/document/|ui/|src/app/"
    "Q(Widget|Application|Chart|Svg|Dialog|MainWindow)" "ui/|src/app/"
    "nlohmann/" "src/|ui/"
    "zip\\.h|zlib\\.h|csv\\.h|protozero/|boost/|tsl/" "src/io/"
    "cgraph\\.h|gvc\\.h" "src/io/dot_reader/|src/layout/helper/"
    "CLI/" "src/cli/"
    "uv\\.h|mimalloc\\.h|unistd\\.h|fcntl\\.h|spawn\\.h|poll\\.h|sys/|linux/" "src/platform/")

function(check_library file header)
    while(libraries)
        list(POP_FRONT libraries headers users)
        if(header MATCHES "^(${headers})" AND NOT file MATCHES "^(${users})")
            message(SEND_ERROR "${file} includes <${header}>, which is only for ${users}")
        endif()
    endwhile()
endfunction()

# The place of a path's folder in its layer's order, or -1.
function(find_floor path layer result)
    set(floor -1)
    if(path MATCHES "^${layer}/([^/]+)/")
        list(FIND folders_${layer} ${CMAKE_MATCH_1} floor)
    endif()
    set(${result} ${floor} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE files RELATIVE ${root} ${root}/analysis/* ${root}/src/* ${root}/ui/*)
list(FILTER files INCLUDE REGEX "\\.(h|cpp)$")
list(JOIN layers "|" any_layer)
foreach(file IN LISTS files)
    if(NOT file MATCHES "^(${any_layer})/")
        message(FATAL_ERROR "${file} is in no layer: add its folder to ${CMAKE_CURRENT_LIST_FILE}")
    endif()
    set(layer ${CMAKE_MATCH_1})
    find_floor(${file} ${layer} own_floor)
    if(DEFINED folders_${layer} AND own_floor EQUAL -1)
        message(FATAL_ERROR "${file} is in no folder of folders_${layer} in ${CMAKE_CURRENT_LIST_FILE}")
    endif()
    set(allowed ${layer} ${below_${layer}})
    list(JOIN allowed "|" allowed)
    file(STRINGS ${root}/${file} lines REGEX "^ *# *include")
    foreach(line IN LISTS lines)
        string(REGEX MATCH "[<\"]([^>\"]+)" ignored "${line}")
        set(header ${CMAKE_MATCH_1})
        if(line MATCHES "<" AND NOT header MATCHES "^(${any_layer})/")
            check_library(${file} ${header})
        elseif(header MATCHES "\\.\\." OR NOT header MATCHES "^(${allowed})/|\\.(moc|inc)$")
            message(SEND_ERROR "${file} includes \"${header}\", but may only include ${allowed}")
        endif()
        find_floor(${header} ${layer} floor)
        if(floor GREATER own_floor)
            message(SEND_ERROR "${file} includes \"${header}\", whose folder comes later in folders_${layer}")
        endif()
    endforeach()
endforeach()
