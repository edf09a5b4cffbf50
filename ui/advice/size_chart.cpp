#include "ui/advice/size_chart.h"

#include <QLineSeries>
#include <QMouseEvent>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {

SizeChart::SizeChart(Quantity quantity, std::function<void(const SizedDigest&)> onChosen)
    : Plot({}, Scale::Count, quantity == Peak ? Scale::Memory : Scale::Count),
      quantity_(quantity),
      onChosen_(std::move(onChosen)),
      limit_(addLine()),
      checkpointed_(addLine()),
      plain_(addLine()) {
    setRenderHint(QPainter::Antialiasing);
    setMinimumSize(160, 100);
}

void SizeChart::setPoints(Largest largest, std::vector<SizePoint> points) {
    largest_ = std::move(largest);
    points_ = std::move(points);
    const double rate = largest_.checkpointed ? largest_.checkpointed->throughput : 1;
    period_ = rate >= 10 ? 1 : rate * 60 >= 10 ? 60 : 3600;
    const QString unit =
        QString(largest_.size.label == "batch" ? "Samples " : "Throughput ") + (period_ == 1    ? "a second,"
                                                                                : period_ == 60 ? "a minute,"
                                                                                                : "an hour,");
    const QString memory = !points_.empty() && points_[0].plain.neededBytes ? "Memory needed" : "Peak";
    setTitle((quantity_ == Peak ? memory : unit) + " by " + literal(largest_.size.label));
    invalidate();
}

QPointF SizeChart::valueOf(const SizedDigest& answer) const {
    return {static_cast<double>(answer.size),
            quantity_ == Peak ? static_cast<double>(answer.demand()) : answer.throughput * period_};
}

std::vector<const SizedDigest*> SizeChart::shownAnswers(bool checkpointed) const {
    std::vector<const SizedDigest*> answers;
    for (const SizePoint& point : points_) {
        const SizedDigest* answer =
            !checkpointed ? &point.plain : (point.checkpointed ? &*point.checkpointed : nullptr);
        if (answer && (quantity_ == Peak || answer->fits())) answers.push_back(answer);
    }
    return answers;
}

void SizeChart::refresh() {
    QList<QPointF> plain, checkpointed, limit;
    for (const SizedDigest* answer : shownAnswers(false)) plain << valueOf(*answer);
    for (const SizedDigest* answer : shownAnswers(true)) checkpointed << valueOf(*answer);
    const double right = 1.06 * (points_.empty() ? 1 : static_cast<double>(points_.back().plain.size));
    double top = 1.2 * QPolygonF(plain + checkpointed).boundingRect().bottom();
    std::vector<LegendEntry> legend;
    if (quantity_ == Peak && !points_.empty()) {
        const auto bytes = static_cast<double>(points_[0].plain.limitBytes);
        limit = {{0, bytes}, {right, bytes}};
        // What lies far above the limit would flatten what is near it.
        top = std::clamp(top, 1.25 * bytes, 1.8 * bytes);
        if (const auto out = std::ranges::find_if(plain, [&](QPointF point) { return point.y() > top; });
            out != plain.end()) {
            const auto inside = out - plain.begin();
            plain.resize(inside == 0 ? 0 : inside + 1);
            if (inside > 0) {
                const QLineF last(plain[inside - 1], plain[inside]);
                plain.back() = last.pointAt((top - last.y1()) / last.dy());
            }
        }
        legend = {{"Without", theme().kept, LegendEntry::Line},
                  {"With checkpoints", theme().recomputed, LegendEntry::Line}};
    }
    setFrame({0, 0, right, top}, std::move(legend));
    plain_->setPen(QPen(theme().kept, 1.8));
    checkpointed_->setPen(QPen(theme().recomputed, 1.8));
    limit_->setPen(QPen(theme().text, 1, Qt::DashLine));
    plain_->replace(plain);
    checkpointed_->replace(checkpointed);
    limit_->replace(limit);
}

/// The sizes that fit as they are, and those that checkpoints add.
void SizeChart::shadeWhatFits(QPainter& painter) const {
    double left = area().left();
    for (const bool checkpointed : {false, true}) {
        const std::optional<SizedDigest>& answer = checkpointed ? largest_.checkpointed : largest_.plain;
        const double right = answer ? toPixel(valueOf(*answer)).x() : left;
        QColor wash = checkpointed ? theme().recomputed : theme().kept;
        wash.setAlphaF(0.11F);
        painter.fillRect(QRectF(QPointF(left, area().top()), QPointF(right, area().bottom())), wash);
        if (const QString words = checkpointed ? "Fits with checkpoints" : "Fits as it is";
            textWidth(words, textFont(11)) + 12 < right - left)
            drawLabel(painter, {left, area().bottom() - 18, right - left, 16}, words, textFont(11), theme().muted,
                      Qt::AlignHCenter);
        left = right;
    }
}

void SizeChart::callOut(QPainter& painter, const SizedDigest& answer, const QString& text, Qt::Alignment side) const {
    const QPointF pixel = toPixel(valueOf(answer));
    drawDot(painter, pixel, 4.5, answer.plan == Plan() ? theme().kept : theme().recomputed, theme().surface);
    drawTag(painter, pixel + QPointF(0, side & Qt::AlignTop ? -8 : 8), side, area(),
            text.arg(literal(largest_.size.label), QString::number(answer.size)), theme().text);
}

void SizeChart::annotate(QPainter& painter) {
    shadeWhatFits(painter);
    const SizedDigest* fastest = nullptr;
    for (const bool checkpointed : {false, true}) {
        const QColor color = checkpointed ? theme().recomputed : theme().kept;
        for (const SizedDigest* answer : shownAnswers(checkpointed)) {
            if (!fastest || answer->throughput > fastest->throughput) fastest = answer;
            if (valueOf(*answer).y() > values().bottom()) continue;
            const QPointF pixel = toPixel(valueOf(*answer));
            drawDot(painter, pixel, 2.5, answer->fits() ? color : theme().surface, color, 1.2);
            if (answer->size == largest_.size.value) drawDot(painter, pixel, 5.5, Qt::transparent, theme().text, 1.2);
        }
    }
    if (quantity_ == Throughput && fastest) callOut(painter, *fastest, "Fastest: %1 %2", Qt::AlignTop);
    if (limit_->count() == 0) return;
    const SizedDigest& first = points_[0].plain;
    drawTag(painter, toPixel(limit_->at(0)) + QPointF(2, -2), Qt::AlignRight | Qt::AlignTop, area(),
            (first.neededBytes ? "Device " : "Budget ") + bytesText(first.limitBytes), theme().text);
    if (largest_.plain) callOut(painter, *largest_.plain, "%1 %2", Qt::AlignBottom | Qt::AlignRight);
    if (largest_.checkpointed && (!largest_.plain || largest_.checkpointed->size > largest_.plain->size))
        callOut(painter, *largest_.checkpointed, "%1 %2", Qt::AlignTop);
}

const SizedDigest* SizeChart::answerAt(QPointF pixel) const {
    const SizedDigest* nearest = nullptr;
    double distance = 14;
    for (const bool checkpointed : {false, true}) {
        for (const SizedDigest* answer : shownAnswers(checkpointed)) {
            const double away = QLineF(pixel, toPixel(valueOf(*answer))).length();
            if (away >= distance) continue;
            distance = away;
            nearest = answer;
        }
    }
    return nearest;
}

QStringList SizeChart::explain(QPointF pixel) const {
    const SizedDigest* answer = answerAt(pixel);
    if (!answer) return {};
    return {QString("%1 %2").arg(sentenceCase(literal(largest_.size.label)), QString::number(answer->size)),
            (answer->neededBytes ? "Needs " : "Peak ") + bytesText(answer->demand()) + " of " +
                bytesText(answer->limitBytes),
            "Estimated step " + secondsText(answer->stepSeconds), "Click to apply"};
}

void SizeChart::mouseReleaseEvent(QMouseEvent* event) {
    if (const SizedDigest* answer = answerAt(event->position()); answer && event->button() == Qt::LeftButton)
        onChosen_(*answer);
}

}  // namespace tidemark
