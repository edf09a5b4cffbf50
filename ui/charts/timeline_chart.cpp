#include "ui/charts/timeline_chart.h"

#include <QAction>
#include <QAreaSeries>
#include <QLineSeries>
#include <QPushButton>
#include <algorithm>

#include "analysis/memory/offload.h"
#include "analysis/step/compilation.h"
#include "src/document/notes.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double ribbonRow = 15;

/// Extends a curve by one column. A level that lasts longer gets a step; others get one point each.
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
    const Run& shown = result.evaluation.schedule.runs[run];
    const auto [index, repeat] = std::pair(shown.kernel, shown.repeat);
    const Kernel& kernel = step.kernels[index];
    const QString phase = repeat                            ? "recomputing"
                          : kernel.phase == Phase::Forward  ? "forward"
                          : kernel.phase == Phase::Backward ? "backward"
                                                            : "update";
    const QString path = literal(result.model->names.shorten(step.graph->calls[step.callOf(index)].path));
    const bool fused = !repeat && fusedWith(step, index).size() > 1;
    const QString name = fused ? literal(launchName(step, index)) + ", " + secondsText(launchSeconds(step, index))
                               : literal(kernel.name);
    return phase + (path.isEmpty() ? "" : (repeat ? " " : " of ") + path) + ": " + name;
}

TimelineChart::TimelineChart(Document& document, Use use)
    : BudgetPlot(document, {}, Scale::Time, Scale::Memory), use_(use) {
    setObjectName("timeline");
    setAccessibleName("Memory timeline");
    setMinimumHeight(130);
    // Each band is filled down to the axis, tallest first, which halves the points and leaves no seams.
    for (int band = categoryCount - 1; band >= 0; --band) {
        series_[band] = new QAreaSeries;
        series_[band]->setUpperSeries(new QLineSeries(series_[band]));
        attach(series_[band]);
        series_[band]->setPen(Qt::NoPen);
    }
    measured_ = addLine();
    connect(&document, &Document::selectionChanged, this, [this] {
        selectionStale_ = true;
        invalidate();
    });
    connect(&document, &Document::stateChanged, this, [this] {
        if (notes_ != document_.state().notes) invalidate();
    });
    if (use == Use::Window) addCommands();
    restore(use == Use::Report ? QJsonObject() : document.views().saved()["timeline"].toObject());
    if (use != Use::Window) return;
    addGestures();
    const auto save = [this] {
        return QJsonObject{
            {"by", stackingNames[static_cast<int>(stacking_)]}, {"from", zoom_.from}, {"span", zoom_.span}};
    };
    document.views().keep(this, "timeline", save, [this](const QJsonObject& saved) { restore(saved); });
}

void TimelineChart::restore(const QJsonObject& saved) {
    const double span = saved["span"].toDouble();
    zoom_ = {};
    if (span > 0) zoom_.show(saved["from"].toDouble(), span);
    Stacking stacking = stacking_;
    for (std::size_t i = 0; i < stackingNames.size(); ++i)
        if (saved["by"] == stackingNames[i]) stacking = static_cast<Stacking>(i);
    setStacking(stacking);
}

void TimelineChart::setStacking(Stacking stacking) {
    stacking_ = stacking;
    const QString title = QString("Memory by ") + stackingNames[static_cast<int>(stacking)];
    for (int i = 0; i < stackings_.size(); ++i) stackings_[i]->setChecked(i == static_cast<int>(stacking));
    if (stackingButton_) {
        stackingButton_->setText(title);
        stackingButton_->resize(stackingButton_->sizeHint());
        reserveTitle(stackingButton_->geometry().right());
    } else {
        setTitle(title);
    }
    bandsStale_ = true;
    invalidate();
}

void TimelineChart::changeEvent(QEvent* event) {
    bandsStale_ = bandsStale_ || event->type() == QEvent::PaletteChange;
    BudgetPlot::changeEvent(event);
}

void TimelineChart::readResult() {
    const auto before = std::exchange(shown_, document_.sharedResult());
    if (!before || before->model != shown_->model) {
        groups_.reset();
        notes_.clear();
        noted_.clear();
    }
    const auto& runs = shown_->evaluation.schedule.runs;
    totals_.resize(runs.size());
    for (int run = 0; run < runs.size(); ++run) totals_[run] = shown_->evaluation.totalAt(run);
    // The step without checkpoints, on this step's clock: it waits while this one recomputes.
    plainTotals_.resize(shown_->plan.empty() ? 0 : runs.size());
    for (int run = 0, kernel = 0; run < plainTotals_.size(); ++run) {
        if (!runs[run].repeat) kernel = runs[run].kernel;
        plainTotals_[run] = shown_->model->plain.totalAt(kernel);
    }
    withHost_ = offloadedByRun(shown_->evaluation.schedule);
    for (std::size_t run = 0; run < withHost_.size(); ++run) withHost_[run] += totals_[run];
    bandsStale_ = selectionStale_ = true;
    readNotes();
    readPlaces();
}

void TimelineChart::readSelection() {
    instantRun_ = shown_->runOf(document_.instant());
    bandsStale_ = bandsStale_ || stacking_ == Stacking::Tensor;
    selectedRuns_.clear();
    repeatedRuns_.clear();
    const Range ops = document_.selection().ops;
    if (!gestures_ || ops.empty() || ops.size() == shown_->model->step.graph->ops.count()) return;
    const auto& runs = shown_->evaluation.schedule.runs;
    for (int run = 0; run < runs.size(); ++run) {
        if (!ops.contains(shown_->model->step.kernels[runs[run].kernel].op.value)) continue;
        std::vector<Range>& ranges = runs[run].repeat ? repeatedRuns_ : selectedRuns_;
        if (ranges.empty() || ranges.back().end < run) ranges.push_back({run, run});
        ++ranges.back().end;
    }
}

void TimelineChart::readNotes() {
    if (notes_ != document_.state().notes) {
        notes_ = document_.state().notes;
        noted_.clear();
        for (const Note& note : notes_) noted_.push_back(instantOf(*shown_->model, note));
    }
    notedRuns_.clear();
    const auto& runs = shown_->evaluation.schedule.runs;
    for (const std::optional<Run>& instant : noted_) {
        int run = instant ? shown_->runOf(instant) : -1;
        // A recomputation that this plan does not make is shown at the kernel's first run.
        if (instant && runs[run].kernel != instant->kernel) run = shown_->runOf(Run{instant->kernel, false});
        notedRuns_.push_back(run);
    }
}

void TimelineChart::refresh() {
    if (shown_ != document_.sharedResult()) readResult();
    const Result& result = *shown_;
    const Evaluation& evaluation = result.evaluation;
    if (evaluation.live.empty()) return;
    if (notes_ != document_.state().notes) readNotes();
    if (std::exchange(selectionStale_, false)) readSelection();
    if (std::exchange(bandsStale_, false)) {
        if (stacking_ == Stacking::Module && !groups_)
            groups_.emplace(*result.model, TimelineBands::mostFor(result) - 1);
        bands_ = stacking_ == Stacking::Category ? TimelineBands::byCategory(result)
                 : stacking_ == Stacking::Module
                     ? TimelineBands::byModule(result, *groups_)
                     : TimelineBands::byTensor(result, instantRun_, document_.selection().ops);
    }

    // The axis is that of the step without checkpoints, so that a plan visibly lowers the curve.
    double top = std::max({result.model->plain.peakBytes, evaluation.peakBytes,
                           result.measured() ? result.measured()->peakBytes : Bytes{0}});
    const bool nearsDevice = result.model->nearsDevice();
    if (nearsDevice)
        top = std::max<double>(top, std::max({result.model->plainNeededBytes, result.deviceUse().neededBytes,
                                              result.step().setup.device.capacity}));
    if (const auto limit = static_cast<double>(document_.state().limit()); limit < 1.6 * top)
        top = std::max(top, limit);
    top = draggingBudget() ? values().bottom() : top * (1 + 22.0 / std::max(60, height() - 110));

    std::vector<LegendEntry> legend;
    for (int band = 0; band < categoryCount; ++band) {
        const auto& [label, color, copies] = bands_.bands[band];
        series_[band]->setVisible(!label.isEmpty());
        if (label.isEmpty()) continue;
        series_[band]->setColor(color);
        legend.push_back({label, color, LegendEntry::Patch, bytesText(bands_.live[instantRun_][band])});
    }
    if (nearsDevice) legend.push_back(OverheadBand::entryAt(result, instantRun_));
    if (!withHost_.empty()) legend.push_back({"Device plus offloaded tensors", theme().offloaded, LegendEntry::Line});
    measured_->setPen(QPen(theme().text, 1.2));
    if (result.measured()) legend.push_back({"Measured", theme().text, LegendEntry::Line});
    // Beside a report's own account of the memory, another instant's figures would only confuse.
    if (use_ == Use::Report)
        for (LegendEntry& entry : legend) entry.value.clear();
    // In the window the figures give way to the plot, since the read-out has them too.
    if (stackingButton_ && stacking_ != Stacking::Tensor) {
        const double room = width() - stackingButton_->width() - 24;
        if (drawLegend(nullptr, {}, room, legend).height() > legendRowHeight)
            for (LegendEntry& entry : legend) entry.value.clear();
    }
    setRibbonHeight(height() < 160 ? ribbonRow : 2 * ribbonRow);
    const double seconds = evaluation.endSeconds.back();
    // A marker that is dragged changes the step's time, and would run away from the pointer if the axis followed.
    const bool held = gestures_ && gestures_->dragging();
    setFrame({held ? values().left() : zoom_.from * seconds, 0, held ? values().width() : zoom_.span * seconds, top},
             std::move(legend));
    fillSeries();

    std::vector<int> columns(static_cast<std::size_t>(area().width()));
    for (int column = 0; column < columns.size(); ++column) columns[column] = runAt(area().left() + column + 0.5);
    modules_.layOut(result, columns);
    if (showAllButton_) {
        showAllButton_->setVisible(zoom_.span < 1);
        showAllButton_->move(2, qRound(ribbon().top()) + 7);
    }
}

int TimelineChart::runAt(double x) const {
    const auto& ends = shown_->evaluation.endSeconds;
    return std::min<int>(std::ranges::upper_bound(ends, toValue({x, 0}).x()) - ends.begin(), ends.size() - 1);
}

Range TimelineChart::runsAt(double left, double right) const {
    return {left <= area().left() && zoom_.from == 0 ? 0 : runAt(left), runAt(right) + 1};
}

int TimelineChart::tallestOf(Range runs) const {
    return static_cast<int>(std::max_element(totals_.begin() + runs.begin, totals_.begin() + runs.end) -
                            totals_.begin());
}

void TimelineChart::fillSeries() {
    std::array<QList<QPointF>, categoryCount> curves;
    QList<QPointF> plain, withHost, measured;
    overhead_.clear();
    // Each column shows its fullest instant, so that no peak is lost.
    const int columns = std::max(1, static_cast<int>(area().width() / 2));
    for (int column = 0; column < columns; ++column) {
        const double left = area().left() + area().width() * column / columns;
        const double right = area().left() + area().width() * (column + 1) / columns;
        const double from = toValue({left, 0}).x(), to = toValue({right, 0}).x();
        const Range runs = runsAt(left, right);
        const CategoryBytes& live = bands_.live[tallestOf(runs)];
        double level = 0;
        for (int band = 0; band < categoryCount; ++band) appendLevel(curves[band], from, to, level += live[band]);
        const auto appendHighest = [&](QList<QPointF>& curve, const std::vector<Bytes>& byRun) {
            const auto end = byRun.begin() + std::min<int>(runs.end, byRun.size());
            if (runs.begin < byRun.size())
                appendLevel(curve, from, to, *std::max_element(byRun.begin() + runs.begin, end));
        };
        if (shown_->model->nearsDevice())
            overhead_.addColumn(*shown_, totals_, runs, left, [this](Bytes bytes) {
                return toPixel({0, 1.0 * bytes}).y();
            });
        appendHighest(plain, plainTotals_);
        appendHighest(withHost, withHost_);
        if (shown_->measured()) appendHighest(measured, shown_->measured()->live);
    }
    for (int band = 0; band < categoryCount; ++band) {
        curves[band] << QPointF(values().right(), curves[band].back().y());
        setPoints(*series_[band]->upperSeries(), simplified(curves[band]));
    }
    plain_.clear();
    for (const QPointF& value : simplified(plain)) plain_ << toPixel(value);
    withHostCurve_.clear();
    for (const QPointF& value : simplified(withHost)) withHostCurve_ << toPixel(value);
    setPoints(*measured_, simplified(measured));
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

QRectF TimelineChart::moduleStrip() const {
    return ribbon().height() > ribbonRow ? ribbon().adjusted(0, 2, 0, 1 - ribbonRow) : QRectF();
}

std::vector<Pin> TimelineChart::pins() const {
    std::vector<Pin> pins;
    for (int note = 0; note < notedRuns_.size(); ++note) {
        if (notedRuns_[note] < 0) continue;
        QPointF centre = pixelOf(notedRuns_[note]);
        if (centre.x() < area().left() - 1 || centre.x() > area().right() + 1) continue;
        // Just under the curve, which leaves the room above it to the labels.
        centre.setY(std::min(centre.y() + pinRadius + 8, area().bottom() - pinRadius));
        const double aside = centre.x() < area().center().x() ? pinRadius : -pinRadius;
        while (std::ranges::any_of(pins,
                                   [&](const Pin& pin) { return QLineF(pin.centre, centre).length() < 2 * pinRadius; }))
            centre.rx() += aside;
        pins.push_back({note, centre});
    }
    return pins;
}

}  // namespace tidemark
