# What `cmake --install` and `cpack` deliver. Every path is relative to the prefix, so that the tree can be moved.
include(CMakePackageConfigHelpers)

set(programs tidemark tidemark-read-dot)
set(package tidemark-cli)
if(TIDEMARK_WINDOW)
    list(APPEND programs tidemark-window tidemark-layout)
    set(package tidemark)
endif()

# An archive and the wheel bring the command's libraries in this folder. As an RPATH, it serves their needs too.
set_target_properties(${programs} PROPERTIES INSTALL_RPATH $ORIGIN/../lib/tidemark INSTALL_RPATH_USE_LINK_PATH ON)
if(LINUX)
    foreach(program IN LISTS programs)
        target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
    endforeach()
endif()

if(SKBUILD)
    include(wheel.cmake)
    return()
endif()

install(TARGETS ${programs} DESTINATION bin)
install(DIRECTORY ../resources/samples ../resources/schemas DESTINATION share/tidemark)
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/${package})
install(DIRECTORY ../docs example DESTINATION share/doc/${package})

# The command describes itself, so these cannot fall behind its options.
function(install_generated kind folder name)
    add_custom_command(OUTPUT ${name} COMMAND tidemark --generate ${kind} > ${name} DEPENDS tidemark)
    add_custom_target(tidemark_${kind} ALL DEPENDS ${name})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION share/${folder} ${ARGN})
endfunction()
install_generated(man man/man1 tidemark.1)
install_generated(bash bash-completion/completions tidemark.bash RENAME tidemark)
install_generated(zsh zsh/vendor-completions _tidemark)
install_generated(fish fish/vendor_completions.d tidemark.fish)

if(TIDEMARK_WINDOW)
    install(FILES desktop/tidemark.desktop DESTINATION share/applications)
    install(FILES desktop/tidemark.xml DESTINATION share/mime/packages)
    install(FILES desktop/local.tidemark.Tidemark.metainfo.xml DESTINATION share/metainfo)
    install(FILES ../resources/icons/tidemark.svg DESTINATION share/icons/hicolor/scalable/apps)
endif()

install(TARGETS tidemark_analysis EXPORT TidemarkTargets DESTINATION lib INCLUDES DESTINATION include/tidemark)
install(DIRECTORY ../analysis DESTINATION include/tidemark FILES_MATCHING PATTERN *.h)
install(EXPORT TidemarkTargets NAMESPACE Tidemark:: DESTINATION lib/cmake/Tidemark)
write_basic_package_version_file(TidemarkConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES TidemarkConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/TidemarkConfigVersion.cmake
    DESTINATION lib/cmake/Tidemark)

set(CPACK_PACKAGE_NAME ${package})
set(CPACK_PACKAGE_CONTACT "The Tidemark project" CACHE STRING "The package's maintainer, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "memory and time profiler for neural-network graphs")
set(CPACK_PACKAGE_FILE_NAME ${package}-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/finish_package.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Tidemark predicts the memory and time of a training step from a model's graph
(torch.export, ONNX, JSON or DOT), and finds the cheapest tensors to recompute
so that the step fits.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libfmt-dev)
if(TIDEMARK_WINDOW)
    # Loaded at run time, where dpkg-shlibdeps cannot see them. Graphviz's dot plugin is in libgvc6.
    set(CPACK_DEBIAN_PACKAGE_DEPENDS
        "qt6-qpa-plugins, fonts-inter, fonts-dejavu-core")
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS qt6-wayland)
    set(CPACK_DEBIAN_PACKAGE_CONFLICTS tidemark-cli)
else()
    string(APPEND CPACK_DEBIAN_PACKAGE_DESCRIPTION " This package has the command without the window.")
    set(CPACK_DEBIAN_PACKAGE_CONFLICTS tidemark)
endif()
set(CPACK_DEBIAN_PACKAGE_REPLACES ${CPACK_DEBIAN_PACKAGE_CONFLICTS})

include(CPack)
