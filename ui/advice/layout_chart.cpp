#include "ui/advice/layout_chart.h"

#include <QMouseEvent>
#include <ranges>

#include "ui/advice/layout_table.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {

LayoutChart::LayoutChart(std::function<void(const LayoutTrial&)> onChosen)
    : Plot("Throughput by memory", Scale::Memory, Scale::Count), onChosen_(std::move(onChosen)) {
    setObjectName("layoutChart");
    setAccessibleName("Throughput by memory");
    setRenderHint(QPainter::Antialiasing);
    setMinimumSize(160, 60);
}

void LayoutChart::setResults(std::shared_ptr<const LayoutResults> results, int present) {
    results_ = std::move(results);
    present_ = present;
    if (!results_->trials.empty()) {
        const LayoutTrial& first = results_->trials.front();
        const double rate = first.throughput();
        unit_ = rate >= 1e7 ? 1e6 : rate >= 1e4 ? 1e3 : rate >= 10 ? 1 : 1.0 / 3600;
        const QString multiple = unit_ == 1e6 ? "million " : unit_ == 1e3 ? "thousand " : "";
        setTitle(sentenceCase(multiple + (first.pace.tokensPerSecond ? "tokens" : "samples") +
                              (unit_ < 1 ? " an hour" : " a second")));
    }
    invalidate();
}

void LayoutChart::pointOut(int trial) {
    if (std::exchange(pointedOut_, trial) != trial) viewport()->update();
}

QPointF LayoutChart::valueOf(const LayoutTrial& trial) const {
    return {static_cast<double>(trial.digest->demand()), trial.throughput() / unit_};
}

void LayoutChart::refresh() {
    if (results_->trials.empty()) return setFrame({}, {});
    const LayoutTrial& first = results_->trials.front();
    const auto limit = static_cast<double>(first.digest->limitBytes);
    QPolygonF points;
    // What lies far beyond the limit would crowd what fits.
    for (const LayoutTrial& trial : results_->trials)
        if (valueOf(trial).x() <= 1.3 * std::max(limit, valueOf(first).x())) points << valueOf(trial);
    const QRectF held = points.boundingRect();
    const double left = std::min(held.left(), limit),
                 right = limit < 2 * held.right() ? std::max(held.right(), limit) : held.right();
    const double across = 0.06 * (right - left) + 0.01 * right, up = 0.08 * held.height() + 0.01 * held.bottom();
    setFrame({QPointF(std::max(0.0, left - across), std::max(0.0, held.top() - up)),
              QPointF(right + across, held.bottom() + 2.5 * up)},
             {{"Checkpoints", theme().recomputed}, {"None", theme().kept}});
}

void LayoutChart::annotate(QPainter& painter) {
    if (results_->trials.empty()) return;
    const Theme& t = theme();
    const std::vector<LayoutTrial>& trials = results_->trials;
    const Digest& first = *trials.front().digest;
    if (const double x = std::floor(toPixel({1.0 * first.limitBytes, 0}).x()) + 0.5; x <= area().right()) {
        drawDashes(painter, {x, area().top(), x, area().bottom()}, t.text, 1);
        drawTag(painter, {x - 3, area().bottom() - 2}, Qt::AlignLeft | Qt::AlignTop, area(),
                (first.neededBytes ? "Device " : "Budget ") + bytesText(first.limitBytes), t.text);
    }
    for (const LayoutTrial& trial : std::views::reverse(trials)) {
        if (!values().contains(valueOf(trial))) continue;
        const QColor color = trial.rule.kind == LayerRule::Kind::None ? t.kept : t.recomputed;
        drawDot(painter, toPixel(valueOf(trial)), trial.fits() ? 4 : 3, trial.fits() ? color : t.surface,
                trial.fits() ? t.surface : color, 1);
    }
    for (const auto& [index, color] : {std::pair(present_, t.text), {pointedOut_, t.accent}})
        if (index >= 0 && index < std::ssize(trials) && values().contains(valueOf(trials[index])))
            drawDot(painter, toPixel(valueOf(trials[index])), 7, Qt::transparent, color);
    if (const LayoutTrial* best = results_->best())
        drawTag(painter, toPixel(valueOf(*best)) + QPointF(-7, -3), Qt::AlignLeft | Qt::AlignTop,
                area().adjusted(0, -8, 0, 0), "Fastest", t.text);
}

const LayoutTrial* LayoutChart::trialAt(QPointF pixel) const {
    const LayoutTrial* nearest = nullptr;
    double distance = 12;
    for (const LayoutTrial& trial : results_->trials) {
        const double away = QLineF(pixel, toPixel(valueOf(trial))).length();
        if (away >= distance || !values().contains(valueOf(trial))) continue;
        distance = away;
        nearest = &trial;
    }
    return nearest;
}

QStringList LayoutChart::explain(QPointF pixel) const {
    const LayoutTrial* trial = trialAt(pixel);
    return trial ? linesOfTrial(*trial) : QStringList();
}

void LayoutChart::mouseReleaseEvent(QMouseEvent* event) {
    if (const LayoutTrial* trial = trialAt(event->position()); trial && event->button() == Qt::LeftButton)
        onChosen_(*trial);
}

}  // namespace tidemark
