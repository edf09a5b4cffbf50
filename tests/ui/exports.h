#pragma once

#include <QStringList>

#include "tests/ui/desk.h"

// What the window and the command write, read back by parsers that are not ours.
namespace tidemark::test {

inline const QString awkwardModel = TIDEMARK_SOURCE_DIR "/tests/fixtures/cpu/awkward_names.pt2";
inline const QString awkwardName = R"(<b>bold & "quoted")";

/// The text elements of an SVG, one a line; nothing if it is malformed or holds a bitmap.
QString textOfSvg(const QString& file);

/// A PDF's pages as text, by Poppler.
QStringList pagesOfPdf(const QString& file);

/// By libcsv, strictly; nothing if it is malformed.
QList<QStringList> rowsOfCsv(const QByteArray& text, char delimiter = ',');

/// The exit status and standard error of the command, run without a display.
std::pair<int, QString> runWithoutDisplay(const QStringList& arguments);

/// Brings forward the tab that holds the widget with this name.
void showTabOf(Desk& desk, const QString& name);

/// Presses Ctrl+D and types the name.
void keepPlanAs(Desk& desk, const QString& name);

}  // namespace tidemark::test
