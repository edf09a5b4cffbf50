#include <QAction>
#include <QMenu>
#include <QMouseEvent>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "src/document/notes.h"
#include "ui/graph/find_bar.h"
#include "ui/graph/graph_view.h"
#include "ui/theme/words.h"
#include "ui/widgets/titles.h"
#include "ui/widgets/view_actions.h"

namespace tidemark {

void GraphView::addCommands() {
    const auto add = [this](const QString& text, const QList<QKeySequence>& keys, std::function<void()> act) {
        return addViewAction(*this, text, keys, std::move(act));
    };
    find_ = add("Find in the graph…", {QKeySequence::Find}, [this] { findBar_->start(); });
    find_->setShortcutContext(Qt::WindowShortcut);
    offered_ << find_;
    add("Find next", {Qt::Key_F3}, [this] { findBar_->step(1); })->setShortcutContext(Qt::WidgetWithChildrenShortcut);
    add("Find previous", {Qt::SHIFT | Qt::Key_F3}, [this] {
        findBar_->step(-1);
    })->setShortcutContext(Qt::WidgetWithChildrenShortcut);

    for (int i = 0; i < colouringNames.size(); ++i) {
        colourings_ << add(QString("Colour the graph by ") + colouringNames[i], {Qt::Key_1 + i}, [this, i] {
            scene_.setColouring(static_cast<Colouring>(i));
            placeControls();
        });
    }
    const auto zoomBy = [this](double factor) {
        // Towards the selection, if it is in sight.
        const Box* box = selectedBox();
        const QRectF seen = box ? placeOf(*box) & pane() : QRectF();
        zoom(factor, (seen.isEmpty() ? pane() : seen).center(), Motion::Glide);
    };
    add("Zoom the graph in", {Qt::Key_W, Qt::Key_Plus, Qt::Key_Equal}, [=] { zoomBy(1.3); });
    add("Zoom the graph out", {Qt::Key_S, Qt::Key_Minus}, [=] { zoomBy(1 / 1.3); });
    add("Graph at actual size", {Qt::Key_0}, [=, this] { zoomBy(1 / camera_.scale); });
    offered_ << add("Fit the whole graph", {Qt::Key_F}, [this] {
        scene_.wrapFor(Camera::roomIn(canvas()));
        look(Camera::fitting({{}, scene_.size()}, canvas()), Motion::Glide);
    });
    offered_ << add("Fit the selection in the graph", {Qt::SHIFT | Qt::Key_F}, [this] {
        if (const Box* box = selectedBox())
            look(Camera::fitting(scene_.boundsOf(*box), paneAt(INFINITY)), Motion::Glide);
    });
    offered_ << add("Unfold all in the selection or the graph", {Qt::Key_E, Qt::Key_Asterisk}, [this] {
        if (const Box* box = selectedBox(); box && !scene_.nodeOf(*box).children.empty())
            refold(*box, [&] { scene_.setAllOpen(box->node, true); });
        else if (scene_.model())
            scene_.setAllOpen(scene_.model()->outline.root, true);
        selectionUnseen_ = !anchor_;
    });
    offered_ << add("Fold the graph to its overview", {Qt::Key_O}, [this] {
        resting_ = true;
        scene_.showOverview();
    });
    add("Note on the selection…", {Qt::Key_N}, [this] {
        const Part whole{{0, document_.model().step.graph->ops.count()}, Graph::root};
        askForNoteAt(*this, document_,
                     noteOn(document_.model(), document_.selection() ? document_.selection() : whole, {}));
    });
}

void GraphView::offer(QAction* action) {
    addAction(action);
    offered_.prepend(action);
}

const GraphScene::Box* GraphView::selectedBox() const {
    const Box* box = scene_.model() == &document_.model() ? scene_.boxOf(cursor_) : nullptr;
    return box && scene_.nodeOf(*box).part == document_.selection() ? box : scene_.boxOf(document_.selection());
}

void GraphView::select(const Box* box) {
    cursor_ = box && scene_.model() == &document_.model() ? box->node : NodeId{};
    document_.select(box ? scene_.nodeOf(*box).part : Part{});
    showSelected();
}

void GraphView::selectInOrder(int direction) {
    const auto& boxes = scene_.drawing().boxes;
    if (boxes.empty()) return;
    const Box* selected = selectedBox();
    const Box& next = boxes[selected ? std::clamp<int>(selected - boxes.data() + direction, 0, boxes.size() - 1) : 0];
    select(&next);
    if (next.open && placeOf(next).top() < pane().top())
        look(camera_.showing(scene_.rectOf(next), pane()), Motion::Glide);
}

/// Along the critical path where it can, and out of a frame where the edge leaves it.
void GraphView::selectAlongEdge(bool downstream) {
    const Box* box = selectedBox();
    if (!box) return selectInOrder(1);
    const auto& nodes = scene_.model()->outline.nodes;
    for (NodeId node = box->node; nodes[node].parent; node = nodes[node].parent) {
        const Outline::Edge* best = nullptr;
        for (const Outline::Edge& edge : nodes[nodes[node].parent].edges)
            if ((downstream ? edge.from : edge.to) == node && (!best || scene_.criticalEdges().contains(edge)))
                best = &edge;
        if (!best) return;
        if (const NodeId other = downstream ? best->to : best->from) return select(scene_.boxOf(other));
    }
}

/// As in a tree: inwards opens and then enters, outwards closes and then leaves.
void GraphView::openOrEnter(bool inwards) {
    const Box* box = selectedBox();
    if (!box) return selectInOrder(1);
    if (box->open != inwards) return toggle(*box);
    if (const Box* next = inwards ? box + 1 : scene_.boxOf(scene_.nodeOf(*box).parent)) select(next);
}

void GraphView::keyPressEvent(QKeyEvent* event) {
    const int key = event->key();
    const auto pan = [this](double x, double y) { look(camera_.moved({-x, -y}), Motion::Glide); };
    const int across = (key == Qt::Key_Right) - (key == Qt::Key_Left),
              down = (key == Qt::Key_Down) - (key == Qt::Key_Up);
    const auto& boxes = scene_.drawing().boxes;
    if ((across != 0 || down != 0) && (event->modifiers() & Qt::ControlModifier)) return pan(80 * across, 80 * down);
    if (down != 0) return event->modifiers() & Qt::ShiftModifier ? selectAlongEdge(down > 0) : selectInOrder(down);
    if (across != 0) return openOrEnter(across > 0);
    switch (key) {
        case Qt::Key_A:
        case Qt::Key_D:
            return pan(key == Qt::Key_A ? -80 : 80, 0);
        case Qt::Key_PageUp:
        case Qt::Key_PageDown:
            return pan(0, (key == Qt::Key_PageUp ? -0.85 : 0.85) * height());
        case Qt::Key_Home:
        case Qt::Key_End:
            return select(boxes.empty() ? nullptr : (key == Qt::Key_Home ? &boxes.front() : &boxes.back()));
        case Qt::Key_Return:
        case Qt::Key_Enter:
        case Qt::Key_Space:
            if (const Box* selected = selectedBox()) toggle(*selected);
            return;
        case Qt::Key_Escape:
            return select(nullptr);
        default:
            event->ignore();
    }
}

void GraphView::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::RightButton || !pane().contains(event->position())) return;
    pressed_ = event->position();
    panning_ = event->button() != Qt::LeftButton;
}

void GraphView::leaveEvent(QEvent* /*event*/) {
    hover_.reset();
    update();
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
    const auto boxUnderPointer = [this] { return hover_ ? boxAt(*hover_) : nullptr; };
    const Box* before = boxUnderPointer();
    hover_ = event->position();
    if (boxUnderPointer() != before) update();
    if (!pressed_ || (!panning_ && (event->position() - *pressed_).manhattanLength() < 4)) return;
    panning_ = true;
    setCursor(Qt::ClosedHandCursor);
    look(camera_.moved(event->position() - *std::exchange(pressed_, event->position())));
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
    if (!std::exchange(pressed_, std::nullopt)) return;
    if (panning_) return unsetCursor();
    if (const int note = noteUnder(scene_.pins(camera_.transform()), event->position()); note >= 0)
        return askToEditNote(*this, document_, note);
    const Box* box = boxAt(event->position());
    arrowClicked_ = box && QRectF(scene_.rectOf(*box).topLeft(), QSizeF(22, layout::nodeHeight))
                               .contains(camera_.toScene(event->position()));
    select(box);
    if (arrowClicked_) toggle(*box);
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
    // The first click chose the box, and may have moved the view.
    const Box* box = selectedBox();
    if (box && event->button() == Qt::LeftButton && !arrowClicked_ && pane().contains(event->position())) toggle(*box);
}

void GraphView::wheelEvent(QWheelEvent* event) {
    if (event->modifiers() & Qt::ControlModifier)
        return zoom(std::pow(1.0015, event->angleDelta().y()), event->position(), Motion::Jump);
    const QPointF by = event->pixelDelta().isNull() ? QPointF(event->angleDelta()) * 0.7 : QPointF(event->pixelDelta());
    look(camera_.moved(event->modifiers() & Qt::ShiftModifier ? by.transposed() : by));
}

void GraphView::contextMenuEvent(QContextMenuEvent* event) {
    const bool byMouse = event->reason() == QContextMenuEvent::Mouse;
    const std::vector<Pin> pins = scene_.pins(camera_.transform());
    const int pinned = byMouse ? noteUnder(pins, event->pos()) : -1;
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (byMouse && pinned < 0) gestures_.offerAt(*menu, event->pos());
    if (byMouse && pinned < 0) select(menu->isEmpty() ? boxAt(event->pos()) : nullptr);
    const Box* box = selectedBox();
    if (pinned >= 0) {
        Note blank = document_.state().notes[pinned];
        blank.text.clear();
        offerNotes(*menu, *this, document_, blank, {pinned});
    } else if (box && document_.selection()) {
        offerEdits(*menu);
        offerNotes(*menu, *this, document_, noteOn(document_.model(), document_.selection(), {}), scene_.notesOn(*box));
    }
    menu->addSeparator();
    menu->addActions(offered_);
    menu->addSeparator();
    menu->addActions(colourings_);
    menu->popup(byMouse || !box ? event->globalPos() : mapToGlobal((placeOf(*box) & pane()).center().toPoint()));
}

bool GraphView::event(QEvent* event) {
    // The window's own actions work while this view's tab is hidden.
    if (event->type() == QEvent::Polish && window() != this) window()->addAction(find_);
    if (const auto* pinch = dynamic_cast<QNativeGestureEvent*>(event);
        pinch && pinch->gestureType() == Qt::ZoomNativeGesture) {
        zoom(1 + pinch->value(), pinch->position(), Motion::Jump);
        return true;
    }
    if (event->type() != QEvent::ToolTip) return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const Box* box = boxAt(help->pos());
    const int note = noteUnder(scene_.pins(camera_.transform()), help->pos());
    QStringList lines;
    if (note >= 0)
        lines = describeNote(document_.state().notes[note]);
    else if (box && (!box->open || help->pos().y() < placeOf(*box).top() + layout::headingHeight * camera_.scale))
        lines = describeNode(*scene_.model(), box->node);
    QToolTip::showText(help->globalPos(), toolTipOf(lines), this);
    return true;
}

}  // namespace tidemark
