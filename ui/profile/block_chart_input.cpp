// Zooming, panning and selecting in a BlockChart.
#include <QKeyEvent>
#include <cmath>

#include "ui/profile/block_chart.h"

namespace tidemark {

void BlockChart::wheelEvent(QWheelEvent* event) {
    zoom_.wheel(*event, pivotAt(event->position()));
    update();
}

void BlockChart::keyPressEvent(QKeyEvent* event) {
    const Blocks::Block* selected = selectedBlock();
    if (event->key() == Qt::Key_F && (event->modifiers() & Qt::ShiftModifier) && selected) return zoomTo(*selected);
    const double pivot = underMouse() ? pivotAt(mapFromGlobal(QCursor::pos()))
                         : selected   ? pivotAt(rectOf(*selected, area()).center())
                                      : 0.5;
    if (!zoom_.key(*event, pivot)) return Canvas::keyPressEvent(event);
    update();
}

void BlockChart::mousePressEvent(QMouseEvent* event) {
    grabbedAt_ = event->position().x();
    panning_ = false;
}

void BlockChart::mouseMoveEvent(QMouseEvent* event) {
    const double moved = event->position().x() - grabbedAt_;
    if (!(event->buttons() & Qt::LeftButton) || (!panning_ && std::abs(moved) < 4)) return;
    panning_ = true;
    grabbedAt_ += moved;
    zoom_.pan(-moved / area().width());
    update();
}

void BlockChart::mouseReleaseEvent(QMouseEvent* event) {
    if (!panning_) selectAt(event->position());
}

void BlockChart::mouseDoubleClickEvent(QMouseEvent* event) {
    panning_ = true;  // So that the release selects nothing else.
    grabbedAt_ = event->position().x();
    if (const int item = itemAt(event->position()); item >= 0) zoomTo(chart_->blocks[item]);
}

void BlockChart::zoomTo(const Blocks::Block& block) {
    const double length = (block.right - block.left) / chart_->width;
    zoom_.show(block.left / chart_->width - 0.1 * length, 1.2 * length);
    update();
}

const Blocks::Block* BlockChart::selectedBlock() const {
    const QRectF frame = area();
    const auto rank = [&](const Blocks::Block& block) {
        return std::pair(rectOf(block, frame).width() >= 0, block.right - block.left);
    };
    const Blocks::Block* best = nullptr;
    for (const Blocks::Block& block : chart_->blocks)
        if (isSelected(block.part) && (!best || rank(block) > rank(*best))) best = &block;
    return best;
}

void BlockChart::followSelection() {
    const Blocks::Block* block = chart_ && isVisible() ? selectedBlock() : nullptr;
    if (!block || rectOf(*block, area()).width() >= 0) return;
    zoom_.show((block->left + block->right) / 2 / chart_->width - zoom_.span / 2, zoom_.span);
}

}  // namespace tidemark
