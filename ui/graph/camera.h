#pragma once

#include <QRectF>
#include <QTransform>

namespace tidemark {

/// How a drawing lies in a pane.
struct Camera {
    QPointF origin;  ///< Where the drawing's top left corner is.
    double scale = 1;

    QTransform transform() const { return {scale, 0, 0, scale, origin.x(), origin.y()}; }
    QPointF toScene(QPointF pixel) const { return (pixel - origin) / scale; }
    QRectF toScene(const QRectF& pixels) const { return {toScene(pixels.topLeft()), pixels.size() / scale}; }
    QRectF toPixels(const QRectF& scene) const { return {origin + scene.topLeft() * scale, scene.size() * scale}; }

    /// What a fitted drawing may fill.
    static QSizeF roomIn(const QRectF& pane);
    /// Shows all of `subject` if a scale of at least `smallest` allows, and otherwise its top at full size.
    static Camera fitting(const QRectF& subject, const QRectF& pane, double smallest = 0);
    Camera moved(QPointF by) const { return {origin + by, scale}; }
    /// No further out than shows the whole drawing.
    Camera zoomed(double factor, QPointF pivot, QSizeF drawing, const QRectF& pane) const;
    /// Moved as little as shows `subject`, or as much of it as fits, from its top.
    Camera showing(const QRectF& subject, const QRectF& pane) const;
    /// With the drawing's whole width in view, if it fits.
    Camera centredIfNarrow(QSizeF drawing, const QRectF& pane) const;
    /// With some of the drawing in view.
    Camera bounded(QSizeF drawing, const QRectF& pane) const;
    /// `share` of the way to another.
    Camera towards(const Camera& other, double share) const;
};

}  // namespace tidemark
