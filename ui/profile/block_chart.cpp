#include "ui/profile/block_chart.h"

#include <QKeyEvent>
#include <QPainter>
#include <cmath>

#include "ui/theme/drawing_tools.h"

namespace tidemark {

BlockChart::BlockChart(Document& document) : Canvas(document) {}

void BlockChart::display(const Blocks& chart) {
    chart_ = &chart;
    update();
}

QRectF BlockChart::area() const {
    const double left = chart_->up || !chart_->laneNames.empty() ? 80 : 12;
    const double tallestLane = chart_->laneNames.empty() ? 28 : 48;
    const double room = std::max(1, height() - 28 - 26);
    return {left, 28, std::max(1.0, width() - left - 16),
            chart_->up ? room : std::min(room, chart_->top * tallestLane)};
}

double BlockChart::pixelAcross(double value, const QRectF& area) const {
    return area.left() + ((chart_->width > 0 ? value / chart_->width : 0) - zoom_.from) / zoom_.span * area.width();
}

double BlockChart::pixelUp(double value, const QRectF& area) const {
    const double share = chart_->top > chart_->bottom ? (value - chart_->bottom) / (chart_->top - chart_->bottom) : 0;
    return area.top() + (chart_->up ? 1 - share : share) * area.height();
}

QRectF BlockChart::rectOf(const Blocks::Block& block, const QRectF& area) const {
    const auto [top, bottom] = std::minmax({pixelUp(block.low, area), pixelUp(block.high, area)});
    return {QPointF(std::max(area.left(), pixelAcross(block.left, area)), top),
            QPointF(std::min(area.right(), pixelAcross(block.right, area)), bottom)};
}

int BlockChart::itemAt(QPointF pixel) const {
    const QRectF frame = area();
    int nearest = -1;
    double distance = 3;
    for (int item = 0; item < itemCount(); ++item) {
        const QRectF box = rectOf(chart_->blocks[item], frame);
        const double away = std::max(
            {box.left() - pixel.x(), pixel.x() - box.right(), box.top() - pixel.y(), pixel.y() - box.bottom()});
        if (box.width() < 0 || away >= distance) continue;
        nearest = item;
        distance = away;
    }
    return nearest;
}

void BlockChart::drawAxes(QPainter& painter, const QRectF& area) const {
    const Theme& t = theme();
    const QFont font = textFont(11);
    const auto drawSide = [&](double y, const QString& text) {
        drawLabel(painter, {0, y - 8, area.left() - 8, 16}, text, font, t.muted, Qt::AlignRight);
    };
    if (chart_->up) {
        for (const Tick& tick :
             ticksOf(*chart_->up, chart_->bottom, chart_->top, static_cast<int>(area.height() / 28))) {
            const double y = std::floor(pixelUp(tick.value, area));
            painter.fillRect(QRectF(area.left(), y, area.width(), 1), t.divider);
            drawSide(y, tick.label);
        }
    } else if (area.height() / chart_->top >= 12) {
        for (int lane = 0; lane < chart_->laneNames.size(); ++lane)
            drawSide(pixelUp(lane + 0.5, area), chart_->laneNames[lane]);
    }
    const double from = zoom_.from * chart_->width;
    for (const Tick& tick :
         ticksOf(chart_->across, from, from + zoom_.span * chart_->width, static_cast<int>(area.width() / 64))) {
        const double x = std::floor(pixelAcross(tick.value, area));
        const double half = textWidth(tick.label, font) / 2;
        painter.fillRect(QRectF(x, area.bottom(), 1, 4), t.border);
        if (x > half && x + half < width())
            drawLabel(painter, {x - 40, area.bottom() + 5, 80, 16}, tick.label, font, t.muted, Qt::AlignHCenter);
    }
    painter.fillRect(QRectF(area.left(), area.bottom(), area.width(), 1), t.border);
}

void BlockChart::drawBlock(QPainter& painter, const Blocks::Block& block, const QRectF& box, const QColor& fill) const {
    painter.fillRect(box, fill);
    if (!chart_->label || box.width() < 34 || box.height() < 13) return;
    const QFont font = textFont(11);
    const QString label = chart_->label(block.item);
    if (box.width() < 110 && textWidth(label, font) > box.width() - 6) return;
    drawLabel(painter, box.adjusted(4, 0, -2, 0), label, font, inkOn(fill), Qt::AlignLeft, Qt::ElideMiddle);
}

/// Blocks smaller than a pixel add up, and the pixel is drawn once they cover enough of it.
void BlockChart::drawBlocks(QPainter& painter, const QRectF& area, bool selected) const {
    constexpr float enough = 0.3F;
    const bool anySelected =
        std::ranges::any_of(chart_->blocks, [&](const Blocks::Block& block) { return isSelected(block.part); });
    const double strength = !anySelected ? 1 : theme().dark ? 0.7 : 0.55;
    std::vector<float> coverage(static_cast<std::size_t>(width() + 1) * (height() + 1), 0);
    for (const Blocks::Block& block : chart_->blocks) {
        if (isSelected(block.part) != selected) continue;
        const QRectF exact = rectOf(block, area);
        if (exact.width() < 0) continue;
        const QPointF corner(std::round(exact.left()), std::round(exact.top()));
        QRectF box(corner, QSizeF(std::max(1.0, std::round(exact.right()) - corner.x()),
                                  std::max(1.0, std::round(exact.bottom()) - corner.y())));
        if ((exact.width() < 1 || exact.height() < 1) && rect().contains(corner.toPoint())) {
            float& covered = coverage[static_cast<std::size_t>(corner.y() * width() + corner.x())];
            covered += selected ? 1 : static_cast<float>(std::min(1.0, exact.width()) * std::min(1.0, exact.height()));
            if (covered < enough) continue;
            covered -= 1;
            if (selected) covered = -std::numeric_limits<float>::infinity();
        }
        if (const double reach = std::min(area.right(), pixelAcross(block.reach, area));
            selected && reach > box.right() + 1) {
            painter.fillRect(QRectF(box.right(), std::floor(box.center().y()) - 1, reach - box.right(), 1),
                             theme().accent);
            painter.fillRect(QRectF(reach - 1, box.center().y() - 5, 1, 9), theme().accent);
        }
        // A hairline of the surface parts neighbours, where they are large enough to spare it.
        box.adjust(0, 0, exact.width() >= 5 ? -1 : 0, exact.height() < 5 ? 0 : chart_->up ? -1 : -2);
        drawBlock(painter, block, box, selected ? theme().accent : theme().tint(block.ink.color(), strength));
    }
}

void BlockChart::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    const QRectF frame = area();
    drawKey(painter, chart_->legend);
    drawAxes(painter, frame);
    for (const bool selected : {false, true}) drawBlocks(painter, frame, selected);
}

void BlockChart::wheelEvent(QWheelEvent* event) {
    zoom_.wheel(*event, pivotAt(event->position()));
    update();
}

void BlockChart::keyPressEvent(QKeyEvent* event) {
    if (!zoom_.key(*event, underMouse() ? pivotAt(mapFromGlobal(QCursor::pos())) : 0.5))
        return Canvas::keyPressEvent(event);
    update();
}

}  // namespace tidemark
