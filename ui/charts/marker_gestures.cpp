#include "ui/charts/marker_gestures.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "ui/charts/edit_menu.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

QPointF nearestOnLine(const QLineF& line, QPointF point) {
    const QRectF box = QRectF(line.p1(), line.p2()).normalized();
    return {std::clamp(point.x(), box.left(), box.right()), std::clamp(point.y(), box.top(), box.bottom())};
}

double distanceToLine(const QLineF& line, QPointF point) {
    return line.isNull() ? INFINITY : QLineF(nearestOnLine(line, point), point).length();
}

QString checkpointName(const Model& model, int place) {
    if (place <= 0 || place >= model.stages.size()) return "No checkpoint here";
    return "Checkpoint before " + literal(model.stages[place].label);
}

QString holdingText(const CutBytes& cut) {
    if (cut.held == cut.crossing) return "Holds " + bytesText(cut.held) + '.';
    return "Holds " + bytesText(cut.held) + " of the " + bytesText(cut.crossing) + " that cross it.";
}

}  // namespace

MarkerGestures::MarkerGestures(Document& document, QWidget& view, QWidget& surface, MarkerPlaces places)
    : document_(document), surface_(surface), places_(std::move(places)), lane_(document.jobs()) {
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

void MarkerGestures::hover(std::optional<QPointF> point) {
    pointer_ = point;
    const auto before = std::exchange(offered_, point ? editAt(*point) : std::nullopt);
    if (!offered_ && card_) card_->hide();
    if (offered_ == before) return;
    if (offered_ && offered_->kind == PlanEdit::Kind::Remove)
        surface_.setCursor(places_.lineOf(offered_->at).dx() == 0 ? Qt::SplitHCursor : Qt::SplitVCursor);
    else if (offered_ && offered_->kind == PlanEdit::Kind::Toggle)
        surface_.setCursor(Qt::PointingHandCursor);
    else
        surface_.unsetCursor();
    surface_.update();
    preview();
}

void MarkerGestures::preview() {
    lane_.cancel();
    if (!offered_) return;
    QToolTip::hideText();
    if (offered_->kind == PlanEdit::Kind::Remove && offered_->at == 0)
        return showCard({"A spare checkpoint", "Drag it into the model to recompute what it passes."}, {});
    lane_.follow([this, edit = *offered_, state = document_.state()](const Job& job) {
        job.deliver([this, edit, model = state.model, effect = effectOf(edit, state)] {
            if (edit.kind == PlanEdit::Kind::Toggle) {
                const MarkerEditor editor = document_.state().editor();
                const MarkedPlan& marked = document_.state().marked;
                const bool keeps =
                    editor.treatmentOf(marked.plan, editor.stretchAt(marked, edit.at)) == Treatment::Recomputed;
                return showCard({keeps ? "Click to keep this stretch" : "Click to recompute this stretch"}, effect);
            }
            showCard({checkpointName(*model, edit.at),
                      edit.kind == PlanEdit::Kind::Add ? "Double-click to add it. " + holdingText(effect.cut)
                                                       : holdingText(effect.cut) + " Drag to move it.",
                      edit.kind == PlanEdit::Kind::Add ? "" : "Double-click to remove it:"},
                     effect);
        });
    });
}

void MarkerGestures::followResult() {
    if (!drag_) {
        // The edit under the pointer is another now, or has another effect.
        offered_.reset();
        return hover(pointer_);
    }
    const Result& result = document_.result();
    if (!drag_->moved || !current || result.model != drag_->start.model) return;
    const bool stands = std::ranges::binary_search(document_.state().marked.markers, *current);
    showCard({checkpointName(*result.model, *current), stands ? holdingText(result.cuts[*current]) : ""},
             EditEffect{drag_->figures, PlanFigures(result.evaluation), document_.remark()});
}

void MarkerGestures::showCard(const QStringList& heading, const std::optional<EditEffect>& effect) {
    if (!card_) card_ = new EffectCard;
    if (pointer_) card_->present(surface_, *pointer_, heading, effect);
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
