#include "ui/charts/legend.h"

#include <QPainter>
#include <algorithm>

#include "ui/theme/drawing_tools.h"

namespace tidemark {

void drawMark(QPainter& painter, QPointF centre, LegendEntry::Mark mark, const QColor& color, bool filled) {
    const auto shape = [&](const QPolygonF& corners) {
        painter.save();
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(color, 1.2));
        painter.setBrush(filled ? color : theme().surface);
        painter.drawPolygon(corners.translated(centre));
        painter.restore();
    };
    switch (mark) {
        case LegendEntry::Patch:
            return drawRounded(painter, {centre - QPointF(4.5, 4.5), QSizeF(9, 9)}, 2, color);
        case LegendEntry::Line:
        case LegendEntry::Dotted:
            return drawStroke(painter, {centre - QPointF(5, 0), centre + QPointF(5, 0)}, color,
                              mark == LegendEntry::Line ? 2 : 1.3,
                              mark == LegendEntry::Line ? Qt::SolidLine : Qt::DotLine);
        case LegendEntry::Dashed:
            return drawDashes(painter, {centre - QPointF(5, 0), centre + QPointF(6, 0)}, color, 1.5);
        case LegendEntry::Square:
            return shape(QRectF(-2.5, -2.5, 5, 5));
        case LegendEntry::Diamond:
            return shape({QPointF(0, -3.5), QPointF(3.5, 0), QPointF(0, 3.5), QPointF(-3.5, 0)});
        case LegendEntry::Triangle:
            return shape({QPointF(0, -3.5), QPointF(3.3, 2.5), QPointF(-3.3, 2.5)});
        case LegendEntry::Cross:
            return shape({QPointF(0, -4), QPointF(1.2, -1.2), QPointF(4, 0), QPointF(1.2, 1.2), QPointF(0, 4),
                          QPointF(-1.2, 1.2), QPointF(-4, 0), QPointF(-1.2, -1.2)});
    }
}

void drawDashes(QPainter& painter, const QLineF& line, const QColor& color, double width) {
    constexpr double dash = 4, period = 7;
    const QRectF whole = QRectF(line.p1(), line.p2()).normalized();
    const bool level = whole.width() > whole.height();
    const double length = std::max(whole.width(), whole.height());
    for (int i = 0; i * period < length; ++i) {
        const double from = i * period, size = std::min(dash, length - from);
        painter.fillRect(level ? QRectF(whole.left() + from, whole.top() - width / 2, size, width)
                               : QRectF(whole.left() - width / 2, whole.top() + from, width, size),
                         color);
    }
}

QSizeF drawLegend(QPainter* painter, QPointF corner, double width, const std::vector<LegendEntry>& entries) {
    constexpr double markWidth = 15, gap = 10;
    const QFont plain = textFont(11), strong = textFont(11, QFont::DemiBold);
    QPointF next;
    QSizeF size(0, 0);
    for (const LegendEntry& entry : entries) {
        const double labelWidth = textWidth(entry.label, plain);
        // Values get a fixed width, so that the entries stand still while the figures change.
        const double valueWidth = entry.value.isEmpty() ? 0 : 54;
        const double whole = markWidth + labelWidth + valueWidth;
        if (next.x() > 0 && next.x() + whole > width) next = {0, next.y() + legendRowHeight};
        if (painter) {
            const QRectF box(corner + next, QSizeF(whole + gap, legendRowHeight));
            drawMark(*painter, {box.left() + 5, box.center().y()}, entry.mark, entry.color);
            drawLabel(*painter, box.adjusted(markWidth, 0, 0, 0), entry.label, plain, theme().muted);
            drawLabel(*painter, box.adjusted(markWidth + labelWidth + 5, 0, 0, 0), entry.value, strong, theme().text);
        }
        size = size.expandedTo({next.x() + whole, next.y() + legendRowHeight});
        next.rx() += whole + gap;
    }
    return size;
}

}  // namespace tidemark
