#include "ui/charts/marker_gestures.h"

#include <QMouseEvent>
#include <QPainter>
#include <algorithm>
#include <cmath>

#include "ui/charts/edit_menu.h"

namespace tidemark {
namespace {

QPointF nearestOnLine(const QLineF& line, QPointF point) {
    const QRectF box = QRectF(line.p1(), line.p2()).normalized();
    return {std::clamp(point.x(), box.left(), box.right()), std::clamp(point.y(), box.top(), box.bottom())};
}

double distanceToLine(const QLineF& line, QPointF point) {
    return line.isNull() ? INFINITY : QLineF(nearestOnLine(line, point), point).length();
}

}  // namespace

MarkerGestures::MarkerGestures(Document& document, QWidget& view, QWidget& surface, MarkerPlaces places)
    : document_(document), surface_(surface), places_(std::move(places)), lane_(document.jobs()) {
    dwell_.setSingleShot(true);
    connect(&dwell_, &QTimer::timeout, this, &MarkerGestures::preview);
    view.installEventFilter(this);
    surface.installEventFilter(this);
    connect(&document, &Document::resultChanged, this, &MarkerGestures::followResult);
    connect(&document, &Document::modelChanged, this, [this] {
        drag_.reset();
        current.reset();
        hover({});
    });
}

std::vector<int> MarkerGestures::handles() const {
    const auto& markers = document_.state().marked.markers;
    if (document_.model().step.backward.empty() || document_.model().stages.empty() || document_.state().schedule)
        return {};
    return markers.empty() ? std::vector{0} : markers;
}

bool MarkerGestures::isActive(int marker) const {
    return drag_ ? current == marker : offered_ && offered_->kind == PlanEdit::Kind::Remove && offered_->at == marker;
}

std::optional<int> MarkerGestures::markerAt(QPointF point) const {
    constexpr double reach = 3.5;
    std::optional<int> nearest;
    double least = INFINITY;
    for (const int marker : handles()) {
        const double away = distanceToLine(places_.lineOf(marker), point);
        if (away >= least || (away > reach && !places_.gripOf(marker).contains(point))) continue;
        least = away;
        nearest = marker;
    }
    return nearest;
}

std::pair<int, double> MarkerGestures::placeNear(QPointF point, int favoured) const {
    std::pair<int, double> nearest{0, INFINITY};
    for (int place = 0; place <= document_.model().stages.size(); ++place) {
        const double away = distanceToLine(places_.lineOf(place), point);
        if (away < nearest.second || (away == nearest.second && nearest.first != favoured)) nearest = {place, away};
    }
    return nearest;
}

std::optional<PlanEdit> MarkerGestures::editAt(QPointF point) const {
    const Model& model = document_.model();
    if (model.step.backward.empty() || model.stages.empty() || (places_.covers && !places_.covers(point))) return {};
    if (const auto marker = markerAt(point)) return PlanEdit{PlanEdit::Kind::Remove, *marker};
    if (const auto edit = places_.clickAt ? places_.clickAt(point) : std::nullopt) return edit;
    const auto [place, distance] = placeNear(point);
    if (!std::isfinite(distance) || !places_.addsAt(point, distance)) return {};
    return PlanEdit{PlanEdit::Kind::Add, place};
}

void MarkerGestures::offerAt(QMenu& menu, QPointF point) const {
    const auto edit = editAt(point);
    if (!edit || edit->at <= 0 || edit->kind == PlanEdit::Kind::Toggle) return;
    offerEdit(menu, document_, titleOf(*edit), *edit);
}

bool MarkerGestures::press(QPointF point) {
    const auto edit = editAt(point);
    current.reset();
    surface_.update();
    if (!edit || edit->kind == PlanEdit::Kind::Add) return false;
    if (edit->kind == PlanEdit::Kind::Toggle) {
        document_.edit(*edit);
        return true;
    }
    dwell_.stop();
    lane_.cancel();
    current = edit->at;
    drag_ = {document_.state(), PlanFigures(document_.result().evaluation), edit->at, document_.beginGesture(),
             nearestOnLine(places_.lineOf(edit->at), point) - point};
    return true;
}

void MarkerGestures::dragTo(int place) {
    if (std::exchange(current, place) == place) return;
    drag_->moved = true;
    document_.edit({PlanEdit::Kind::Move, drag_->from, place}, drag_->start, drag_->gesture);
}

bool MarkerGestures::doubleClick(QPointF point) {
    const auto edit = editAt(point);
    if (!edit) return false;
    if (edit->kind == PlanEdit::Kind::Toggle) return true;
    current = edit->kind == PlanEdit::Kind::Add ? std::optional(edit->at) : std::nullopt;
    document_.edit(*edit);
    return true;
}

bool MarkerGestures::key(int key) {
    if (drag_) {
        if (key != Qt::Key_Escape) return true;
        dragTo(drag_->from);
        drag_.reset();
        hover({});
        return true;
    }
    if (current && !std::ranges::binary_search(handles(), *current)) current.reset();
    if (!current || (key != Qt::Key_Delete && key != Qt::Key_Backspace)) return false;
    document_.edit({PlanEdit::Kind::Remove, *std::exchange(current, std::nullopt)});
    return true;
}

bool MarkerGestures::eventFilter(QObject* watched, QEvent* event) {
    const auto* mouse = watched == &surface_ ? dynamic_cast<QMouseEvent*>(event) : nullptr;
    const bool left = mouse && mouse->button() == Qt::LeftButton;
    switch (event->type()) {
        case QEvent::MouseButtonPress:
            return drag_ || (left && press(mouse->position()));
        case QEvent::MouseButtonDblClick:
            return drag_ || (left && doubleClick(mouse->position()));
        case QEvent::MouseMove:
            if (!mouse) return false;
            if (!drag_) {
                hover(mouse->buttons() == Qt::NoButton ? std::optional(mouse->position()) : std::nullopt);
                return false;
            }
            pointer_ = mouse->position();
            dragTo(placeNear(*pointer_ + drag_->grip, drag_->from).first);
            return true;
        case QEvent::MouseButtonRelease:
            if (!left || !drag_) return dragging();
            if (std::exchange(drag_, std::nullopt)->moved) hover({});
            surface_.update();
            return false;
        case QEvent::KeyPress:
            return key(static_cast<QKeyEvent*>(event)->key());
        case QEvent::ShortcutOverride:
            // Undo in the middle of a drag would pull the state from under it.
            if (drag_) event->accept();
            return dragging();
        case QEvent::ToolTip:
            return offered_.has_value();
        case QEvent::Hide:
            drag_.reset();
            [[fallthrough]];
        case QEvent::Leave:
        case QEvent::Wheel:
        case QEvent::ContextMenu:
            if (!drag_) hover({});
            return drag_ && event->type() == QEvent::ContextMenu;
        default:
            return false;
    }
}

void drawMarkerHandle(QPainter& painter, QPointF tip, const QColor& color, double size) {
    QPolygonF corners{QPointF(-4.5, -12), QPointF(4.5, -12), QPointF(4.5, -6), QPointF(0, 0), QPointF(-4.5, -6)};
    for (QPointF& corner : corners) corner = tip + corner * size;
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(color);
    painter.drawPolygon(corners);
    painter.restore();
}

}  // namespace tidemark
