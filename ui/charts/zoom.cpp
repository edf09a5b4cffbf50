#include "ui/charts/zoom.h"

#include <QKeyEvent>
#include <algorithm>
#include <cmath>

namespace tidemark {

namespace {

constexpr double narrowestSpan = 1e-5;

}  // namespace

void Zoom::scale(double factor, double pivot) {
    const double narrowed = std::clamp(span / factor, narrowestSpan, 1.0);
    from += std::clamp(pivot, 0.0, 1.0) * (span - narrowed);
    span = narrowed;
    pan(0);
}

void Zoom::pan(double views) {
    from = std::clamp(from + views * span, 0.0, 1 - span);
}

void Zoom::show(double start, double width) {
    from = start;
    span = std::clamp(width, narrowestSpan, 1.0);
    pan(0);
}

void Zoom::wheel(const QWheelEvent& event, double pivot) {
    constexpr double notch = 120;
    const QPointF turn = QPointF(event.angleDelta()) / notch;
    if (event.modifiers() & Qt::ShiftModifier) return pan(-0.1 * (turn.x() + turn.y()));
    pan(-0.1 * turn.x());
    scale(std::pow(1.3, turn.y()), pivot);
}

bool Zoom::key(const QKeyEvent& event, double pivot) {
    const int key = event.key();
    if (key == Qt::Key_W || key == Qt::Key_S)
        scale(key == Qt::Key_W ? 1.5 : 1 / 1.5, pivot);
    else if (key == Qt::Key_A || key == Qt::Key_D)
        pan(key == Qt::Key_A ? -0.2 : 0.2);
    else if (key == Qt::Key_F)
        *this = {};
    else
        return false;
    return true;
}

}  // namespace tidemark
