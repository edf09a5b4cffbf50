#pragma once

#include "ui/export/picture.h"

class QMenu;

// These find the window's views by their object names, wherever they are docked.
namespace tidemark {

/// The actions that export pictures and the report. They are enabled once a model is open.
void addExportActions(QMenu& menu, QWidget& window, Document& document);

/// One view as the window shows it now. Throws InputError.
void exportView(QWidget& window, Document& document, View view, const std::filesystem::path& file);

}  // namespace tidemark
