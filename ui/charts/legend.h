#pragma once

#include <QColor>
#include <QLineF>
#include <QRectF>
#include <QString>
#include <vector>

class QPainter;

namespace tidemark {

struct LegendEntry {
    enum Mark : std::uint8_t { Patch, Line, Dashed, Dotted, Square, Diamond, Triangle, Cross };

    QString label;
    QColor color;
    Mark mark = Patch;
    QString value;
};

void drawMark(QPainter& painter, QPointF centre, LegendEntry::Mark mark, const QColor& color, bool filled = true);

/// A level or upright dashed line, at a fraction of the cost of a dashed pen.
void drawDashes(QPainter& painter, const QLineF& line, const QColor& color, double width);

inline constexpr int legendRowHeight = 18;

/// Draws entries from the left, wrapping onto further rows, or only measures them if there is no painter.
QSizeF drawLegend(QPainter* painter, QPointF corner, double width, const std::vector<LegendEntry>& entries);

}  // namespace tidemark
