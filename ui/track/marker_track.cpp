#include "ui/track/marker_track.h"

#include <QMenu>
#include <QMouseEvent>
#include <QToolTip>
#include <algorithm>
#include <numeric>

#include "ui/charts/edit_menu.h"
#include "ui/theme/words.h"

namespace tidemark {

MarkerTrack::MarkerTrack(Document& document, Use use)
    : document_(document), use_(use), gestures_(document, *this, *this, places()) {
    setObjectName("track");
    setAccessibleName("Checkpoint markers");
    setFixedHeight(88);
    setMouseTracking(true);
    setFocusPolicy(Qt::StrongFocus);
    setAttribute(Qt::WA_OpaquePaintEvent);
    connect(&document, &Document::modelChanged, this, &MarkerTrack::measureStages);
    connect(&document, &Document::opened, this, [this] { zoom_ = {}; });
    connect(&document, &Document::resultChanged, this, qOverload<>(&QWidget::update));
    connect(&document, &Document::selectionChanged, this, qOverload<>(&QWidget::update));
    measureStages();
}

MarkerPlaces MarkerTrack::places() {
    constexpr double above = 14;
    return {[this](int place) { return QLineF(xOf(place), bar().top(), xOf(place), bar().bottom()); },
            [this](int marker) { return QRectF(xOf(marker) - 9, bar().top() - above, 18, above + 2); },
            // The middle of a wide stage is for selecting it.
            [this](QPointF point, double distance) {
                return bar().adjusted(0, -above, 0, 0).contains(point) && (point.y() <= bar().top() || distance < 12);
            },
            [this](QPointF point) -> std::optional<PlanEdit> {
                const Range stretch = stretchAt(stageAt(point.x()));
                if (!switchOf(stretch).contains(point) || gestures_.handles().empty()) return {};
                return PlanEdit{PlanEdit::Kind::Toggle, stretch.begin};
            }};
}

void MarkerTrack::measureStages() {
    // Half of the width goes by what a stage saves, and half evenly, so that the smallest can still be clicked.
    const Model& model = document_.model();
    const auto saved = [&](Range kernels) {
        return std::accumulate(model.costs.savedByKernel.begin() + kernels.begin,
                               model.costs.savedByKernel.begin() + kernels.end, 0.0);
    };
    const double mean = saved(model.step.forward) / std::max<std::size_t>(1, model.stages.size()) + 1;
    edges_ = {0};
    for (const Stage& stage : model.stages) edges_.push_back(edges_.back() + mean + saved(stage.kernels));
    for (double& edge : edges_) edge /= std::max(1.0, edges_.back());
    update();
}

QRectF MarkerTrack::bar() const {
    return {16, 44, width() - 32.0, 24};
}

double MarkerTrack::xOf(int marker) const {
    return std::round(bar().left() + (edges_[marker] - zoom_.from) / zoom_.span * bar().width());
}

QRectF MarkerTrack::boxOf(Range stages) const {
    return {QPointF(xOf(stages.begin), bar().top()), QPointF(xOf(stages.end), bar().bottom())};
}

QRectF MarkerTrack::switchOf(Range stretch) const {
    const QRectF box = boxOf(stretch) & bar();
    return {box.left(), bar().bottom() + 2, box.width(), 16};
}

QPoint MarkerTrack::markerPoint(int marker) const {
    return QPointF(xOf(marker), bar().top()).toPoint();
}

QPoint MarkerTrack::stagePoint(int stage) const {
    return boxOf({stage, stage + 1}).center().toPoint();
}

QPoint MarkerTrack::switchPoint(int stage) const {
    return switchOf({stage, stage + 1}).center().toPoint();
}

int MarkerTrack::stageAt(double x) const {
    const double share = zoom_.from + (x - bar().left()) / bar().width() * zoom_.span;
    return std::clamp<int>(std::ranges::upper_bound(edges_, share) - edges_.begin() - 1, 0, stageCount() - 1);
}

Range MarkerTrack::stretchAt(int stage) const {
    return document_.model().editor().stretchAt(document_.state().marked, stage);
}

bool MarkerTrack::isPinned(Range stages) const {
    return std::ranges::count_if(document_.state().pinned, [&](int stage) { return stages.contains(stage); }) ==
           stages.size();
}

void MarkerTrack::mousePressEvent(QMouseEvent* event) {
    if (event->button() != Qt::LeftButton || stageCount() == 0 ||
        !bar().adjusted(0, 1, 0, 0).contains(event->position()))
        return;
    const int stage = stageAt(event->position().x());
    document_.select(
        document_.model().partOf(event->modifiers() & Qt::ShiftModifier ? stretchAt(stage) : Range{stage, stage + 1}));
}

void MarkerTrack::wheelEvent(QWheelEvent* event) {
    zoom_.wheel(*event, (event->position().x() - bar().left()) / bar().width());
    update();
}

void MarkerTrack::stepSideways(int direction, bool toNextMarker) {
    const Range selected = document_.model().stagesOf(document_.selection());
    const std::vector<int> markers = gestures_.handles();
    std::optional<int>& current = gestures_.current;
    if (toNextMarker) {
        // Past the last marker, the keys go back to choosing stages.
        const auto next = direction > 0 ? std::ranges::upper_bound(markers, current.value_or(selected.begin - 1))
                                        : std::ranges::lower_bound(markers, current.value_or(selected.end));
        const bool exists = next != (direction > 0 ? markers.end() : markers.begin());
        current = exists ? std::optional(direction > 0 ? *next : next[-1]) : std::nullopt;
    } else if (current) {
        const int from = *current, to = std::clamp(from + direction, 0, stageCount());
        current = to;
        document_.edit({PlanEdit::Kind::Move, from, to});
    } else {
        const int stage = std::clamp(direction > 0 ? selected.end : selected.begin - 1, 0, stageCount() - 1);
        document_.select(document_.model().partOf({stage, stage + 1}));
    }
}

void MarkerTrack::keyPressEvent(QKeyEvent* event) {
    if (stageCount() == 0) return;
    const int key = event->key();
    std::optional<int>& current = gestures_.current;
    const int stage = current ? std::max(0, *current - 1) : document_.model().stagesOf(document_.selection()).begin;
    if (key == Qt::Key_Left || key == Qt::Key_Right) {
        stepSideways(key == Qt::Key_Left ? -1 : 1, event->modifiers() & Qt::ControlModifier);
    } else if (key == Qt::Key_Insert || key == Qt::Key_M) {
        current = stage + 1;
        document_.edit({PlanEdit::Kind::Add, stage + 1});
    } else if (key == Qt::Key_Space) {
        document_.edit({PlanEdit::Kind::Toggle, stage});
    } else if (key == Qt::Key_Return || key == Qt::Key_Enter) {
        document_.select(document_.model().partOf(stretchAt(stage)));
    } else if (key == Qt::Key_P) {
        document_.pin(stretchAt(stage), !isPinned(stretchAt(stage)));
    } else if (key == Qt::Key_Escape) {
        current.reset();
    } else {
        event->setAccepted(zoom_.key(*event, (xOf(stage) - bar().left()) / bar().width()));
    }
    update();
}

void MarkerTrack::contextMenuEvent(QContextMenuEvent* event) {
    if (gestures_.handles().empty()) return;
    const int stage = stageAt(event->pos().x());
    const Range one{stage, stage + 1}, stretch = stretchAt(stage);
    const Model& model = document_.model();
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    gestures_.offerAt(*menu, QPointF(event->pos().x(), bar().top()));
    offerFates(*menu, document_, model.stages[stage].kernels, model.partOf(one).call);
    const bool keeps =
        document_.state().editor().treatmentOf(document_.state().marked.plan, stretch) == Treatment::Recomputed;
    offerEdit(*menu, document_, keeps ? "Keep the whole stretch" : "Recompute the whole stretch",
              {PlanEdit::Kind::Toggle, stage});
    menu->addAction("Select this stretch\tShift+click", this,
                    [this, part = model.partOf(stretch)] { document_.select(part); });
    menu->addSeparator();
    menu->addAction(isPinned(stretch) ? "Unpin this stretch\tP" : "Pin this stretch\tP", this,
                    [=, this] { document_.pin(stretch, !isPinned(stretch)); });
    if (stretch != one)
        menu->addAction(isPinned(one) ? "Unpin this stage" : "Pin this stage", this,
                        [=, this] { document_.pin(one, !isPinned(one)); });
    menu->popup(event->globalPos());
}

QStringList MarkerTrack::explain(QPointF point) const {
    const Model& model = document_.model();
    if (stageCount() == 0 || !bar().contains(point)) return {heading()};
    const int index = stageAt(point.x());
    const Stage& stage = model.stages[index];
    const Bytes saved = std::accumulate(model.costs.savedByKernel.begin() + stage.kernels.begin,
                                        model.costs.savedByKernel.begin() + stage.kernels.end, Bytes{0});
    return {literal(stage.label), bytesText(saved) + " saved for backward without checkpoints",
            stage.recomputable() ? "" : "Code between modules: only its single tensors can be recomputed",
            isPinned({index, index + 1}) ? "Pinned: the planner leaves it as it is" : ""};
}

bool MarkerTrack::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip) return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    QToolTip::showText(help->globalPos(), toolTipOf(explain(help->pos())), this);
    return true;
}

}  // namespace tidemark
