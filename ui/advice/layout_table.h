#pragma once

#include <QStringList>

#include "analysis/layouts/search.h"
#include "ui/tables/text_table.h"

// Layouts in words and rows, for the window's list, pictures and spreadsheets.
namespace tidemark {

/// For a tool tip.
QStringList linesOfTrial(const LayoutTrial& trial);

inline constexpr int layoutRowHeight = 53;

/// `isPresent` if the document shows this layout.
void paintTrial(QPainter& painter, const QRectF& box, const LayoutTrial& trial, bool isPresent);

Sheet layoutSheet(const LayoutResults& results);

/// Of their shortlist.
TextTable layoutTable(const LayoutResults& results, int present);

}  // namespace tidemark
