#include "ui/profile/block_chart.h"

#include <QKeyEvent>
#include <QPainter>
#include <cmath>

#include "ui/profile/slivers.h"
#include "ui/theme/drawing_tools.h"

namespace tidemark {

BlockChart::BlockChart(Document& document) : Canvas(document) {
    connect(&document, &Document::selectionChanged, this, &BlockChart::followSelection);
}

void BlockChart::display(const Blocks& chart) {
    chart_ = &chart;
    update();
}

QRectF BlockChart::area() const {
    const double left = !chart_->groupNames.empty() ? 140 : chart_->up || !chart_->laneNames.empty() ? 80 : 12;
    const double room = std::max(1, height() - 24 - 24);
    return {left, 24, std::max(1.0, width() - left - 16),
            chart_->up ? room : std::min(room, chart_->top * chart_->tallestLane)};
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

void BlockChart::drawLaneNames(QPainter& painter, const QRectF& area) const {
    const Theme& t = theme();
    const auto gutterAt = [&](int lane) { return QRectF(12, pixelUp(lane + 0.5, area) - 9, area.left() - 20, 16); };
    for (int lane = 0; lane < chart_->laneNames.size() && area.height() / chart_->top >= 10; ++lane)
        drawLabel(painter, gutterAt(lane), chart_->laneNames[lane], textFont(11), t.muted, Qt::AlignRight);
    for (const auto& [lane, name] : chart_->groupNames) {
        drawLabel(painter, gutterAt(lane), name, textFont(11, QFont::DemiBold), t.text);
        if (lane > 0)
            painter.fillRect(QRectF(12, std::round(pixelUp(lane, area)) - 1, area.right() - 12, 1), t.divider);
    }
}

void BlockChart::drawAxes(QPainter& painter, const QRectF& area) const {
    const Theme& t = theme();
    const QFont font = textFont(11);
    if (chart_->up) {
        for (const Tick& tick :
             ticksOf(*chart_->up, chart_->bottom, chart_->top, static_cast<int>(area.height() / 28))) {
            const double y = std::floor(pixelUp(tick.value, area));
            painter.fillRect(QRectF(area.left(), y, area.width(), 1), t.divider);
            drawLabel(painter, {0, y - 8, area.left() - 8, 16}, tick.label, font, t.muted, Qt::AlignRight);
        }
    } else {
        drawLaneNames(painter, area);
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
    if (!chart_->label || box.width() < 13 || box.height() < 11) return;
    const QFont font = textFont(11);
    const bool narrow = box.width() < 34;
    const QRectF room = narrow ? box : box.adjusted(4, 0, -1, 0);
    const auto fits = [&](const QString& text) { return textWidth(text, font) <= room.width(); };
    QString label = chart_->label(block.item);
    // "layers.12" is still known by its number.
    if (box.width() < 70 && !fits(label)) label = label.section('.', -1);
    if (box.width() < 52 && !fits(label)) return;
    QColor ink = inkOn(fill);
    const double used = drawLabel(painter, room, label, font, ink, narrow ? Qt::AlignHCenter : Qt::AlignLeft) + 7;
    const QString aside = chart_->aside && room.width() - used > 36 ? chart_->aside(block.item) : QString();
    ink.setAlphaF(0.7F);
    if (textWidth(aside, font) < room.width() - used)
        drawLabel(painter, room.adjusted(used, 0, 0, 0), aside, font, ink);
}

/// In lanes, narrow blocks are blended. Elsewhere those smaller than a pixel add up, and the pixel is drawn once they
/// cover enough of it.
void BlockChart::drawBlocks(QPainter& painter, const QRectF& area, bool selected) const {
    constexpr float enough = 0.3F;
    const bool anySelected =
        std::ranges::any_of(chart_->blocks, [&](const Blocks::Block& block) { return isSelected(block.part); });
    if (selected && !anySelected) return;
    const double faded = !anySelected ? 1 : theme().dark ? 0.6 : 0.45;
    const bool blends = !chart_->up && !selected;
    Slivers slivers(width());
    std::vector<float> coverage(blends ? 0 : static_cast<std::size_t>(width() + 1) * (height() + 1), 0);
    std::vector<std::tuple<const Blocks::Block*, QRectF, QColor>> boxes;
    for (const Blocks::Block& block : chart_->blocks) {
        // In lanes, what lies within the selection keeps its colour, which says what kind of work it is.
        const bool within = isSelected(block.part);
        if ((chart_->up ? within : isSelection(block.part)) != selected) continue;
        const QRectF exact = rectOf(block, area);
        if (exact.width() < 0) continue;
        const QPointF corner(std::round(exact.left()), std::round(exact.top()));
        QRectF box(corner, QSizeF(std::max(1.0, std::round(exact.right()) - corner.x()),
                                  std::max(1.0, std::round(exact.bottom()) - corner.y())));
        const QColor fill = selected && (chart_->up || exact.width() < 6)
                                ? theme().accent
                                : theme().tint(block.ink.color(), (within ? 1 : faded) * block.strength);
        const double gapBelow = exact.height() < 5 ? 0 : chart_->up ? 1 : 2;
        if (blends && exact.width() < 4) {
            slivers.add({exact.left(), box.top(), exact.width(), box.height() - gapBelow}, fill);
            continue;
        }
        if (!blends && (exact.width() < 1 || exact.height() < 1) && rect().contains(corner.toPoint())) {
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
        box.adjust(0, 0, exact.width() >= (blends ? 6.5 : 5) ? -1 : 0, -gapBelow);
        boxes.emplace_back(&block, box, fill);
    }
    slivers.paint(painter);
    for (const auto& [block, box, fill] : boxes) {
        drawBlock(painter, *block, box, fill);
        if (selected && fill != theme().accent) drawRounded(painter, box, 1, Qt::transparent, theme().accent, 2);
    }
}

void BlockChart::drawMarks(QPainter& painter, const QRectF& area) const {
    const Theme& t = theme();
    const auto isInView = [&](double x) { return area.left() <= x && x <= area.right(); };
    if (const double x = std::floor(pixelAcross(chart_->limit.value_or(0), area)) + 0.5; chart_->limit && isInView(x))
        drawStroke(painter, {QPointF(x, area.top() - 2), QPointF(x, area.bottom())}, t.text, 1, Qt::DashLine);
    for (int lane = 0; lane < std::ssize(chart_->laneEnds) && area.height() / chart_->top >= 16; ++lane) {
        const auto& [end, text] = chart_->laneEnds[lane];
        const QPointF after(pixelAcross(end, area) + 2, pixelUp(lane + 0.5, area) - 1);
        if (isInView(after.x()))
            drawTag(painter, after, Qt::AlignRight, rect(), text, end > chart_->limit.value_or(end) ? t.bad : t.text);
    }
}

void BlockChart::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    const QRectF frame = area();
    if (title_.isEmpty()) drawKey(painter, chart_->legend);
    drawLabel(painter, {12, 2, frame.width(), 18}, title_, textFont(12, QFont::DemiBold), theme().text);
    drawAxes(painter, frame);
    for (const bool selected : {false, true}) drawBlocks(painter, frame, selected);
    drawMarks(painter, frame);
}

}  // namespace tidemark
