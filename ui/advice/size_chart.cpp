#include "ui/advice/size_chart.h"

#include <QLineSeries>
#include <QMouseEvent>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {

SizeChart::SizeChart(Quantity quantity, std::function<void(const SizedTrial&)> onChosen)
    : Plot({}, Scale::Count, quantity == Peak ? Scale::Memory : Scale::Count),
      quantity_(quantity),
      onChosen_(std::move(onChosen)),
      limit_(addLine()),
      checkpointed_(addLine()),
      plain_(addLine()) {
    setRenderHint(QPainter::Antialiasing);
    setMinimumSize(160, 100);
}

void SizeChart::setPoints(FreeSize size, std::vector<SizePoint> points) {
    size_ = std::move(size);
    points_ = std::move(points);
    const QString unit = size_.label == "batch" ? "Samples a second" : "Throughput";
    setTitle((quantity_ == Peak ? "Peak" : unit) + " by " + literal(size_.label));
    invalidate();
}

QPointF SizeChart::valueOf(const SizedTrial& trial) const {
    return {static_cast<double>(trial.size),
            quantity_ == Peak ? static_cast<double>(trial.peakBytes) : trial.throughput};
}

std::vector<const SizedTrial*> SizeChart::shownTrials(bool checkpointed) const {
    std::vector<const SizedTrial*> trials;
    for (const SizePoint& point : points_) {
        const SizedTrial* trial = !checkpointed ? &point.plain : (point.checkpointed ? &*point.checkpointed : nullptr);
        if (trial && (quantity_ == Peak || trial->fits())) trials.push_back(trial);
    }
    return trials;
}

void SizeChart::refresh() {
    QList<QPointF> plain, checkpointed, limit;
    for (const SizedTrial* trial : shownTrials(false)) plain << valueOf(*trial);
    for (const SizedTrial* trial : shownTrials(true)) checkpointed << valueOf(*trial);
    // What a device leaves for tensors varies with the step, since workspace does.
    for (const SizePoint& point : points_)
        if (const SizedTrial& trial = point.checkpointed ? *point.checkpointed : point.plain; quantity_ == Peak)
            limit << QPointF(static_cast<double>(trial.size), static_cast<double>(trial.limitBytes));

    const double right = points_.empty() ? 1 : static_cast<double>(points_.back().plain.size);
    std::vector<LegendEntry> legend{{"Without", theme().kept, LegendEntry::Line},
                                    {"With checkpoints", theme().recomputed, LegendEntry::Line}};
    if (quantity_ == Throughput) legend.clear();
    setFrame({0, 0, 1.04 * right, 1.12 * QPolygonF(plain + checkpointed + limit).boundingRect().bottom()},
             std::move(legend));
    plain_->setPen(QPen(theme().kept, 1.8));
    checkpointed_->setPen(QPen(theme().recomputed, 1.8));
    limit_->setPen(QPen(theme().text, 1, Qt::DashLine));
    plain_->replace(plain);
    checkpointed_->replace(checkpointed);
    limit_->replace(limit);
}

void SizeChart::annotate(QPainter& painter) {
    for (const bool checkpointed : {false, true}) {
        const QColor color = checkpointed ? theme().recomputed : theme().kept;
        for (const SizedTrial* trial : shownTrials(checkpointed)) {
            const QPointF pixel = toPixel(valueOf(*trial));
            drawDot(painter, pixel, 2.5, trial->fits() ? color : theme().surface, color, 1.2);
            if (trial->size == size_.value) drawDot(painter, pixel, 5.5, Qt::transparent, theme().text, 1.2);
        }
    }
    if (limit_->count() > 0)
        drawTag(painter, toPixel(limit_->at(0)) + QPointF(2, -2), Qt::AlignRight | Qt::AlignTop, area(), "Budget",
                theme().text);
}

const SizedTrial* SizeChart::trialAt(QPointF pixel) const {
    const SizedTrial* nearest = nullptr;
    double distance = 14;
    for (const bool checkpointed : {false, true}) {
        for (const SizedTrial* trial : shownTrials(checkpointed)) {
            const double away = QLineF(pixel, toPixel(valueOf(*trial))).length();
            if (away >= distance) continue;
            distance = away;
            nearest = trial;
        }
    }
    return nearest;
}

QStringList SizeChart::explain(QPointF pixel) const {
    const SizedTrial* trial = trialAt(pixel);
    if (!trial) return {};
    return {QString("%1 %2").arg(sentenceCase(literal(size_.label)), QString::number(trial->size)),
            "Peak " + bytesText(trial->peakBytes) + " of " + bytesText(trial->limitBytes),
            "Estimated step " + secondsText(trial->stepSeconds), "Click to apply"};
}

void SizeChart::mouseReleaseEvent(QMouseEvent* event) {
    if (const SizedTrial* trial = trialAt(event->position()); trial && event->button() == Qt::LeftButton)
        onChosen_(*trial);
}

}  // namespace tidemark
