#include <QPainter>
#include <QPainterPath>
#include <algorithm>
#include <cmath>
#include <map>

#include "ui/graph/graph_scene.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double nodePadding = 9, chevronWidth = 13, wordGap = 7, longestWord = 200;
// The least scales at which things are drawn, or drawn smoothly.
constexpr double detailScale = 0.55, nameScale = 0.4, edgeScale = 0.12;

QFont nameFont() {
    return textFont(12, QFont::Medium);
}

std::string edgeLabelOf(const Step& step, TensorId tensor) {
    return step.shapes[tensor].empty() ? "" : formatShape(step.shapes[tensor]);
}

QRectF unwrappedRectOf(const GraphScene::Box& box) {
    return {box.corner.x, box.corner.y, box.size.x, box.size.y};
}

/// One column of one frame of one scene, in the coordinates that it has before wrapping. Its work grows with what can
/// be seen, never with the drawing.
class ScenePainter {
public:
    ScenePainter(const GraphScene& scene, QPainter& painter, int column, const QRectF& visible, double scale,
                 NodeId selected)
        : scene_(scene),
          selected_(selected),
          drawing_(scene.drawing()),
          critical_(scene.criticalEdges()),
          painter_(painter),
          near_(visible.adjusted(-60, -60, 60, 60)),
          scale_(scale),
          smooth_(scale >= nameScale) {
        // An SVG has no clip, so shapes end where their column does.
        const layout::Columns& columns = scene.columns();
        if (column > 0) near_.setTop(std::max(near_.top(), top_ = columns.topOf(column)));
        if (column + 1 < columns.count()) near_.setBottom(std::min(near_.bottom(), bottom_ = columns.bottomOf(column)));
    }

    void paint() {
        if (near_.isEmpty()) return;
        std::vector<const GraphScene::Box*> shown;
        for (int i = 0; i < drawing_.boxes.size();) {
            const auto& box = drawing_.boxes[i];
            const bool seen = unwrappedRectOf(box).intersects(near_);
            const bool opens = seen && box.open && showsInside(box);
            if (seen) {
                shown.push_back(&box);
                paintBox(box, opens);
            }
            i = opens ? i + 1 : box.end;
        }
        painter_.setRenderHint(QPainter::Antialiasing, smooth_);
        paintCurves(drawing_.topCurves);
        for (const auto* box : shown)
            if (scale_ >= edgeScale) paintCurves(box->curves);
        painter_.setRenderHint(QPainter::Antialiasing);
        for (const auto* box : shown)
            if (scale_ >= nameScale) paintWords(*box);
    }

private:
    struct Emphasis {
        bool selected, critical;

        int layer() const { return selected ? 2 : static_cast<int>(critical); }
    };

    /// Not where its children would be specks.
    bool showsInside(const GraphScene::Box& box) const {
        const auto children = static_cast<double>(scene_.nodeOf(box).children.size());
        return box.size.x * box.size.y * scale_ * scale_ > 60 * children;
    }

    void paintBox(const GraphScene::Box& box, bool opens) {
        GraphScene::Box seen = box;
        seen.open = opens;
        const GraphColours::Look look = scene_.colours().lookOf(seen);
        // A frame can be millions of pixels tall.
        const QRectF rect = unwrappedRectOf(box) & near_;
        if (!smooth_) return paintSpeck(rect, look);
        const Outline::Node& node = scene_.nodeOf(box);
        const double radius = box.open ? 8 : (node.kind == Outline::Kind::Terminal ? layout::nodeHeight / 2.0 : 6);
        if (node.kind == Outline::Kind::Repeat && !box.open)
            drawRounded(painter_, rect.adjusted(4, 2.5, 4, -2.5), radius, look.fill, look.outline);
        drawRounded(painter_, rect, radius, look.fill, look.fused ? QColor(Qt::transparent) : look.outline);
        if (look.fused) {
            painter_.setPen(QPen(theme().muted, 1, Qt::DotLine));
            painter_.setBrush(Qt::NoBrush);
            painter_.drawRoundedRect(rect, radius, radius);
        }
        if (const Range stages = look.recomputed > 0 ? scene_.model()->stagesOf(node.part) : Range{};
            stages.size() > 1) {
            paintStageShares(unwrappedRectOf(box), stages);
        } else if (look.recomputed > 0) {
            const double length = std::max(3.0, look.recomputed * (box.size.x - 10));
            drawRounded(painter_, {box.corner.x + 5, box.corner.y + box.size.y - 3.5, length, 2.5}, 1.2,
                        theme().recomputed);
        }
        if (look.offloaded > 0) {
            const double length = std::max(3.0, look.offloaded * (box.size.x - 10));
            drawRounded(painter_, {box.corner.x + 5, box.corner.y + 1, length, 2.5}, 1.2, theme().offloaded);
        }
        if (node.stubs > 0 && !box.open) {
            const QPointF port(box.corner.x, box.corner.y + 5);
            drawStroke(painter_, {port - QPointF(4, 0), port}, theme().faint);
            drawDot(painter_, port - QPointF(6, 0), 2, theme().surface, theme().faint, 1);
        }
    }

    /// The foot of a box of several stages is a small track: the stronger the orange, the more a stage recomputes.
    void paintStageShares(const QRectF& box, Range stages) {
        const auto levelOf = [&](int stage) {
            return std::ceil(4 * scene_.colours().recomputedShare(scene_.model()->stages[stage].kernels));
        };
        for (int first = stages.begin, end = first; first < stages.end; first = end) {
            const double level = levelOf(first);
            while (end < stages.end && levelOf(end) == level) ++end;
            const QRectF run(QPointF(xOfStage(box, stages, first), box.bottom() - 3.5),
                             QPointF(xOfStage(box, stages, end), box.bottom() - 1));
            if (level > 0) painter_.fillRect(run, theme().tint(theme().recomputed, 0.32 + 0.17 * level));
        }
    }

    void paintSpeck(QRectF rect, const GraphColours::Look& look) {
        const double pixel = 1 / scale_;
        rect.setSize(rect.size().expandedTo({pixel, pixel}));
        painter_.setRenderHint(QPainter::Antialiasing, false);
        painter_.fillRect(rect, look.outline.alpha() > 0 ? look.outline : look.fill);
        if (std::min(rect.width(), rect.height()) > 3 * pixel)
            painter_.fillRect(rect.adjusted(pixel, pixel, -pixel, -pixel), look.fill);
    }

    bool isSelected(const Outline::Edge& edge) const {
        return selected_ && (edge.from == selected_ || edge.to == selected_);
    }

    /// Where edges share a stretch, the one that matters more lies on top.
    void paintCurves(Range curves) {
        emphases_.clear();
        for (int i = curves.begin; i < curves.end; ++i) {
            const Outline::Edge& edge = drawing_.curves[i].edge;
            emphases_.push_back({isSelected(edge), critical_.contains(edge)});
        }
        for (int layer = 0; layer < 3; ++layer) {
            for (int i = curves.begin; i < curves.end; ++i) {
                const Emphasis emphasis = emphases_[i - curves.begin];
                if (emphasis.layer() == layer) paintCurve(drawing_.curves[i], emphasis);
            }
        }
    }

    void paintCurve(const layout::Drawing::Curve& curve, Emphasis emphasis) {
        const auto& points = curve.route.points;
        if (points.back().y < near_.top() || points.front().y > near_.bottom()) return;
        const auto at = [&](std::size_t i) { return QPointF(points[i].x, points[i].y); };
        const QColor color = std::array{theme().faint, theme().critical, theme().accent}[emphasis.layer()];
        const double width = emphasis.critical ? 1.5 : 1;
        // A hairline costs a fraction of a stroke, and at a small scale looks the same.
        const bool hair = !smooth_ || width * scale_ * painter_.device()->devicePixelRatioF() <= 1;
        QPainterPath path;
        for (std::size_t i = 0; i + 3 < points.size(); i += 3) {
            if (!QRectF(at(i), at(i + 3)).normalized().adjusted(-1, -1, 1, 1).intersects(near_)) continue;
            const bool upright = points[i].x == points[i + 3].x;
            if (const double middle = (points[i].y + points[i + 3].y) / 2;
                !upright && (middle < top_ || middle >= bottom_))
                continue;
            const auto held = [&](QPointF p) {
                return upright ? QPointF(p.x(), std::clamp(p.y(), near_.top(), near_.bottom())) : p;
            };
            if (path.elementCount() == 0 || path.currentPosition() != at(i)) path.moveTo(held(at(i)));
            if (upright)
                path.lineTo(held(at(i + 3)));
            else
                path.cubicTo(at(i + 1), at(i + 2), at(i + 3));
        }
        painter_.strokePath(path, QPen(color, hair ? 0 : width, Qt::SolidLine, Qt::FlatCap));
        if (scale_ < detailScale) return;

        const QPointF tip = at(points.size() - 1);
        if (curve.arrives && points.size() > 1 && near_.contains(tip)) {
            const QLineF heading = QLineF(at(points.size() - 2), tip).unitVector();
            const QPointF along(heading.dx(), heading.dy()), across = along.transposed();
            painter_.setPen(Qt::NoPen);
            painter_.setBrush(color);
            painter_.drawPolygon(
                QPolygonF{tip + along, tip - 4.5 * along + 3 * across, tip - 4.5 * along - 3 * across});
        }
        if (!curve.route.label) return;
        const QRectF room(curve.route.label->x, curve.route.label->y, 2 * longestWord, layout::labelHeight);
        if (room.intersects(near_))
            drawLabel(painter_, room, literal(edgeLabelOf(scene_.model()->step, curve.edge.tensor)), textFont(10),
                      theme().muted);
    }

    void paintWords(const GraphScene::Box& box) {
        const Outline::Node& node = scene_.nodeOf(box);
        QRectF line(box.corner.x + nodePadding, box.corner.y, box.size.x - 2 * nodePadding,
                    box.open ? layout::headingHeight : layout::nodeHeight);
        if (!line.intersects(near_)) return;
        const QColor fill = scene_.colours().lookOf(box).fill;
        const bool strong = !box.open && std::abs(qGray(fill.rgb()) - qGray(theme().surface.rgb())) > 36;
        const QColor ink = strong ? inkOn(fill) : theme().text, aside = strong ? ink : theme().muted;
        if (!node.children.empty()) {
            const QPointF c(line.left() + 3, line.center().y());
            if (strong)
                drawStroke(painter_, {c + QPointF(-1.75, -3.5), c + QPointF(1.75, 0), c + QPointF(-1.75, 3.5)}, ink,
                           1.3);
            else
                drawChevron(painter_, c, box.open);
            line.adjust(chevronWidth, 0, 0, 0);
        }
        const QRectF room(line.topLeft(), QSizeF(longestWord, line.height()));
        line.adjust(drawLabel(painter_, room, literal(node.label), nameFont(), ink) + wordGap, 0, 0, 0);
        if (scale_ < detailScale) return;
        const QString detail = literal(node.detail);
        if (box.open) {
            line.setLeft(box.axis + wordGap);
            if (line.width() >= std::min(60.0, textWidth(detail, textFont(11))))
                drawLabel(painter_, line, detail, textFont(11), aside, Qt::AlignRight);
            return;
        }
        const QString figure = figureOf(node, scene_.colouring());
        if (!figure.isEmpty())
            line.adjust(0, 0, -drawLabel(painter_, line, figure, textFont(11), ink, Qt::AlignRight) - 4, 0);
        drawLabel(painter_, line, detail, textFont(11), aside);
    }

    const GraphScene& scene_;
    NodeId selected_;
    const layout::Drawing& drawing_;
    const CriticalEdges& critical_;
    std::vector<Emphasis> emphases_;  ///< Of the curves being painted.
    QPainter& painter_;
    QRectF near_;  ///< What is visible, and enough around it to hide where shapes are cut.
    double top_ = -INFINITY, bottom_ = INFINITY;  ///< Of the column.
    double scale_;
    bool smooth_;
};

}  // namespace

layout::Ruler rulerFor(const Model& model, Colouring colouring) {
    // Identical layers repeat the same few words.
    const auto known = std::make_shared<std::map<std::pair<int, QString>, double>>();
    const auto widthOf = [known](const QString& word, const QFont& font) {
        const auto [entry, isNew] = known->try_emplace({font.pixelSize(), word});
        if (isNew) entry->second = std::ceil(QFontMetricsF(font).horizontalAdvance(word));
        return entry->second;
    };
    const auto nodeWidth = [=](const Outline::Node& node, bool open) {
        double width = nodePadding + (node.children.empty() ? 0 : chevronWidth) +
                       std::min(longestWord, widthOf(literal(node.label), nameFont()));
        if (open) return static_cast<int>(width + wordGap);
        if (!node.detail.empty()) width += wordGap + std::min(longestWord, widthOf(literal(node.detail), textFont(11)));
        if (const QString figure = figureOf(node, colouring); !figure.isEmpty())
            width += wordGap + 2 + widthOf(figure, textFont(11));
        return static_cast<int>(width + nodePadding);
    };
    return {nodeWidth, [=, &model](TensorId tensor) {
                return static_cast<int>(widthOf(literal(edgeLabelOf(model.step, tensor)), textFont(10)));
            }};
}

void GraphScene::paint(QPainter& painter, const QRectF& visible, double scale, NodeId selected) const {
    if (!drawn_) return;
    for (int column = columns_.under(visible.left()); column <= columns_.under(visible.right()); ++column) {
        const QPointF shift(columns_.shiftOf(column).x, columns_.shiftOf(column).y);
        painter.save();
        painter.translate(shift);
        ScenePainter(*this, painter, column, visible.translated(-shift), scale, selected).paint();
        painter.restore();
    }
    paintReturns(painter, visible, scale);
}

}  // namespace tidemark
