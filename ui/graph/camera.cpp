#include "ui/graph/camera.h"

#include <algorithm>

namespace tidemark {
namespace {

constexpr double paneMargin = 6, paneSideMargin = 20, largestFit = 1.35, closestZoom = 4;

}  // namespace

Camera Camera::fitting(const QRectF& subject, QSizeF pane, double smallest) {
    if (subject.isEmpty()) return {};
    const double across = std::max(1.0, pane.width() - 2 * paneSideMargin) / subject.width();
    double scale = std::min({largestFit, across, std::max(1.0, pane.height() - 2 * paneMargin) / subject.height()});
    if (scale < smallest) scale = std::clamp(across, smallest, 1.0);
    const QSizeF spare = (pane - subject.size() * scale) / 2;
    return {QPointF(spare.width(), std::max(paneMargin, spare.height())) - subject.topLeft() * scale, scale};
}

Camera Camera::zoomed(double factor, QPointF pivot, QSizeF drawing, QSizeF pane) const {
    const double smallest = std::min({0.5, scale, fitting({{}, drawing}, pane).scale});
    const double next = std::clamp(scale * factor, smallest, closestZoom);
    return {pivot - toScene(pivot) * next, next};
}

Camera Camera::showing(const QRectF& subject, QSizeF pane) const {
    const QRectF place = toPixels(subject);
    if (QRectF({}, pane).contains(place)) return *this;
    // The top clears the breadcrumbs.
    constexpr double clearTop = 34, clearSide = 14;
    const double down = std::max(clearTop - place.top(), std::min(0.0, pane.height() - clearSide - place.bottom()));
    const double toLeftEdge = clearSide - place.left(), toRightEdge = pane.width() - clearSide - place.right();
    return moved(
        {toLeftEdge > toRightEdge ? std::clamp(0.0, toRightEdge, toLeftEdge) : std::clamp(0.0, toLeftEdge, toRightEdge),
         down});
}

Camera Camera::centredIfNarrow(QSizeF drawing, QSizeF pane) const {
    const double spare = pane.width() - drawing.width() * scale;
    return spare >= 0 ? Camera{{spare / 2, origin.y()}, scale} : *this;
}

Camera Camera::bounded(QSizeF drawing, QSizeF pane) const {
    constexpr double sliver = 40;
    return {{qMax(sliver - drawing.width() * scale, qMin(origin.x(), pane.width() - sliver)),
             qMax(sliver - drawing.height() * scale, qMin(origin.y(), pane.height() - sliver))},
            scale};
}

Camera Camera::towards(const Camera& other, double share) const {
    return {origin + (other.origin - origin) * share, scale + (other.scale - scale) * share};
}

}  // namespace tidemark
