tidemark_sources(sources)
add_library(tidemark_document STATIC ${sources})
set_target_properties(tidemark_document PROPERTIES AUTOMOC ON)
target_link_libraries(tidemark_document PUBLIC tidemark_io tidemark_layout Qt6::Gui)
