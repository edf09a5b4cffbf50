#include <QAction>
#include <QKeyEvent>
#include <QMenu>
#include <QPushButton>
#include <algorithm>

#include "src/document/notes.h"
#include "ui/charts/timeline_chart.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/titles.h"
#include "ui/widgets/view_actions.h"

namespace tidemark {

void TimelineChart::addCommands() {
    const auto add = [this](const QString& text, const QList<QKeySequence>& keys, const std::function<void()>& act) {
        return addViewAction(*this, text, keys, [this, act] {
            refreshIfStale();
            if (!totals_.empty()) act();
            invalidate();
        });
    };
    for (int i = 0; i < stackingNames.size(); ++i)
        stackings_ << add(QString("Stack the timeline by ") + stackingNames[i], {Qt::Key_1 + i},
                          [this, i] { setStacking(static_cast<Stacking>(i)); });
    // Towards the pointer, or else the chosen instant or the peak if that is in view.
    const auto zoomBy = [this](double factor) {
        const double share = shareAt(pointer() ? pointer()->x() : pixelOf(instantRun_).x());
        zoom_.scale(factor, pointer() || (share >= 0 && share <= 1) ? share : 0.5);
    };
    add("Zoom the timeline in", {Qt::Key_W, Qt::Key_Plus, Qt::Key_Equal}, [=] { zoomBy(1.5); });
    add("Zoom the timeline out", {Qt::Key_S, Qt::Key_Minus}, [=] { zoomBy(1 / 1.5); });
    showAll_ = add("Show the whole step", {Qt::Key_F}, [this] { zoom_ = {}; });
    add("Go to the peak", {Qt::Key_P}, [this] { goTo(shown_->evaluation.peakRun); });
    add("Note on the instant…", {Qt::Key_N}, [this] { askForNoteAt(*this, document_, blankNoteAt(instantRun_)); });

    stackingButton_ = choiceButton(*this, "stacking", stackings_);
    stackingButton_->setAccessibleName("Stack the timeline by");
    stackingButton_->setFont(textFont(12, QFont::DemiBold));
    stackingButton_->move(2, 2);
    showAllButton_ = buttonOf("Show all", "showAll");
    showAllButton_->setParent(this);
    showAllButton_->setFont(textFont(11));
    showAllButton_->setFixedSize(58, 20);
    showAllButton_->hide();
    connect(showAllButton_, &QPushButton::clicked, showAll_, &QAction::trigger);
}

Note TimelineChart::blankNoteAt(int run) const {
    return noteAt(*shown_->model, shown_->evaluation.schedule.runs[run], {});
}

void TimelineChart::zoomTo(double left, double right) {
    zoom_.show(zoom_.from + shareAt(left) * zoom_.span, (right - left) / area().width() * zoom_.span);
    invalidate();
}

void TimelineChart::goTo(int run) {
    const Evaluation& evaluation = shown_->evaluation;
    run = std::clamp<int>(run, 0, totals_.size() - 1);
    if (const double share = shareAt(pixelOf(run).x()); share < 0 || share > 1) zoom_.pan(share - 0.5);
    document_.selectInstant(run == evaluation.peakRun ? std::nullopt : std::optional(evaluation.schedule.runs[run]));
}

QStringList TimelineChart::explain(QPointF pixel) const {
    if (const int note = noteUnder(pins(), pixel); note >= 0) return describeNote(notes_[note]);
    const auto* cell = moduleStrip().contains(pixel) ? modules_.cellAt(pixel.x() - area().left()) : nullptr;
    return cell ? describeNode(*shown_->model, cell->node) : QStringList();
}

void TimelineChart::click(QPointF pixel) {
    if (totals_.empty() || (dragging_ && dragging_->moved)) return;
    if (const int note = noteUnder(pins(), pixel); note >= 0) return askToEditNote(*this, document_, note);
    if (moduleStrip().contains(pixel)) {
        const auto* cell = modules_.cellAt(pixel.x() - area().left());
        return document_.select(cell ? shown_->model->outline.nodes[cell->node].part : Part{});
    }
    if (!area().contains(pixel)) return;
    const Evaluation& evaluation = shown_->evaluation;
    const bool atPeak = std::abs(pixel.x() - pixelOf(evaluation.peakRun).x()) < 4;
    document_.selectInstant(atPeak ? std::nullopt : std::optional(evaluation.schedule.runs[runNear(pixel.x())]));
}

void TimelineChart::mousePressEvent(QMouseEvent* event) {
    BudgetPlot::mousePressEvent(event);
    const QPointF at = event->position();
    if (event->button() == Qt::RightButton || (event->button() == Qt::LeftButton && onBudget(at))) return;
    // With the whole step in view there is nothing to pan to.
    dragging_ = Drag{at.x(), at.x(), zoom_, zoom_.span == 1 || (event->modifiers() & Qt::ShiftModifier)};
}

void TimelineChart::mouseMoveEvent(QMouseEvent* event) {
    const QCursor cursor = viewport()->cursor();
    BudgetPlot::mouseMoveEvent(event);
    if (gestures_ && gestures_->offered()) viewport()->setCursor(cursor);
    if (!dragging_) return;
    Drag& drag = *dragging_;
    drag.to = event->position().x();
    drag.moved = drag.moved || std::abs(drag.to - drag.from) > 4;
    if (!drag.moved) return;
    viewport()->setCursor(drag.sweeps ? Qt::SizeHorCursor : Qt::ClosedHandCursor);
    if (drag.sweeps) return;
    zoom_ = drag.zoom;
    zoom_.pan((drag.from - drag.to) / area().width());
    invalidate();
}

void TimelineChart::mouseReleaseEvent(QMouseEvent* event) {
    BudgetPlot::mouseReleaseEvent(event);
    const auto drag = std::exchange(dragging_, std::nullopt);
    if (drag) viewport()->unsetCursor();
    invalidate();
    if (!drag || !drag->moved || !drag->sweeps) return;
    const double left = std::max(area().left(), std::min(drag->from, drag->to));
    const double right = std::min(area().right(), std::max(drag->from, drag->to));
    if (right - left > 4) zoomTo(left, right);
}

void TimelineChart::mouseDoubleClickEvent(QMouseEvent* event) {
    const auto* cell = modules_.cellAt(event->position().x() - area().left());
    if (cell && moduleStrip().contains(event->position()))
        zoomTo(area().left() + cell->columns.begin - 1, area().left() + cell->columns.end + 1);
}

void TimelineChart::wheelEvent(QWheelEvent* event) {
    zoom_.wheel(*event, shareAt(event->position().x()));
    invalidate();
}

void TimelineChart::keyPressEvent(QKeyEvent* event) {
    refreshIfStale();
    const int key = event->key();
    if (totals_.empty()) return event->ignore();
    if (key == Qt::Key_Escape) return document_.selectInstant({});
    if (key == Qt::Key_Home || key == Qt::Key_End)
        return goTo(key == Qt::Key_Home ? 0 : static_cast<int>(totals_.size()));
    if (key == Qt::Key_Left || key == Qt::Key_Right) {
        const int direction = key == Qt::Key_Left ? -1 : 1;
        const int stride = runAt(pixelOf(instantRun_).x() + direction * area().width() / 20);
        const bool strides = (event->modifiers() & Qt::ShiftModifier) && stride != instantRun_;
        return goTo(strides ? stride : instantRun_ + direction);
    }
    event->setAccepted(zoom_.key(*event, 0.5));
    invalidate();
}

void TimelineChart::contextMenuEvent(QContextMenuEvent* event) {
    refreshIfStale();
    if (totals_.empty()) return;
    const bool byMouse = event->reason() == QContextMenuEvent::Mouse;
    if (const int pinned = byMouse ? noteUnder(pins(), event->pos()) : -1; pinned >= 0)
        goTo(notedRuns_[pinned]);
    else if (byMouse && area().contains(event->pos()))
        click(event->pos());
    refreshIfStale();
    std::vector<int> notes;
    for (int note = 0; note < notedRuns_.size(); ++note)
        if (notedRuns_[note] == instantRun_) notes.push_back(note);
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (byMouse && gestures_) gestures_->offerAt(*menu, event->pos());
    offerNotes(*menu, *this, document_, blankNoteAt(instantRun_), notes);
    menu->addSeparator();
    menu->addActions(stackings_);
    if (showAll_ && zoom_.span < 1) menu->addAction(showAll_);
    menu->popup(event->globalPos());
}

}  // namespace tidemark
