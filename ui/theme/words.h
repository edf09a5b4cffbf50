#pragma once

#include <QString>
#include <QStringList>
#include <string_view>

#include "analysis/support/units.h"

namespace tidemark {

/// Text from a file, with control characters made visible: they would break a line, or an SVG.
QString literal(std::string_view text);

/// Lines for a tool tip, the first in bold. Qt guesses whether a tip is markup, so this makes it markup and escapes it.
QString toolTipOf(const QStringList& lines);

inline QString bytesText(Bytes bytes) {
    return literal(formatBytes(bytes));
}

inline QString secondsText(double seconds) {
    return literal(formatSeconds(seconds));
}

QString percentText(double share);  ///< "4.1%", "37%"
QString extraText(double share);    ///< "+4.1%", but "0%" and "<0.1%"
QString sentenceCase(QString text);
QString countText(qint64 count, const QString& noun);  ///< "1 tensor", "1,024 tensors"

}  // namespace tidemark
