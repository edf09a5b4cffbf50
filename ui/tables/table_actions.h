#pragma once

#include <functional>

#include "ui/tables/sheet.h"

class QWidget;

namespace tidemark {

class Document;

/// Gives a list Ctrl+C, export as CSV, and a context menu of all its actions. A list with a context menu of its own
/// adds `view.actions()` to that. `name` is in lower case: "modules".
void offerTable(QWidget& view, Document& document, const QString& name, std::function<Sheet()> sheet);

/// What was offered for this widget or for one within it.
Sheet tableIn(const QWidget& panel);

}  // namespace tidemark
