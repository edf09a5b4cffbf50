#include <QPainter>
#include <QPainterPath>
#include <algorithm>

#include "ui/graph/graph_scene.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double nodePadding = 9, chevronWidth = 13, wordGap = 7, figureWidth = 58, longestWord = 220;

QFont nameFont() {
    return textFont(12, QFont::Medium);
}

double wordWidth(const std::string& word, const QFont& font) {
    return std::min(longestWord, std::ceil(QFontMetricsF(font).horizontalAdvance(literal(word))));
}

void paintCurve(QPainter& painter, const layout::Drawing::Curve& curve, const QRectF& visible) {
    const auto at = [&](std::size_t i) { return QPointF(curve.points[i].x, curve.points[i].y); };
    QPainterPath path(at(0));
    for (std::size_t i = 1; i + 2 < curve.points.size(); i += 3) path.cubicTo(at(i), at(i + 1), at(i + 2));
    if (!path.controlPointRect().adjusted(-3, -3, 3, 3).intersects(visible)) return;
    const QColor color = curve.edge.critical ? theme().critical : theme().faint;
    painter.strokePath(path, QPen(color, curve.edge.critical ? 1.7 : 1, Qt::SolidLine, Qt::FlatCap));
    if (!curve.arrives) return;
    const QPointF tip = path.currentPosition() + QPointF(0, 1);
    painter.setPen(Qt::NoPen);
    painter.setBrush(color);
    painter.drawPolygon(QPolygonF{tip, tip + QPointF(-3, -5), tip + QPointF(3, -5)});
}

void paintWords(QPainter& painter, const QRectF& box, const Outline::Node& node, bool open, const QColor& fill) {
    const Theme& t = theme();
    QRectF line(box.left() + nodePadding, box.top(), box.width() - 2 * nodePadding,
                layout::nodeHeight - (open ? 4 : 0));
    if (!node.children.empty()) {
        drawChevron(painter, {line.left() + 3, line.center().y()}, open);
        line.adjust(chevronWidth, 0, 0, 0);
    }
    // Edges fan out under an open node's heading, so its words get a backing.
    if (open) {
        const QRectF band = line.adjusted(0, 5, 0, -4);
        const double name = wordWidth(node.label, nameFont()), detail = wordWidth(node.detail, textFont(11));
        painter.fillRect(band.adjusted(0, 0, name - band.width(), 0), fill);
        painter.fillRect(band.adjusted(band.width() - detail, 0, 0, 0), fill);
    }
    const auto write = [&](const std::string& word, const QFont& font, const QColor& color) {
        const QRectF room(line.topLeft(), QSizeF(longestWord, line.height()));
        line.adjust(drawLabel(painter, room, literal(word), font, color) + wordGap, 0, 0, 0);
    };
    write(node.label, nameFont(), t.text);
    if (open) {
        line.setLeft(box.center().x() + wordGap);
        drawLabel(painter, line, literal(node.detail), textFont(11), t.muted, Qt::AlignRight);
        return;
    }
    write(node.detail, textFont(11), t.muted);
    if (node.cost.savedBytes > 0)
        drawLabel(painter, line, bytesText(node.cost.savedBytes), textFont(11), t.text, Qt::AlignRight);
}

}  // namespace

int nodeWidth(const Outline::Node& node, bool open) {
    const double name = nodePadding + (node.children.empty() ? 0 : chevronWidth) + wordWidth(node.label, nameFont());
    const double detail = node.detail.empty() ? 0 : wordGap + wordWidth(node.detail, textFont(11));
    // An open node's edges enter at its middle, between its name and its type.
    if (open) return static_cast<int>(2 * std::max(name + wordGap, detail + nodePadding + 2));
    return 2 * static_cast<int>((name + detail + (node.cost.savedBytes > 0 ? figureWidth : 0) + nodePadding) / 2 + 1);
}

void GraphScene::paint(QPainter& painter, const QRectF& visible, double scale) const {
    if (!drawn_) return;
    const Theme& t = theme();
    const Result& result = document_.result();
    const auto& nodes = drawn_->outline.nodes;
    painter.setRenderHint(QPainter::Antialiasing);

    const auto shareOf = [&](const Outline::Node& node) {
        return result.model == drawn_ ? result.recomputedShare(drawn_->kernelsOf(node.part.ops)) : 0;
    };
    const auto isRecomputed = [&](const Outline::Node& node) {
        return shareOf(node) > (node.children.empty() ? 0 : 0.99) ||
               (result.model == drawn_ && result.recomputesWhole(drawn_->kernelsOf(node.part.ops)));
    };
    const auto fillOf = [&](const layout::Drawing::Box& box) {
        const Outline::Node& node = nodes[box.node];
        if (isRecomputed(node)) return t.tint(t.recomputed, box.open ? 0.07 : 0.24);
        if (node.kind == Outline::Kind::Terminal) return t.tint(t.text, 0.07);
        return box.open && node.depth % 2 == 1 ? t.tint(t.text, 0.03) : t.surface;
    };
    const auto paintBox = [&](const layout::Drawing::Box& box) {
        const Outline::Node& node = nodes[box.node];
        const QRectF rect = rectOf(box);
        const double share = shareOf(node);
        const bool mostly = isRecomputed(node);
        if (node.kind == Outline::Kind::Terminal)
            drawRounded(painter, rect, layout::nodeHeight / 2.0, fillOf(box));
        else
            drawRounded(painter, rect, box.open ? 8 : 6, fillOf(box),
                        mostly ? t.recomputed : (box.open ? t.divider : t.border));
        if (!box.open && !mostly && share > 0)
            drawRounded(painter, {rect.left() + 5, rect.bottom() - 4, std::max(3.0, share * (rect.width() - 10)), 3},
                        1.5, t.recomputed);
        if (node.stubs > 0) {
            const QPointF port(rect.left(), rect.top() + layout::nodeHeight / 2.0);
            drawStroke(painter, {port - QPointF(5, 0), port}, t.faint);
            drawDot(painter, port - QPointF(7, 0), 2, t.surface, t.faint, 1);
        }
    };
    const auto shown = [&](const auto& box) { return rectOf(box).adjusted(-10, -2, 2, 2).intersects(visible); };
    for (const auto& box : drawing_.boxes)
        if (shown(box)) paintBox(box);
    for (const auto& curve : drawing_.curves) paintCurve(painter, curve, visible);
    for (const auto& box : drawing_.boxes)
        if (scale > 0.35 && shown(box)) paintWords(painter, rectOf(box), nodes[box.node], box.open, fillOf(box));
    if (const auto* selected = boxOf(document_.selection()))
        drawRounded(painter, rectOf(*selected), selected->open ? 8 : 6, Qt::transparent, t.accent, 2);
}

}  // namespace tidemark
