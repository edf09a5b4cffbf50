#include "ui/graph/camera.h"

#include <algorithm>

namespace tidemark {
namespace {

constexpr double paneMargin = 6, paneSideMargin = 20, largestFit = 1.35, closestZoom = 4;

}  // namespace

QSizeF Camera::roomIn(const QRectF& pane) {
    return (pane.size() - 2 * QSizeF(paneSideMargin, paneMargin)).expandedTo({1, 1});
}

Camera Camera::fitting(const QRectF& subject, const QRectF& pane, double smallest) {
    if (subject.isEmpty()) return {};
    const double across = roomIn(pane).width() / subject.width();
    double scale = std::min({largestFit, across, roomIn(pane).height() / subject.height()});
    if (scale < smallest) scale = std::clamp(across, smallest, 1.0);
    const QSizeF spare = (pane.size() - subject.size() * scale) / 2;
    return {pane.topLeft() + QPointF(spare.width(), std::max(paneMargin, spare.height())) - subject.topLeft() * scale,
            scale};
}

Camera Camera::zoomed(double factor, QPointF pivot, QSizeF drawing, const QRectF& pane) const {
    const double smallest = std::min({0.5, scale, fitting({{}, drawing}, pane).scale});
    const double next = std::clamp(scale * factor, smallest, closestZoom);
    return {pivot - toScene(pivot) * next, next};
}

Camera Camera::showing(const QRectF& subject, const QRectF& pane) const {
    const QRectF place = toPixels(subject);
    if (pane.contains(place)) return *this;
    const QRectF clear = pane.adjusted(14, 14, -14, -14);
    const double down = std::max(clear.top() - place.top(), std::min(0.0, clear.bottom() - place.bottom()));
    const double toLeftEdge = clear.left() - place.left(), toRightEdge = clear.right() - place.right();
    return moved(
        {toLeftEdge > toRightEdge ? std::clamp(0.0, toRightEdge, toLeftEdge) : std::clamp(0.0, toLeftEdge, toRightEdge),
         down});
}

Camera Camera::centredIfNarrow(QSizeF drawing, const QRectF& pane) const {
    const double spare = pane.width() - drawing.width() * scale;
    return spare >= 0 ? Camera{{pane.left() + spare / 2, origin.y()}, scale} : *this;
}

Camera Camera::bounded(QSizeF drawing, const QRectF& pane) const {
    constexpr double sliver = 40;
    return {{qMax(pane.left() + sliver - drawing.width() * scale, qMin(origin.x(), pane.right() - sliver)),
             qMax(pane.top() + sliver - drawing.height() * scale, qMin(origin.y(), pane.bottom() - sliver))},
            scale};
}

Camera Camera::towards(const Camera& other, double share) const {
    return {origin + (other.origin - origin) * share, scale + (other.scale - scale) * share};
}

}  // namespace tidemark
