#include "ui/snapshot/history_chart.h"

#include <QKeyEvent>
#include <QPainter>
#include <cmath>
#include <numeric>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {

QColor colourOf(snapshot::Activity activity) {
    return theme().bands[static_cast<int>(activity)];
}

HistoryChart::HistoryChart(OpenSnapshot& open)
    : Plot(open.history().timed ? "Memory over time" : "Memory by event",
           open.history().timed ? Scale::Time : Scale::Count, Scale::Memory),
      open_(open) {
    setObjectName("history");
    setAccessibleName("Memory timeline of the snapshot");
    setMinimumHeight(150);
    setFocusPolicy(Qt::StrongFocus);
    setRibbonHeight(open.history().gpu.annotations.empty() ? 0 : 15);
    for (const snapshot::Allocation& allocation : open.history().allocations)
        occurs_[static_cast<int>(open.study().sites.all[allocation.site].activity)] = true;
    connect(&open, &OpenSnapshot::changed, this, &HistoryChart::invalidate);
}

Range HistoryChart::momentsBetween(double left, double right) const {
    return {open_.history().momentAt(toValue({left, 0}).x() - 1e-9),
            open_.history().momentAt(toValue({right, 0}).x()) + 1};
}

int HistoryChart::fullestOf(Range moments) const {
    const auto first = open_.history().requested.begin();
    return static_cast<int>(std::max_element(first + moments.begin, first + moments.end) - first);
}

int HistoryChart::momentNear(double x) const {
    const Range near = momentsBetween(x - 2, x + 2);
    const auto failure = std::ranges::lower_bound(open_.history().failures, near.begin);
    return failure != open_.history().failures.end() && near.contains(*failure) ? *failure : fullestOf(near);
}

QPointF HistoryChart::pixelOf(int moment, Bytes bytes) const {
    return toPixel({open_.history().clock[moment], static_cast<double>(bytes)});
}

void HistoryChart::refresh() {
    const snapshot::History& history = open_.history();
    std::vector<LegendEntry> legend;
    for (int band = 0; band < snapshot::activityCount; ++band) {
        const auto activity = static_cast<snapshot::Activity>(band);
        if (occurs_[band]) legend.push_back({literal(labelOf(activity)), colourOf(activity)});
    }
    legend.push_back({"Reserved", theme().muted, LegendEntry::Dotted});
    if (open_.overlay()) legend.push_back({"Predicted", theme().text, LegendEntry::Line});
    if (open_.site() >= 0) legend.push_back({"Chosen stack", theme().accent, LegendEntry::Line});
    const Bytes top = std::max(history.mostReserved, open_.overlay() ? open_.overlay()->predictedPeak : 0);
    // A failure is usually the last event, and would hide at the very edge.
    const double length = 1.01 * history.clock.back();
    setFrame({zoom_.from * length, 0, zoom_.span * length, 1.12 * static_cast<double>(top)}, std::move(legend));

    const int columns = static_cast<int>(area().width());
    const std::tuple wanted(zoom_.from, zoom_.span, columns, open_.site());
    if (std::exchange(sampled_, wanted) == wanted) return;
    std::vector<int> fullest;
    reserved_.clear();
    for (int column = 0; column < columns; ++column) {
        const Range moments = momentsBetween(area().left() + column, area().left() + column + 1);
        fullest.push_back(std::max(fullestOf(moments), fullest.empty() ? 0 : fullest.back()));
        reserved_.push_back(
            *std::max_element(history.reserved.begin() + moments.begin, history.reserved.begin() + moments.end));
    }
    levels_ = history.levelsAt(fullest, open_.site());
}

QPolygonF HistoryChart::curveOf(const std::function<Bytes(int)>& levelOf) const {
    QPolygonF curve;
    for (int column = 0; column < std::ssize(levels_); ++column) {
        const double x = area().left() + column, y = toPixel({0, static_cast<double>(levelOf(column))}).y();
        if (!curve.empty() && curve.back().y() == y)
            curve.back().setX(x + 1);
        else
            curve << QPointF(x, y) << QPointF(x + 1, y);
    }
    return curve;
}

void HistoryChart::fillBelow(QPainter& painter, QPolygonF curve, const QColor& color) const {
    painter.setPen(Qt::NoPen);
    painter.setBrush(color);
    painter.drawPolygon(curve << QPointF(curve.back().x(), area().bottom()) << area().bottomLeft());
}

void HistoryChart::drawPrediction(QPainter& painter) const {
    QPolygonF curve;
    for (const auto& [moment, bytes] : open_.overlay()->curve) {
        const QPointF at = pixelOf(moment, bytes);
        if (at.x() < area().left() || at.x() > area().right()) continue;
        if (!curve.empty() && std::floor(curve.back().x()) == std::floor(at.x()))
            curve.back().setY(std::min(curve.back().y(), at.y()));
        else
            curve << at;
    }
    drawStroke(painter, curve, theme().text, 1.4);
}

void HistoryChart::drawAnnotations(QPainter& painter) const {
    const snapshot::Gpu& gpu = open_.history().gpu;
    if (!open_.history().timed) return;
    const auto pixelAt = [&](std::int64_t microseconds) {
        const double seconds = static_cast<double>(microseconds - gpu.events.front().microseconds) / 1e6;
        return std::clamp(toPixel({seconds, 0}).x(), area().left(), area().right());
    };
    // One row has room for the outermost only.
    double taken = area().left();
    for (const snapshot::Annotation& each : gpu.annotations) {
        const QRectF box(QPointF(pixelAt(each.start), ribbon().top() + 1),
                         QPointF(pixelAt(each.end), ribbon().bottom()));
        if (box.left() < taken || box.width() < 3) continue;
        taken = box.right();
        painter.fillRect(box.adjusted(0, 0, -1, 0), theme().divider);
        if (box.width() > 40)
            drawLabel(painter, box.adjusted(4, 0, -4, 0), literal(each.name), textFont(10), theme().muted);
    }
}

void HistoryChart::drawMoments(QPainter& painter) const {
    const snapshot::History& history = open_.history();
    const Range shown = momentsBetween(area().left(), area().right());
    const auto drawRule = [&](int moment, const QColor& color) {
        const double x = std::clamp(std::floor(pixelOf(moment, 0).x()), area().left(), area().right());
        painter.fillRect(QRectF(x, area().top(), 1, area().height()), color);
        return x;
    };
    if (shown.contains(open_.moment())) drawRule(open_.moment(), theme().accent);
    double lastFailure = 0;
    for (const int moment : history.failures)
        if (shown.contains(moment) && pixelOf(moment, 0).x() >= lastFailure + 1)
            lastFailure = drawRule(moment, theme().bad);
    if (lastFailure > 0)
        drawTag(painter, {lastFailure - 3, area().bottom() - 3}, Qt::AlignLeft | Qt::AlignTop, area(), "Out of memory",
                theme().bad);
    if (!shown.contains(history.peak)) return;
    const QPointF peak = pixelOf(history.peak, history.peakBytes());
    drawDot(painter, peak, 3.5, theme().text, theme().surface);
    drawTag(painter, peak - QPointF(0, 6), Qt::AlignHCenter | Qt::AlignTop, area(),
            "Peak " + bytesText(history.peakBytes()), theme().text);
}

void HistoryChart::annotate(QPainter& painter) {
    if (levels_.empty()) return;
    // Each band is filled down to the axis, tallest first, which leaves no seams.
    for (int band = snapshot::activityCount - 1; band >= 0; --band) {
        const auto upTo = [&](int column) {
            return std::accumulate(levels_[column].byActivity.begin(), levels_[column].byActivity.begin() + band + 1,
                                   Bytes{0});
        };
        if (occurs_[band]) fillBelow(painter, curveOf(upTo), colourOf(static_cast<snapshot::Activity>(band)));
    }
    drawStroke(painter, curveOf([&](int column) { return reserved_[column]; }), theme().muted, 1.3, Qt::DotLine);
    if (open_.site() >= 0)
        drawStroke(painter, curveOf([&](int column) { return levels_[column].ofSite; }), theme().accent, 1.6);
    if (open_.overlay()) drawPrediction(painter);
    drawAnnotations(painter);
    drawMoments(painter);
}

QStringList HistoryChart::explain(QPointF pixel) const {
    if (!area().contains(pixel)) return {};
    const snapshot::History& history = open_.history();
    const int moment = momentNear(pixel.x());
    QStringList lines{
        sentenceCase(literal(describeMoment(history, moment))),
        bytesText(history.requested[moment]) + " requested, " + bytesText(history.reserved[moment]) + " reserved"};
    const snapshot::Levels levels = history.levelsAt({&moment, 1}).front();
    for (int band = snapshot::activityCount - 1; band >= 0; --band)
        if (const Bytes bytes = levels.byActivity[band]; bytes > 0)
            lines << literal(labelOf(static_cast<snapshot::Activity>(band))) + ": " + bytesText(bytes);
    return lines;
}

void HistoryChart::mousePressEvent(QMouseEvent* event) {
    mouseMoveEvent(event);
}

void HistoryChart::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() & Qt::LeftButton)
        open_.chooseMoment(momentNear(std::clamp(event->position().x(), area().left(), area().right())));
}

void HistoryChart::wheelEvent(QWheelEvent* event) {
    zoom_.wheel(*event, pivotAt(event->position().x()));
    invalidate();
}

void HistoryChart::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Left || event->key() == Qt::Key_Right)
        return open_.chooseMoment(open_.moment() + (event->key() == Qt::Key_Left ? -1 : 1));
    refreshIfStale();
    if (!zoom_.key(*event, pivotAt(pixelOf(open_.moment(), 0).x()))) return event->ignore();
    invalidate();
}

}  // namespace tidemark
