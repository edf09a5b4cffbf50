#include "ui/charts/timeline_chart.h"

#include <QAreaSeries>
#include <QKeyEvent>
#include <QLineSeries>
#include <algorithm>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

/// Extends a curve by one column. A level that lasts longer gets a step; others get one point each, since QtCharts
/// pays for every corner.
void appendLevel(QList<QPointF>& curve, double from, double to, double level) {
    const qsizetype count = curve.size();
    if (count > 1 && curve[count - 1].y() == level && curve[count - 2].y() == level)
        curve.back().setX(to);
    else
        curve << QPointF(count == 0 || curve.back().y() != level ? from : to, level);
}

double startSeconds(const Evaluation& evaluation, int run) {
    return run > 0 ? evaluation.endSeconds[run - 1] : 0;
}

}  // namespace

QString describeRun(const Result& result, int run) {
    const Step& step = result.model->step;
    const auto [index, repeat] = result.evaluation.schedule.runs[run];
    const Kernel& kernel = step.kernels[index];
    const QString phase = repeat                            ? "recomputing"
                          : kernel.phase == Phase::Forward  ? "forward"
                          : kernel.phase == Phase::Backward ? "backward"
                                                            : "update";
    const QString path = literal(step.graph->calls[step.callOf(index)].path);
    return phase + (path.isEmpty() ? "" : (repeat ? " " : " of ") + path) + ": " + literal(kernel.name);
}

TimelineChart::TimelineChart(Document& document) : BudgetPlot(document, "Memory", Scale::Time, Scale::Memory) {
    setObjectName("timeline");
    setAccessibleName("Memory timeline");
    setMinimumHeight(130);
    // Each band is filled down to the axis, tallest first, which halves the points and leaves no seams.
    for (int band = categoryCount - 1; band >= 0; --band) {
        bands_[band] = new QAreaSeries;
        bands_[band]->setUpperSeries(new QLineSeries(bands_[band]));
        attach(bands_[band]);
        bands_[band]->setPen(Qt::NoPen);
    }
    measured_ = addLine();
    connect(&document, &Document::selectionChanged, this, &TimelineChart::invalidate);
    connect(&document, &Document::opened, this, [this] { zoom_ = {}; });
}

void TimelineChart::refresh() {
    const Result& result = document_.result();
    const Evaluation& evaluation = result.evaluation;
    if (evaluation.live.empty()) return;

    // The axis is that of the step without checkpoints, so that a plan visibly lowers the curve.
    double top = std::max(
        {result.model->plain.peakBytes, evaluation.peakBytes, result.measured ? result.measured->peakBytes : Bytes{0}});
    if (const auto limit = static_cast<double>(document_.state().limit()); limit < 1.6 * top)
        top = std::max(top, limit);
    top = draggingBudget() ? values().bottom() : top * (1 + 24.0 / std::max(60, height() - 95));

    std::vector<LegendEntry> legend;
    const CategoryBytes& live = evaluation.live[result.runOf(document_.instant())];
    for (int band = 0; band < categoryCount; ++band) {
        bands_[band]->setColor(theme().bands[band]);
        const auto present = [&](const CategoryBytes& bytes) { return bytes[band] > 0; };
        if (std::ranges::any_of(evaluation.live, present))
            legend.push_back({literal(labelOf(static_cast<Category>(band))), theme().bands[band], LegendEntry::Patch,
                              bytesText(live[band])});
    }
    measured_->setPen(QPen(theme().text, 1.2));
    if (result.measured) legend.push_back({"Measured", theme().text, LegendEntry::Line});
    const double seconds = evaluation.endSeconds.back();
    setFrame({zoom_.from * seconds, 0, zoom_.span * seconds, top}, std::move(legend));
    fillSeries();
}

Range TimelineChart::runsAt(double left, double right) const {
    const auto& ends = document_.result().evaluation.endSeconds;
    const auto runAt = [&](double x) {
        return std::min<int>(std::ranges::upper_bound(ends, toValue({x, 0}).x()) - ends.begin(), ends.size() - 1);
    };
    return {left <= area().left() && zoom_.from == 0 ? 0 : runAt(left), runAt(right) + 1};
}

int TimelineChart::tallestOf(Range runs) const {
    const Evaluation& evaluation = document_.result().evaluation;
    int tallest = runs.begin;
    for (int run = runs.begin + 1; run < runs.end; ++run)
        if (evaluation.totalAt(run) > evaluation.totalAt(tallest)) tallest = run;
    return tallest;
}

void TimelineChart::fillSeries() {
    const Result& result = document_.result();
    std::array<QList<QPointF>, categoryCount> curves;
    QList<QPointF> plain, measured;
    // The step without checkpoints, on this step's clock: it waits while this one recomputes.
    const auto& schedule = result.evaluation.schedule.runs;
    std::vector<Bytes> plainLive(result.plan.empty() ? 0 : schedule.size());
    for (int run = 0, kernel = 0; run < plainLive.size(); ++run) {
        if (!schedule[run].repeat) kernel = schedule[run].kernel;
        plainLive[run] = result.model->plain.totalAt(kernel);
    }
    // Each column shows its fullest instant, so that no peak is lost.
    const int columns = std::max(1, static_cast<int>(area().width() / 2));
    for (int column = 0; column < columns; ++column) {
        const double left = area().left() + area().width() * column / columns;
        const double right = area().left() + area().width() * (column + 1) / columns;
        const double from = toValue({left, 0}).x(), to = toValue({right, 0}).x();
        const Range runs = runsAt(left, right);
        const CategoryBytes& live = result.evaluation.live[tallestOf(runs)];
        double level = 0;
        for (int band = 0; band < categoryCount; ++band) appendLevel(curves[band], from, to, level += live[band]);
        const auto appendHighest = [&](QList<QPointF>& curve, const std::vector<Bytes>& byRun) {
            const auto end = byRun.begin() + std::min<int>(runs.end, byRun.size());
            if (runs.begin < byRun.size())
                appendLevel(curve, from, to, *std::max_element(byRun.begin() + runs.begin, end));
        };
        appendHighest(plain, plainLive);
        if (result.measured) appendHighest(measured, result.measured->live);
    }
    for (int band = 0; band < categoryCount; ++band) {
        curves[band] << QPointF(values().right(), curves[band].back().y());
        setPoints(*bands_[band]->upperSeries(), curves[band]);
    }
    plain_.clear();
    for (const QPointF& value : plain) plain_ << toPixel(value);
    setPoints(*measured_, measured);
}

QRectF TimelineChart::bandOf(Range runs) const {
    const Evaluation& evaluation = document_.result().evaluation;
    return {QPointF(toPixel({startSeconds(evaluation, runs.begin), 0}).x(), area().top()),
            QPointF(toPixel({startSeconds(evaluation, runs.end), 0}).x(), area().bottom())};
}

QPointF TimelineChart::pixelOf(int run) const {
    const auto total = static_cast<double>(document_.result().evaluation.totalAt(run));
    return {bandOf({run, run + 1}).center().x(), toPixel({0, total}).y()};
}

void TimelineChart::drawPhases(QPainter& painter) const {
    const Evaluation& evaluation = document_.result().evaluation;
    const QFont font = textFont(10, QFont::Medium);
    for (const auto& [runs, name] :
         {std::pair{evaluation.forward, "Forward"}, {evaluation.backward, "Backward"}, {evaluation.update, "Update"}}) {
        const QRectF band = bandOf(runs) & area();
        if (runs.empty() || band.isEmpty()) continue;
        if (band.left() > area().left())
            painter.fillRect(QRectF(std::floor(band.left()), band.top(), 1, band.height()), QColor(128, 134, 144, 110));
        const QRectF strip(std::floor(band.left()) + 1, ribbon().top() + 1, band.width() - 1, ribbon().height() - 1);
        painter.fillRect(strip, theme().tint(theme().text, 0.06));
        if (strip.width() > textWidth(name, font) + 2)
            drawLabel(painter, strip, name, font, theme().muted, Qt::AlignHCenter);
    }
}

void TimelineChart::drawSelection(QPainter& painter) const {
    const Result& result = document_.result();
    const Range ops = document_.selection().ops;
    if (ops.empty() || ops.size() == result.model->step.graph->ops.count()) return;
    std::vector<QRectF> bands;
    const auto& runs = result.evaluation.schedule.runs;
    for (int run = 0; run < runs.size(); ++run) {
        if (!ops.contains(result.model->step.kernels[runs[run].kernel].op.value)) continue;
        const QRectF band = bandOf({run, run + 1});
        if (!bands.empty() && band.left() - bands.back().right() < 3)
            bands.back().setRight(band.right());
        else
            bands.push_back(band);
    }
    QColor wash = theme().accent;
    wash.setAlphaF(0.14F);
    for (QRectF band : bands) {
        band.setWidth(std::max(2.0, band.width()));
        band &= area();
        painter.fillRect(band, wash);
        painter.fillRect(QRectF(band.left(), area().bottom(), band.width(), 3), theme().accent);
    }
}

void TimelineChart::drawInstant(QPainter& painter, int run, const QColor& color, bool named) const {
    const QPointF at = pixelOf(run);
    if (at.x() < area().left() || at.x() > area().right()) return;
    painter.fillRect(QRectF(std::floor(at.x()), area().top(), 1, area().height()), color);
    drawDot(painter, at, 3.5, color, theme().surface);
    if (!named) return;
    const QString text =
        bytesText(document_.result().evaluation.totalAt(run)) + " · " + describeRun(document_.result(), run);
    const bool onLeft = at.x() > area().center().x();
    drawTag(painter, QPointF(at.x() + (onLeft ? -3 : 3), area().top()),
            (onLeft ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignBottom, area(), text, theme().text);
}

void TimelineChart::annotate(QPainter& painter) {
    const Result& result = document_.result();
    const Evaluation& evaluation = result.evaluation;
    if (evaluation.live.empty()) return;
    drawPhases(painter);
    drawSelection(painter);
    drawBudget(painter);
    if (!plain_.empty()) {
        drawStroke(painter, plain_, theme().faint);
        const QPointF top = std::ranges::min(plain_, {}, &QPointF::y);
        if (!pointer() && pixelOf(evaluation.peakRun).y() - top.y() > 30 && std::abs(budgetLine().y1() - top.y()) > 6)
            drawTag(painter, top + QPointF(14, -2), Qt::AlignRight, area(), "Without checkpoints", theme().muted);
    }

    if (const QPointF peak = pixelOf(evaluation.peakRun); area().adjusted(-1, -1, 1, 1).contains(peak)) {
        const QColor color = evaluation.peakBytes > document_.state().limit() ? theme().bad : theme().text;
        // Clear of the budget's label, which is at the left.
        drawTag(painter, peak - QPointF(0, 5), Qt::AlignTop, area().adjusted(125, -8, 0, 0),
                "Peak " + bytesText(evaluation.peakBytes), color);
        drawDot(painter, peak, 3.5, color, theme().surface);
    }
    if (document_.instant()) drawInstant(painter, result.runOf(document_.instant()), theme().accent, false);
    if (pointer() && area().contains(*pointer()) && !draggingBudget())
        drawInstant(painter, tallestOf(runsAt(pointer()->x() - 1, pointer()->x() + 1)), theme().muted, true);
}

void TimelineChart::click(QPointF pixel) {
    const Evaluation& evaluation = document_.result().evaluation;
    if (!area().contains(pixel) || evaluation.live.empty()) return;
    const bool atPeak = std::abs(pixel.x() - pixelOf(evaluation.peakRun).x()) < 4;
    const Run& run = evaluation.schedule.runs[tallestOf(runsAt(pixel.x() - 1, pixel.x() + 1))];
    document_.selectInstant(atPeak ? std::nullopt : std::optional(run));
}

void TimelineChart::wheelEvent(QWheelEvent* event) {
    zoom_.wheel(*event, (event->position().x() - area().left()) / area().width());
    invalidate();
}

void TimelineChart::keyPressEvent(QKeyEvent* event) {
    const Result& result = document_.result();
    const auto& runs = result.evaluation.schedule.runs;
    if (event->key() == Qt::Key_Escape) return document_.selectInstant({});
    if ((event->key() == Qt::Key_Left || event->key() == Qt::Key_Right) && !runs.empty()) {
        const int next = result.runOf(document_.instant()) + (event->key() == Qt::Key_Left ? -1 : 1);
        return document_.selectInstant(runs[std::clamp<int>(next, 0, runs.size() - 1)]);
    }
    event->setAccepted(zoom_.key(*event, pointer() ? (pointer()->x() - area().left()) / area().width() : 0.5));
    invalidate();
}

}  // namespace tidemark
