tidemark_sources(sources)
add_library(tidemark_ui STATIC ${sources})
set_target_properties(tidemark_ui PROPERTIES AUTOMOC ON)
target_link_libraries(tidemark_ui PUBLIC tidemark_document Qt6::Widgets Qt6::Charts Qt6::Svg)
target_precompile_headers(tidemark_ui PRIVATE
    <QAction> <QApplication> <QBoxLayout> <QComboBox> <QLabel> <QMenu> <QMouseEvent> <QPainter> <QPainterPath>
    <QPushButton> <QTreeView> <QUndoStack> <filesystem> <set> <thread>)
