// Where things lie once the drawing is wrapped into columns.
#include <QPainter>
#include <algorithm>
#include <cmath>

#include "ui/graph/graph_scene.h"
#include "ui/theme/theme.h"

namespace tidemark {

void GraphScene::wrap() {
    columns_ = layout::Columns(drawing_, {room_.width(), room_.height()}, readableScale);
    cuts_.reset();
}

void GraphScene::wrapFor(QSizeF room) {
    if (std::exchange(room_, room) == room) return;
    const layout::Columns before = columns_;
    wrap();
    if (columns_ != before) Q_EMIT restyled();
}

QRectF GraphScene::pieceOf(const Box& box, int column) const {
    const double top = std::max(box.corner.y, columns_.topOf(column));
    const double bottom = std::min(box.corner.y + box.size.y, columns_.bottomOf(column));
    const layout::Point shift = columns_.shiftOf(column);
    return bottom > top ? QRectF(box.corner.x + shift.x, top + shift.y, box.size.x, bottom - top) : QRectF();
}

std::vector<QRectF> GraphScene::piecesOf(const Box& box) const {
    std::vector<QRectF> pieces;
    for (int column = columns_.holding(box.corner.y); column <= columns_.holding(box.corner.y + box.size.y); ++column)
        pieces.push_back(pieceOf(box, column));
    return pieces;
}

QRectF GraphScene::boundsOf(const Box& box) const {
    QRectF bounds;
    for (const QRectF& piece : piecesOf(box)) bounds |= piece;
    return bounds;
}

void GraphScene::paintReturns(QPainter& painter, const QRectF& visible, double scale) const {
    constexpr double margin = layout::Columns::margin;
    const int last = std::min(columns_.under(visible.right()) + 1, columns_.count() - 1);
    for (int column = std::max(1, columns_.under(visible.left())); column <= last; ++column) {
        const double seam = columns_.topOf(column);
        // Where the first box below the seam takes its input.
        double axis = drawing_.size.x / 2, nearest = INFINITY;
        for (int i = 0; i < drawing_.boxes.size();) {
            const Box& box = drawing_.boxes[i];
            if (box.corner.y >= seam && box.corner.y < nearest)
                std::tie(axis, nearest) = std::pair(box.axis, box.corner.y);
            i = box.corner.y < seam && seam < box.corner.y + box.size.y ? i + 1 : box.end;
        }
        const layout::Point from = columns_.shiftOf(column - 1), to = columns_.shiftOf(column);
        const double foot = seam + from.y, side = from.x + drawing_.size.x + margin + 6;
        const QPolygonF corners{{from.x + axis, foot},     {from.x + axis, foot + margin - 2},
                                {side, foot + margin - 2}, {side, 2},
                                {to.x + axis, 2},          {to.x + axis, margin}};
        const double half = std::max(1.0, 1 / scale) / 2;
        for (int i = 0; i + 1 < corners.size(); ++i)
            painter.fillRect(
                QRectF(corners[i], corners[i + 1]).normalized().adjusted(-half, -half, half, half) & visible,
                theme().border);
    }
}

const GraphCuts& GraphScene::cuts() const {
    if (!cuts_) cuts_.emplace(*this);
    return *cuts_;
}

}  // namespace tidemark
