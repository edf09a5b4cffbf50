#include "ui/theme/drawing_tools.h"

#include <QCache>
#include <QFontMetricsF>
#include <QPaintEngine>
#include <QPainter>
#include <QStaticText>
#include <cmath>

namespace tidemark {

namespace {

struct ShapedText {
    double width = 0, ascent = 0, capHeight = 0;
    QStaticText glyphs;
};

/// Shaping costs more than drawing, and a drag repaints the same few hundred labels every frame.
ShapedText shaped(const QString& text, const QFont& font) {
    // Never destroyed, since its fonts must not outlive the application.
    static auto& cache = *new QCache<std::pair<QString, int>, ShapedText>(4096);
    const std::pair key(text, font.pixelSize() * 1000 + font.weight());
    if (const ShapedText* known = cache.object(key)) return *known;
    const QFontMetricsF metrics(font);
    ShapedText made{metrics.horizontalAdvance(text), metrics.ascent(), metrics.capHeight()};
    made.glyphs.setTextFormat(Qt::PlainText);
    made.glyphs.setText(text);
    cache.insert(key, new ShapedText(made));
    return made;
}

/// A PDF knows no character for the alternate glyphs that shaping picks, so "×" or "+" would be lost to search and
/// copy.
QFont unshaped(QFont font, const ShapedText& shown) {
    const QString text = shown.glyphs.text();
    font.setStyleStrategy(QFont::StyleStrategy(font.styleStrategy() | QFont::PreferNoShaping));
    font.setLetterSpacing(QFont::AbsoluteSpacing, (shown.width - QFontMetricsF(font).horizontalAdvance(text)) /
                                                      std::max<qsizetype>(1, text.size()));
    return font;
}

}  // namespace

double textWidth(const QString& text, const QFont& font) {
    return shaped(text, font).width;
}

double drawLabel(QPainter& painter, const QRectF& box, const QString& text, const QFont& font, const QColor& color,
                 Qt::Alignment alignment, Qt::TextElideMode elide) {
    if (text.isEmpty() || box.width() <= 0) return 0;
    ShapedText shown = shaped(text, font);
    if (shown.width > box.width() + 0.5) shown = shaped(QFontMetricsF(font).elidedText(text, elide, box.width()), font);
    double x = box.left();
    if (alignment & Qt::AlignRight) x = box.right() - shown.width;
    if (alignment & Qt::AlignHCenter) x = box.center().x() - shown.width / 2;
    const double baseline = std::round(box.center().y() + shown.capHeight / 2);
    painter.setFont(painter.paintEngine()->type() == QPaintEngine::Pdf ? unshaped(font, shown) : font);
    painter.setPen(color);
    // Cached glyphs hold for one scale, and only the raster engine draws them as they are.
    if (painter.paintEngine()->type() == QPaintEngine::Raster && !painter.worldTransform().isScaling())
        painter.drawStaticText(QPointF(x, baseline - shown.ascent), shown.glyphs);
    else
        painter.drawText(QPointF(x, baseline), shown.glyphs.text());
    return shown.width;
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
    // Smoothing takes time by the square of a shape's width, so a long curve is drawn in pieces.
    const bool inPieces = style == Qt::SolidLine && painter.paintEngine()->type() == QPaintEngine::Raster;
    const qsizetype piece = inPieces ? 16 : points.size();
    for (qsizetype first = 0; first + 1 < points.size(); first += piece)
        painter.drawPolyline(points.data() + first, static_cast<int>(std::min(piece + 1, points.size() - first)));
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
    patch.setAlphaF(0.94F);
    drawRounded(painter, box, 3, patch);
    drawLabel(painter, box, text, font, color, Qt::AlignHCenter);
    return box;
}

}  // namespace tidemark
