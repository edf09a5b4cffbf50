// The plan, edited on the graph.
#include <QMenu>
#include <algorithm>

#include "ui/charts/edit_menu.h"
#include "ui/graph/graph_view.h"
#include "ui/widgets/view_actions.h"

namespace tidemark {

QLineF GraphView::markerLine(int place) const {
    return scene_.model() == &document_.model() ? camera_.transform().map(scene_.cuts().lineOf(place)) : QLineF();
}

QRectF GraphView::markerLabel(int marker) const {
    if (scene_.model() != &document_.model() || camera_.scale < GraphCuts::labelScale) return {};
    const auto labels = scene_.cuts().labels(document_.result(), gestures_.handles(), camera_.toScene(pane()));
    const auto own = std::ranges::find(labels, marker, &GraphCuts::Label::marker);
    return own == labels.end() ? QRectF() : camera_.toPixels(own->rect);
}

MarkerPlaces GraphView::markerPlaces() {
    // Seen from afar, the lines lie so close that they would leave nowhere to take the drawing by.
    const auto covers = [this](QPointF point) { return pane().contains(point) && camera_.scale >= 0.15; };
    return {[this](int place) { return markerLine(place); },
            [this](int marker) { return markerLabel(marker); },
            [](QPointF /*point*/, double distance) { return distance <= 3; },
            {},
            covers};
}

void GraphView::addPlanCommands() {
    const auto add = [this](const char* text, Qt::Key key, PlanEdit::Kind kind) {
        addViewAction(*this, text, {key}, [this, kind] {
            const Part& part = document_.selection();
            if (part)
                document_.edit({.kind = kind, .kernels = document_.model().kernelsOf(part.ops), .call = part.call});
        });
    };
    add("Recompute the selection", Qt::Key_R, PlanEdit::Kind::Recompute);
    add("Keep the selection", Qt::Key_K, PlanEdit::Kind::Keep);
}

void GraphView::offerEdits(QMenu& menu) const {
    const Model& model = document_.model();
    const Part& part = document_.selection();
    const Range kernels = model.kernelsOf(part.ops), stages = model.stagesOf(part);
    if (stages.empty() || gestures_.handles().empty()) return;
    if (stages.begin > 0 && model.stages[stages.begin].kernels.begin == kernels.begin &&
        !std::ranges::binary_search(document_.state().marked.markers, stages.begin))
        offerEdit(menu, document_, "Add checkpoint before this", {PlanEdit::Kind::Add, stages.begin});
    offerFates(menu, document_, kernels, part.call);
}

void GraphView::paintCuts(QPainter& painter, const Camera& camera) const {
    if (scene_.model() != &document_.model()) return;
    const std::optional<PlanEdit>& offered = gestures_.offered();
    const int active = gestures_.dragging() ? gestures_.current.value_or(-1) : (offered ? offered->at : -1);
    scene_.cuts().paint(painter, document_.result(), gestures_.handles(), camera.toScene(pane()), camera.scale, active);
}

}  // namespace tidemark
