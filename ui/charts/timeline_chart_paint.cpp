#include <algorithm>
#include <cmath>

#include "ui/charts/timeline_chart.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

/// Updates within backward count as part of it: a divider for each would hide the chart.
std::vector<PhaseRuns> shownPhases(const std::vector<PhaseRuns>& phases) {
    std::vector<PhaseRuns> shown;
    for (const PhaseRuns& each : phases) {
        const bool followsBackward = !shown.empty() && shown.back().phase == Phase::Backward;
        const bool isClosingUpdate = each.phase == Phase::Update && &each == &phases.back();
        if (followsBackward && each.phase != Phase::Forward && !isClosingUpdate) {
            shown.back().runs.end = each.runs.end;
        } else {
            shown.push_back(each);
        }
    }
    return shown;
}

/// A pipeline's phases are cut where the rank changes.
std::vector<PhaseRuns> cutByRank(const std::vector<PhaseRuns>& phases, const std::vector<Run>& runs) {
    std::vector<PhaseRuns> cut;
    for (const PhaseRuns& each : phases) {
        cut.push_back(each);
        for (int run = each.runs.begin + 1; run < each.runs.end; ++run) {
            if (runs[run].rank == runs[run - 1].rank) continue;
            cut.back().runs.end = run;
            cut.push_back({each.phase, {run, each.runs.end}});
        }
    }
    return cut;
}

}  // namespace

void TimelineChart::drawPhases(QPainter& painter) const {
    const Evaluation& evaluation = document_.result().evaluation;
    const QFont font = textFont(10, QFont::Medium);
    for (const auto& [phase, runs] : cutByRank(shownPhases(evaluation.phases), evaluation.schedule.runs)) {
        const QRectF band = bandOf(runs) & area();
        if (runs.empty() || band.isEmpty()) continue;
        if (band.left() > area().left())
            painter.fillRect(QRectF(std::floor(band.left()), band.top(), 1, band.height()), QColor(128, 134, 144, 110));
        const QRectF strip(std::floor(band.left()), ribbon().bottom() - 13, band.width() - 1, 13);
        painter.fillRect(strip, theme().tint(theme().text, 0.05));
        const QString name = QString::fromUtf8(labelOf(phase));
        const QString rank = QString::number(evaluation.schedule.runs[runs.begin].rank + 1);
        const QStringList names =
            evaluation.pipeline ? QStringList{name + ", rank " + rank, "Rank " + rank, rank} : QStringList{name};
        const auto fits = [&](const QString& text) { return strip.width() > textWidth(text, font) + 2; };
        if (const auto longest = std::ranges::find_if(names, fits); longest != names.end())
            drawLabel(painter, strip, *longest, font, theme().muted, Qt::AlignHCenter);
    }
}

void TimelineChart::drawSelection(QPainter& painter) const {
    const auto draw = [&](const std::vector<Range>& ranges, const QColor& color, float strength) {
        std::vector<QRectF> bands;
        for (const Range runs : ranges) {
            const QRectF band = bandOf(runs);
            if (!bands.empty() && band.left() - bands.back().right() < 3)
                bands.back().setRight(band.right());
            else
                bands.push_back(band);
        }
        QColor wash = color;
        wash.setAlphaF(strength);
        for (QRectF band : bands) {
            band.setWidth(std::max(2.0, band.width()));
            band &= area();
            if (band.isEmpty()) continue;
            painter.fillRect(band, wash);
            painter.fillRect(QRectF(band.left(), area().bottom(), band.width(), 2), color);
        }
    };
    draw(selectedRuns_, theme().accent, 0.14F);
    draw(repeatedRuns_, theme().recomputed, 0.4F);
}

/// One tensor of a large model makes a band too thin to see, so its life is also a bar above the axis.
void TimelineChart::drawThinTensors(QPainter& painter) const {
    constexpr double thickness = 4;
    double y = area().bottom() - 3;
    for (const TimelineBands::Band& band : bands_.bands) {
        if (band.copies.empty() || area().bottom() - toPixel({0, 1.0 * band.copies[0].bytes}).y() >= thickness)
            continue;
        y -= thickness + 2;
        for (const Lifetime& copy : band.copies) {
            const QRectF life = bandOf({copy.first, copy.last + 1});
            const QRectF bar = QRectF(life.left(), y, std::max(thickness, life.width()), thickness) & area();
            if (!bar.isEmpty())
                drawRounded(painter, bar.adjusted(-0.5, -0.5, 0.5, 0.5), 2.5, band.color, theme().surface);
        }
    }
}

void TimelineChart::drawInstant(QPainter& painter, int run, const QColor& color) const {
    QPointF at = pixelOf(run);
    // A long run's middle can be out of view while the run is not.
    const QRectF band = bandOf({run, run + 1});
    if (band.right() < area().left() || band.left() > area().right()) return;
    at.setX(std::clamp(at.x(), area().left(), area().right()));
    painter.fillRect(QRectF(std::floor(at.x()), area().top(), 1, area().height()), color);
    drawDot(painter, at, 3.5, color, theme().surface);
}

QRectF TimelineChart::drawDeviceLine(QPainter& painter) const {
    const Bytes capacity = shown_->step().setup.device.capacity;
    const double y = std::floor(toPixel({0, 1.0 * capacity}).y()) + 0.5;
    const QColor color = shown_->runsOnDevice() ? theme().muted : theme().bad;
    drawStroke(painter, {QPointF(area().left(), y), QPointF(area().right(), y)}, color);
    return drawTag(painter, {area().right() - 4, y}, Qt::AlignLeft, area().adjusted(0, -8, 0, 0),
                   "Device " + bytesText(capacity), color);
}

/// Each label takes the first of its places that covers no label, pin or budget line, and best no curve either.
void TimelineChart::drawLabels(QPainter& painter) {
    const Evaluation& evaluation = shown_->evaluation;
    const QRectF bounds = area().adjusted(0, -8, 0, 0);
    const QLineF budget = budgetLine();
    labelBoxes_ = {drawBudget(painter)};
    std::vector<QRectF> obstacles{labelBoxes_[0], QRectF(budget.p1(), budget.p2()).adjusted(0, -1, 0, 1)};
    const bool deviceDecides = document_.state().deviceDecides(), nearsDevice = shown_->model->nearsDevice();
    if (nearsDevice && !deviceDecides) obstacles.push_back(labelBoxes_.emplace_back(drawDeviceLine(painter)));
    for (const Pin& pin : pins())
        obstacles.emplace_back(pin.centre - QPointF(pinRadius, pinRadius), QSizeF(2 * pinRadius, 2 * pinRadius));

    const QPointF top = plain_.empty() ? QPointF() : std::ranges::min(plain_, {}, &QPointF::y);
    const bool lowered = !plain_.empty() && pixelOf(runNear(top.x() + 1)).y() - top.y() > 6;
    if (lowered) obstacles.emplace_back(top - QPointF(5, 2), QSizeF(12, 10));

    const auto place = [&](QPointF point, const QString& text, const QColor& color, bool needed) {
        const QSizeF size(textWidth(text, textFont(11, QFont::DemiBold)) + 8, 16);
        const double aside = size.width() / 2 + 10, above = point.y() - 13;
        QRectF best;
        double leastCost = 1e9;
        for (const double y : {above, point.y(), budget.y1() - 10, budget.y1() + 10, point.y() + 13, point.y() + 31}) {
            for (const double x : {point.x(), point.x() + aside, point.x() - aside, point.x() + aside + 16,
                                   labelBoxes_[0].right() + aside}) {
                QRectF box({}, size);
                box.moveCenter({x, y});
                box.moveTo(qMax(bounds.left(), qMin(box.left(), bounds.right() - size.width())),
                           qMax(bounds.top(), qMin(box.top(), bounds.bottom() - size.height())));
                const QPointF nearest(std::clamp(point.x(), box.left(), box.right()),
                                      std::clamp(point.y(), box.top(), box.bottom()));
                const double distance = QLineF(point, nearest).length();
                const auto covered = [&](const QRectF& other) { return other.intersects(box); };
                const bool blocked = distance < 4 || std::ranges::any_of(obstacles, covered);
                if ((blocked ? 1000 : 0) + distance >= leastCost) continue;
                const auto crosses = [&](QPointF a, QPointF b) {
                    if (b.x() < box.left() || a.x() > box.right()) return false;
                    const auto yAt = [&](double at) {
                        return std::lerp(a.y(), b.y(),
                                         b.x() > a.x() ? std::clamp((at - a.x()) / (b.x() - a.x()), 0.0, 1.0) : 0);
                    };
                    const double left = yAt(box.left()), right = yAt(box.right());
                    return std::min(left, right) <= box.bottom() && std::max(left, right) >= box.top();
                };
                const bool onCurve = std::ranges::adjacent_find(plain_, crosses) != plain_.end();
                const bool onBands =
                    toPixel({0, 1.0 * totals_[tallestOf(runsAt(box.left(), box.right()))]}).y() < box.bottom();
                const double cost = (blocked ? 1000 : 0) + (onCurve ? 24 : 0) + (onBands ? 40 : 0) + distance;
                if (cost >= leastCost) continue;
                leastCost = cost;
                best = box;
            }
        }
        if (!needed && leastCost > 36) return;
        labelBoxes_.push_back(drawTag(painter, best.center(), {}, bounds, text, color));
        obstacles.push_back(best.adjusted(-2, 0, 2, 0));
    };

    const auto mark = [&](QPointF point, const QString& text, bool over, bool needed) {
        if (!area().adjusted(-1, -1, 1, 1).contains(point)) return;
        const QColor color = over ? theme().bad : theme().text;
        place(point, text, color, needed);
        drawDot(painter, point, 3.5, color, theme().surface);
        obstacles.emplace_back(point - QPointF(5, 5), QSizeF(10, 10));
    };
    const DeviceUse& use = shown_->deviceUse();
    if (nearsDevice)
        mark({pixelOf(use.fullestRun).x(), toPixel({0, 1.0 * use.neededBytes}).y()},
             // A budget bounds only the tensors, so the need may lie above it and fit.
             deviceDecides ? "Needs " + bytesText(use.neededBytes)
                           : "Uses " + bytesText(use.neededBytes) + " of the device's " +
                                 bytesText(shown_->step().setup.device.capacity),
             !shown_->runsOnDevice(), deviceDecides);
    mark(pixelOf(evaluation.peakRun), "Peak " + bytesText(evaluation.peakBytes), !deviceDecides && !shown_->fits(),
         true);
    if (lowered) place(top, "Without checkpoints", theme().muted, false);
}

std::pair<QStringList, std::vector<LegendEntry>> TimelineChart::readOut(QPointF pixel) const {
    const int run = runNear(pixel.x());
    std::vector<LegendEntry> entries;
    if (shown_->model->nearsDevice()) {
        entries = OverheadBand::partsAt(*shown_, run);
        entries.insert(entries.begin(), OverheadBand::entryAt(*shown_, run));
    }
    for (int band = categoryCount - 1; band >= 0; --band)
        if (const Bytes bytes = bands_.live[run][band]; bytes > 0)
            entries.push_back(
                {bands_.bands[band].label, bands_.bands[band].color, LegendEntry::Patch, bytesText(bytes)});
    if (!withHost_.empty())
        entries.push_back(
            {"On the host", theme().offloaded, LegendEntry::Line, bytesText(withHost_[run] - totals_[run])});
    if (!plainTotals_.empty())
        entries.push_back({"Without checkpoints", theme().faint, LegendEntry::Line, bytesText(plainTotals_[run])});
    if (shown_->measured() && run < shown_->measured()->live.size())
        entries.push_back({"Measured", theme().text, LegendEntry::Line, bytesText(shown_->measured()->live[run])});
    return {{bytesText(totals_[run]) + " at " + secondsText(toValue(pixel).x()), describeRun(*shown_, run)}, entries};
}

void TimelineChart::drawReadOut(QPainter& painter, QPointF pixel) const {
    constexpr double padding = 8, row = 15, widest = 330;
    const Theme& t = theme();
    const auto [heading, entries] = readOut(pixel);
    const QFont plain = textFont(11), strong = textFont(11, QFont::DemiBold);
    double inner = std::max(190.0, textWidth(heading[1], plain));
    for (const LegendEntry& entry : entries) inner = std::max(inner, textWidth(entry.label, plain) + 80);
    QRectF card(0, 0, std::min(widest, inner) + 2 * padding, (2.0 + entries.size()) * row + 12);
    const bool onRight = pixel.x() + 16 + card.width() < width();
    card.moveTo(std::round(std::max(0.0, onRight ? pixel.x() + 14 : pixel.x() - 14 - card.width())) + 0.5,
                std::round(std::max(0.0, std::min(area().top(), height() - card.height() - 1))) + 0.5);
    drawRounded(painter, card, 6, t.surface, t.border);
    QRectF line(card.left() + padding, card.top() + 5, card.width() - 2 * padding, row);
    drawLabel(painter, line, heading[0], textFont(12, QFont::DemiBold), t.text);
    line.translate(0, row);
    drawLabel(painter, line, heading[1], plain, t.muted, Qt::AlignLeft, Qt::ElideMiddle);
    line.translate(0, 2);
    for (const LegendEntry& entry : entries) {
        line.translate(0, row);
        drawMark(painter, {line.left() + 5, line.center().y()}, entry.mark, entry.color);
        drawLabel(painter, line.adjusted(15, 0, -60, 0), entry.label, plain, t.muted, Qt::AlignLeft, Qt::ElideMiddle);
        drawLabel(painter, line, entry.value, strong, t.text, Qt::AlignRight);
    }
}

void TimelineChart::annotate(QPainter& painter) {
    if (totals_.empty()) return;
    overhead_.paint(painter, area().right());
    drawPhases(painter);
    if (!moduleStrip().isEmpty()) modules_.paint(painter, moduleStrip(), gestures_ ? document_.selection() : Part{});
    drawSelection(painter);
    drawThinTensors(painter);
    if (!plain_.empty()) drawStroke(painter, plain_, theme().faint);
    if (!withHostCurve_.empty()) drawStroke(painter, withHostCurve_, theme().offloaded);
    drawMarkers(painter);
    drawRerun(painter);
    if (document_.instant()) drawInstant(painter, instantRun_, gestures_ ? theme().accent : theme().muted);
    drawLabels(painter);
    const std::vector<Pin> shown = pins();
    for (const Pin& pin : shown) drawStroke(painter, {pixelOf(notedRuns_[pin.note]), pin.centre}, theme().text);
    for (const Pin& pin : shown) drawPin(painter, pin);

    if (gestures_ && (gestures_->dragging() || gestures_->offered())) return;
    if (dragging_ && dragging_->moved) {
        QColor wash = theme().accent;
        wash.setAlphaF(0.16F);
        const QRectF swept(QPointF(dragging_->from, area().top()), QPointF(dragging_->to, area().bottom()));
        if (dragging_->sweeps) drawRounded(painter, swept.normalized() & area(), 0, wash, theme().accent);
    } else if (pointer() && area().contains(*pointer()) && !draggingBudget() && noteUnder(shown, *pointer()) < 0) {
        drawInstant(painter, runNear(pointer()->x()), theme().muted);
        drawReadOut(painter, *pointer());
    }
}

}  // namespace tidemark
