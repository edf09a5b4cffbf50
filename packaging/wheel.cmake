# What the wheel holds beside the Python package. pip puts scripts into the environment's bin/ and data under its
# prefix, so the command finds its helper and its libraries as it does in an archive.
install(TARGETS ${programs} DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(DIRECTORY ../resources/samples ../resources/schemas DESTINATION ${SKBUILD_DATA_DIR}/share/tidemark)
install(CODE "
    include(\"${CMAKE_CURRENT_LIST_DIR}/bundle_libraries.cmake\")
    bundle_libraries(\"$<TARGET_FILE_DIR:tidemark>\" \"${SKBUILD_DATA_DIR}\")")
