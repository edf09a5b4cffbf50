#include "ui/theme/drawing_tools.h"

#include <QFontMetricsF>
#include <QPainter>

namespace tidemark {

double textWidth(const QString& text, const QFont& font) {
    return QFontMetricsF(font).horizontalAdvance(text);
}

double drawLabel(QPainter& painter, const QRectF& box, const QString& text, const QFont& font, const QColor& color,
                 Qt::Alignment alignment, Qt::TextElideMode elide) {
    if (text.isEmpty() || box.width() <= 0) return 0;
    const QFontMetricsF metrics(font);
    QString shown = text;
    double width = metrics.horizontalAdvance(shown);
    if (width > box.width() + 0.5) {
        shown = metrics.elidedText(text, elide, box.width());
        width = metrics.horizontalAdvance(shown);
    }
    double x = box.left();
    if (alignment & Qt::AlignRight) x = box.right() - width;
    if (alignment & Qt::AlignHCenter) x = box.center().x() - width / 2;
    painter.setFont(font);
    painter.setPen(color);
    painter.drawText(QPointF(x, qRound(box.center().y() + metrics.capHeight() / 2)), shown);
    return width;
}

void drawRounded(QPainter& painter, const QRectF& box, double radius, const QColor& fill, const QColor& outline,
                 double outlineWidth) {
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(outline.alpha() > 0 ? QPen(outline, outlineWidth) : QPen(Qt::NoPen));
    painter.setBrush(fill.alpha() > 0 ? QBrush(fill) : QBrush());
    painter.drawRoundedRect(box, radius, radius);
    painter.restore();
}

void drawStroke(QPainter& painter, const QPolygonF& points, const QColor& color, double width, Qt::PenStyle style) {
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(color, width, style, style == Qt::SolidLine ? Qt::RoundCap : Qt::FlatCap, Qt::RoundJoin));
    painter.drawPolyline(points);
    painter.restore();
}

void drawDot(QPainter& painter, QPointF centre, double radius, const QColor& fill, const QColor& outline,
             double outlineWidth) {
    drawRounded(painter, {centre - QPointF(radius, radius), QSizeF(2 * radius, 2 * radius)}, radius, fill, outline,
                outlineWidth);
}

void drawChevron(QPainter& painter, QPointF centre, bool down) {
    QPolygonF points{QPointF(-3.5, -1.75), QPointF(0, 1.75), QPointF(3.5, -1.75)};
    for (QPointF& point : points) point = centre + (down ? point : point.transposed());
    drawStroke(painter, points, theme().muted, 1.3);
}

QRectF drawTag(QPainter& painter, QPointF anchor, Qt::Alignment side, const QRectF& bounds, const QString& text,
               const QColor& color) {
    const QFont font = textFont(11, QFont::DemiBold);
    QRectF box(0, 0, textWidth(text, font) + 8, 16);
    box.moveCenter(anchor);
    if (side & Qt::AlignLeft) box.moveRight(anchor.x());
    if (side & Qt::AlignRight) box.moveLeft(anchor.x());
    if (side & Qt::AlignTop) box.moveBottom(anchor.y());
    if (side & Qt::AlignBottom) box.moveTop(anchor.y());
    box.moveTo(qMax(bounds.left(), qMin(box.left(), bounds.right() - box.width())),
               qMax(bounds.top(), qMin(box.top(), bounds.bottom() - box.height())));
    QColor patch = theme().surface;
    patch.setAlphaF(0.88F);
    drawRounded(painter, box, 3, patch);
    drawLabel(painter, box, text, font, color, Qt::AlignHCenter);
    return box;
}

}  // namespace tidemark
