#include "ui/graph/graph_cuts.h"

#include <QPainter>
#include <algorithm>

#include "ui/charts/marker_gestures.h"
#include "ui/graph/graph_scene.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double cutLabelHeight = 13, cutLabelInset = 15, cutOverhang = 14;

QFont cutFont() {
    return textFont(10, QFont::DemiBold);
}

/// "12.3 MiB", "4 × 32.0 MiB", "3 × ≤ 49.0 MiB".
QString heldText(const std::vector<Bytes>& held) {
    const auto [least, most] = std::ranges::minmax(held);
    if (held.size() == 1) return bytesText(most);
    return QString::number(held.size()) + (bytesText(least) == bytesText(most) ? " × " : " × ≤ ") + bytesText(most);
}

}  // namespace

double xOfStage(const QRectF& box, Range stages, int stage) {
    return box.left() + 5 + (box.width() - 10) * (stage - stages.begin) / stages.size();
}

GraphCuts::GraphCuts(const GraphScene& scene) : model_(scene.model()) {
    const auto& boxes = scene.drawing().boxes;
    QRectF fold;  // The last box with ticks.
    const auto across = [&](const GraphScene::Box& box, const QRectF& rect, double y) {
        // The label stands on the line, clear of the edge that comes down the axis and of a fold's pins above.
        const double axis = rect.left() + box.axis - box.corner.x;
        QPointF anchor(std::min(axis - 24, rect.left() + 44), y - cutLabelHeight / 2 + 1);
        if (fold.contains(anchor - QPointF(0, cutLabelHeight))) anchor.setX(fold.left() - 5);
        return Cut{{std::min(rect.left(), anchor.x()) - cutOverhang, y, rect.right() + cutOverhang, y}, anchor};
    };
    const auto hasNeighbourOnLeft = [&](const GraphScene::Box& box, const QRectF& rect) {
        const QRectF room(rect.left() - reach, rect.top(), reach - 1, rect.height());
        return std::ranges::any_of(model_->outline.nodes[scene.nodeOf(box).parent].children,
                                   [&](NodeId other) { return scene.rectOf(*scene.boxOf(other)).intersects(room); });
    };
    const GraphScene::Box* last = nullptr;
    for (int i = 0; i < boxes.size();) {
        const GraphScene::Box& box = boxes[i];
        const Range stages = model_->stagesOf(scene.nodeOf(box).part);
        i = box.open && stages.size() > 1 ? i + 1 : box.end;
        if (stages.empty()) continue;
        last = &box;
        const QRectF rect = scene.rectOf(box);
        // A stage that the graph does not show, such as a mask's, shares the line of the next.
        while (cuts_.size() <= stages.begin) cuts_.push_back(across(box, rect, rect.top() - 3.5));
        if (box.open || cuts_.size() >= stages.end) continue;
        fold = rect;
        const bool onRight = hasNeighbourOnLeft(box, rect);
        const QPointF anchor(onRight ? rect.right() + 9 : rect.left() - 5, rect.center().y());
        while (cuts_.size() < stages.end) {
            const double x = xOfStage(rect, stages, static_cast<int>(cuts_.size()));
            cuts_.push_back({{x, rect.bottom() - 6, x, rect.bottom() + 3}, anchor, onRight});
        }
    }
    while (last && cuts_.size() <= model_->stages.size()) {
        const QRectF rect = scene.piecesOf(*last).back();
        cuts_.push_back(across(*last, rect, rect.bottom() + cutLabelHeight));
    }
}

std::vector<GraphCuts::Label> GraphCuts::labels(const Result& result, const std::vector<int>& markers,
                                                const QRectF& visible) const {
    std::vector<Label> all;
    if (result.model.get() != model_ || cuts_.empty()) return all;
    std::vector<Bytes> held;
    for (std::size_t i = 0; i < markers.size(); ++i) {
        const Cut& cut = cuts_[markers[i]];
        if (!visible.adjusted(-reach, -20, reach, 20).contains(cut.anchor)) continue;
        held.push_back(result.cuts[markers[i]].held);
        if (i + 1 < markers.size() && cuts_[markers[i + 1]].anchor == cut.anchor) continue;
        const QString text = markers[i] == 0 ? "Drag down" : heldText(held);
        const double width = cutLabelInset + textWidth(text, cutFont()) + 5;
        all.push_back(
            {{cut.anchor - QPointF(cut.labelOnRight ? 0 : width, cutLabelHeight / 2), QSizeF(width, cutLabelHeight)},
             text,
             markers[i]});
        held.clear();
    }
    return all;
}

void GraphCuts::paint(QPainter& painter, const Result& result, const std::vector<int>& markers, const QRectF& visible,
                      double scale, int active) const {
    const Theme& t = theme();
    if (result.model.get() != model_ || cuts_.empty()) return;
    const auto colourOf = [&](int marker) {
        return marker == active ? t.accent : (marker == 0 ? t.faint : t.critical);
    };
    const auto hasNeighbour = [&](int place) {
        const auto own = std::ranges::lower_bound(markers, place);
        const auto isNear = [&](int other) {
            return (cuts_[other].line.p1() - cuts_[place].line.p1()).manhattanLength() < 7;
        };
        return (own != markers.begin() && isNear(own[-1])) || (markers.end() - own > 1 && isNear(own[1]));
    };
    const auto draw = [&](int place) {
        const Cut& cut = cuts_[place];
        if (!QRectF(cut.line.p1(), cut.line.p2()).adjusted(-2, -2, 2, 2).intersects(visible)) return;
        const double width = std::max(place == active ? 2.0 : 1.3, 1 / scale);
        if (!cut.isTick()) return drawDashes(painter, cut.line, colourOf(place), width);
        painter.fillRect(QRectF(cut.line.p1() - QPointF(width / 2, 0), QSizeF(width, cut.line.dy())), colourOf(place));
        // Upside down, so that it covers no word in the box.
        if (place == active || !hasNeighbour(place))
            drawMarkerHandle(painter, cut.line.p2() - QPointF(0, 4), colourOf(place), -0.62);
    };
    for (const int marker : markers)
        if (marker != active) draw(marker);
    if (active >= 0 && active < cuts_.size()) draw(active);
    if (scale < labelScale) return;
    for (const auto& [rect, text, marker] : labels(result, markers, visible)) {
        const bool lit =
            active >= 0 && std::ranges::binary_search(markers, active) && cuts_[active].anchor == cuts_[marker].anchor;
        const QColor color = colourOf(lit ? active : marker), ink = marker == 0 && !lit ? t.muted : t.surface;
        drawRounded(painter, rect, 3, marker == 0 && !lit ? t.surface : color, color);
        drawMarkerHandle(painter, {rect.left() + 8, rect.bottom() - 2.5}, ink, 0.66);
        drawLabel(painter, rect.adjusted(cutLabelInset, 0, 0, 0), text, cutFont(), ink);
    }
}

}  // namespace tidemark
