#pragma once

#include <QPolygonF>
#include <QRectF>
#include <QString>

#include "ui/theme/theme.h"

class QPainter;

namespace tidemark {

/// For the GUI thread only, and for fonts from `textFont`.
double textWidth(const QString& text, const QFont& font);

/// One line of literal text, centred vertically and shortened to fit. Returns its width.
double drawLabel(QPainter& painter, const QRectF& box, const QString& text, const QFont& font, const QColor& color,
                 Qt::Alignment alignment = Qt::AlignLeft, Qt::TextElideMode elide = Qt::ElideRight);

void drawRounded(QPainter& painter, const QRectF& box, double radius, const QColor& fill,
                 const QColor& outline = Qt::transparent, double outlineWidth = 1);
void drawStroke(QPainter& painter, const QPolygonF& points, const QColor& color, double width = 1,
                Qt::PenStyle style = Qt::SolidLine);
void drawDot(QPainter& painter, QPointF centre, double radius, const QColor& fill, const QColor& outline,
             double outlineWidth = 1.5);
void drawChevron(QPainter& painter, QPointF centre, bool down);

/// A label on a patch of the surface, so that it reads over a chart. It is moved to lie within `bounds`.
QRectF drawTag(QPainter& painter, QPointF anchor, Qt::Alignment side, const QRectF& bounds, const QString& text,
               const QColor& color);

}  // namespace tidemark
