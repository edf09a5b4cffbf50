#include "ui/graph/graph_view.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double graphMargin = 10, readableScale = 0.75;

QPointF topMiddle(const QRectF& rect) {
    return {rect.center().x(), rect.top()};
}

}  // namespace

std::vector<LegendEntry> graphLegend() {
    return {{"Recomputed", theme().recomputed}, {"Critical path", theme().critical, LegendEntry::Line}};
}

GraphView::GraphView(Document& document, GraphScene& scene) : document_(document), scene_(scene) {
    setObjectName("graph");
    setAccessibleName("Model graph");
    setFocusPolicy(Qt::StrongFocus);
    setAttribute(Qt::WA_OpaquePaintEvent);
    connect(&scene, &GraphScene::drawn, this, &GraphView::followDrawing);
    connect(&document, &Document::resultChanged, this, qOverload<>(&QWidget::update));
    connect(&document, &Document::selectionChanged, this, [this, shown = Part{}]() mutable {
        if (std::exchange(shown, document_.selection()) != document_.selection()) showSelection();
    });
}

QRectF GraphView::placeOf(const layout::Drawing::Box& box) const {
    const QRectF rect = GraphScene::rectOf(box);
    return {origin_ + rect.topLeft() * scale_, rect.size() * scale_};
}

void GraphView::fit(double smallestScale) {
    const QSizeF size = scene_.size();
    if (size.isEmpty()) return;
    scale_ = std::min((width() - 2 * graphMargin) / size.width(), (height() - 2 * graphMargin) / size.height());
    scale_ = std::clamp(scale_, smallestScale, 1.0);
    origin_ = {(width() - size.width() * scale_) / 2, std::max(graphMargin, (height() - size.height() * scale_) / 2)};
    update();
}

void GraphView::pan(QPointF by) {
    // Some of the drawing always stays in view.
    constexpr double sliver = 40;
    const QSizeF size = scene_.size() * scale_;
    origin_ = {qMax(sliver - size.width(), qMin(origin_.x() + by.x(), width() - sliver)),
               qMax(sliver - size.height(), qMin(origin_.y() + by.y(), height() - sliver))};
    fitted_ = false;
    update();
}

void GraphView::zoom(double factor, QPointF pivot) {
    const QPointF fixed = toScene(pivot);
    scale_ = std::clamp(scale_ * factor, 0.02, 3.0);
    pan(pivot - fixed * scale_ - origin_);
}

void GraphView::toggle(const layout::Drawing::Box& box) {
    if (scene_.model()->outline.nodes[box.node].children.empty()) return;
    QPointF top = topMiddle(placeOf(box));
    top.setY(std::max(top.y(), graphMargin));
    anchor_ = {box.node, top};
    scene_.setOpen(box.node, !box.open);
}

void GraphView::followDrawing(bool fresh) {
    const auto anchor = std::exchange(anchor_, std::nullopt);
    const auto& boxes = scene_.drawing().boxes;
    const auto box = anchor ? std::ranges::find(boxes, anchor->first, &layout::Drawing::Box::node) : boxes.end();
    if (!fresh && box != boxes.end()) return pan(anchor->second - topMiddle(placeOf(*box)));
    fitted_ = fitted_ || fresh;
    if (fitted_) fit(readableScale);
    showSelection();
}

void GraphView::showSelection() {
    update();
    scene_.reveal(document_.selection());
    const auto* box = scene_.boxOf(document_.selection());
    if (!box || placeOf(*box).intersects(QRectF(rect()).adjusted(20, 20, -20, -20))) return;
    const QRectF place = placeOf(*box);
    pan(QPointF(width() / 2.0, std::max(graphMargin, (height() - place.height()) / 2)) - topMiddle(place));
}

void GraphView::selectNeighbour(int direction) {
    const auto& boxes = scene_.drawing().boxes;
    const auto* selected = scene_.boxOf(document_.selection());
    for (auto i = selected ? selected - boxes.data() + direction : 0; 0 <= i && i < std::ssize(boxes); i += direction)
        if (const Part& part = scene_.model()->outline.nodes[boxes[i].node].part) return document_.select(part);
}

void GraphView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    painter.save();
    painter.setClipRect(rect());  // A PDF has no clip of its own.
    painter.translate(origin_);
    painter.scale(scale_, scale_);
    scene_.paint(painter, {toScene({}), QSizeF(size()) / scale_}, scale_);
    painter.restore();
    const QSizeF legend = drawLegend(nullptr, {}, 100, graphLegend());
    const QRectF corner(QPointF(width() - legend.width() - 12, height() - legend.height() - 8), legend);
    drawRounded(painter, corner.adjusted(-5, -2, 5, 2), 4, theme().surface);
    drawLegend(&painter, corner.topLeft(), 100, graphLegend());
}

void GraphView::resizeEvent(QResizeEvent* /*event*/) {
    if (fitted_) fit(readableScale);
}

void GraphView::mousePressEvent(QMouseEvent* event) {
    pressed_ = event->position();
    panning_ = event->button() != Qt::LeftButton;
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
    if (!pressed_ || (!panning_ && (event->position() - *pressed_).manhattanLength() < 4)) return;
    panning_ = true;
    setCursor(Qt::ClosedHandCursor);
    pan(event->position() - *std::exchange(pressed_, event->position()));
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
    unsetCursor();
    if (!std::exchange(pressed_, std::nullopt) || panning_) return;
    const QPointF point = toScene(event->position());
    const auto* box = scene_.boxAt(point);
    if (!box) return document_.select({});
    document_.select(scene_.model()->outline.nodes[box->node].part);
    if (QRectF(GraphScene::rectOf(*box).topLeft(), QSizeF(22, layout::nodeHeight)).contains(point)) toggle(*box);
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
    const QPointF point = toScene(event->position());
    if (const auto* box = scene_.boxAt(point); box && point.x() > box->corner.x + 22) toggle(*box);
}

void GraphView::wheelEvent(QWheelEvent* event) {
    if (event->modifiers() & Qt::ControlModifier)
        return zoom(std::pow(1.0015, event->angleDelta().y()), event->position());
    const QPointF by = event->pixelDelta().isNull() ? QPointF(event->angleDelta()) / 2 : QPointF(event->pixelDelta());
    pan(event->modifiers() & Qt::ShiftModifier ? by.transposed() : by);
}

void GraphView::keyPressEvent(QKeyEvent* event) {
    const auto* selected = scene_.boxOf(document_.selection());
    switch (const int key = event->key()) {
        case Qt::Key_W:
        case Qt::Key_S:
            return zoom(key == Qt::Key_W ? 1.25 : 0.8, QRectF(rect()).center());
        case Qt::Key_A:
        case Qt::Key_D:
            return pan({key == Qt::Key_A ? 60.0 : -60.0, 0});
        case Qt::Key_F:
            return fit(0.02);
        case Qt::Key_Up:
        case Qt::Key_Down:
            return selectNeighbour(key == Qt::Key_Up ? -1 : 1);
        case Qt::Key_Left:
        case Qt::Key_Right:
        case Qt::Key_Return:
            if (selected && key != (selected->open ? Qt::Key_Right : Qt::Key_Left)) toggle(*selected);
            return;
        case Qt::Key_Escape:
            return document_.select({});
        default:
            event->ignore();
    }
}

bool GraphView::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip) return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const auto* box = scene_.boxAt(toScene(help->pos()));
    QToolTip::showText(help->globalPos(), box ? toolTipOf(describeNode(*scene_.model(), box->node)) : "", this);
    return true;
}

}  // namespace tidemark
