#include "ui/charts/frontier_chart.h"

#include <QKeyEvent>
#include <QLineSeries>
#include <QPainter>
#include <algorithm>
#include <cmath>

#include "src/document/notebook.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

LegendEntry legendOf(Strategy strategy) {
    const int index = static_cast<int>(strategy);
    return {literal(choiceOf(strategy).label), index < 4 ? theme().muted : theme().good,
            static_cast<LegendEntry::Mark>(LegendEntry::Square + index % 4)};
}

constexpr float overheadStrength = 0.5F;

/// The nearest free place for a mark's name, off the curve if that can be.
std::optional<QRectF> placeForName(QPointF mark, QSizeF size, const QRectF& bounds, const std::vector<QRectF>& taken,
                                   const QPolygonF& marks, const QPolygonF& curve) {
    const double left = -size.width() - 8;
    std::optional<QRectF> onCurve;
    for (const QPointF offset :
         {QPointF(8, -22), {left, -22}, {left, 6}, {8, 6}, {left + 20, -30}, {8, -38}, {left + 20, -46}}) {
        const QRectF box(mark + offset, size);
        if (!bounds.contains(box) ||
            std::ranges::any_of(taken, [&](const QRectF& other) { return other.intersects(box); }))
            continue;
        const auto away = [&](QPointF point) {
            return QLineF(point, {std::clamp(point.x(), box.left(), box.right()),
                                  std::clamp(point.y(), box.top(), box.bottom())})
                .length();
        };
        // It would pass for the name of a nearer mark.
        if (away(std::ranges::min(marks, {}, away)) < away(mark)) continue;
        if (std::ranges::none_of(curve, [&](QPointF point) { return box.contains(point); })) return box;
        if (!onCurve) onCurve = box;
    }
    return onCurve;
}

}  // namespace

QString optimalityText(const Frontier& frontier, Bytes peakBytes, double stepSeconds) {
    // A bound for a larger peak holds for every smaller one.
    const auto point = std::ranges::lower_bound(frontier.points, peakBytes, {}, &FrontierPoint::peakBytes);
    if (point == frontier.points.end() || point->leastStepSeconds <= 0) return {};
    const double gap = stepSeconds / point->leastStepSeconds - 1;
    return gap < 1e-9 ? "proven optimal" : "at most " + percentText(std::ceil(gap * 1000) / 1000) + " from optimal";
}

FrontierChart::FrontierChart(Document& document, Marked marked)
    : BudgetPlot(document, "Extra time by peak", Scale::Memory, Scale::Share),
      marked_(marked),
      bound_(addLine()),
      curve_(addLine()) {
    setObjectName("frontier");
    setAccessibleName("Frontier of peak memory against extra time");
    setMinimumSize(240, 130);
    setRenderHint(QPainter::Antialiasing);
    connect(&document, &Document::stateChanged, this, &FrontierChart::invalidate);
    connect(&document.search(), &Search::frontierChanged, this, &FrontierChart::invalidate);
    connect(&document.search(), &Search::strategiesChanged, this, &FrontierChart::invalidate);
}

QPointF FrontierChart::valueOf(Bytes peakBytes, double stepSeconds) const {
    return {static_cast<double>(peakBytes), std::max(0.0, stepSeconds / plainSeconds_ - 1)};
}

const std::vector<FrontierPoint>& FrontierChart::shownPoints() const {
    return onDevice_ ? document_.search().onDevice().points : document_.search().frontier().points;
}

Bytes FrontierChart::bytesOf(const Result& result) const {
    return onDevice_ ? result.deviceUse().neededBytes : result.evaluation.peakBytes;
}

QPointF FrontierChart::valueOf(const Result& result) const {
    return {static_cast<double>(bytesOf(result)), result.evaluation.extraTime()};
}

QPointF FrontierChart::pixelOf(Bytes peakBytes, double stepSeconds) const {
    return toPixel(valueOf(peakBytes, stepSeconds));
}

void FrontierChart::refresh() {
    const Search& search = document_.search();
    const Result& result = document_.result();
    const auto& points = search.frontier().points;
    const Evaluation& plain = document_.model().plain;
    if (search.current() || points.empty())
        plainSeconds_ = plain.stepSeconds > 0 ? plain.stepSeconds - plain.recomputedSeconds : 1;

    QList<QPointF> curve, bound;
    onDevice_ = document_.state().deviceDecides() && document_.model().nearsDevice();
    setTitle(onDevice_ ? "Extra time by memory needed" : "Extra time by peak");
    for (const FrontierPoint& point : shownPoints()) curve << valueOf(bytesOf(point), point.stepSeconds);
    for (const FrontierPoint& point : points)
        if (const double seconds = onDevice_ ? point.stepSeconds : point.leastStepSeconds; seconds > 0)
            bound << valueOf(point.peakBytes, seconds);
    auto low = static_cast<double>(onDevice_ ? document_.model().plainNeededBytes : plain.peakBytes);
    double high = low, top = 0.01;
    const auto include = [&](QPointF value) {
        low = std::min(low, value.x());
        high = std::max(high, value.x());
        top = std::max(top, value.y());
    };
    std::ranges::for_each(curve, include);
    if (onDevice_) std::ranges::for_each(bound, include);
    include(valueOf(result));
    const auto isForeign = [&](const Contender& plan) { return !plan.sharesSetupWith(document_.model()); };
    named_ = contendersOf(document_);
    std::erase_if(named_,
                  [&](const Contender& plan) { return plan.index < 0 || (marked_ == ThisSetup && isForeign(plan)); });
    for (const Contender& plan : named_) include(valueOf(*plan.result));

    std::vector<LegendEntry> legend;
    if (!search.strategies().empty() || width() > 460)
        legend.push_back({"Best plans", theme().accent, LegendEntry::Line});
    if (!bound.empty()) legend.push_back({onDevice_ ? "Tensors" : "Lower bound", theme().muted, LegendEntry::Dotted});
    if (onDevice_) legend.push_back({"Overhead", theme().tint(theme().overhead, overheadStrength)});
    const double slowestShown = std::max(0.6, 2 * top);
    for (const auto& [strategy, results] : search.strategies()) {
        legend.push_back(legendOf(strategy));
        for (const StrategyPoint& point : results)
            if (const QPointF value = valueOf(bytesOf(point), point.stepSeconds); value.y() <= slowestShown)
                include(value);
    }
    const double span = std::max(high - low, 0.1 * high);
    if (const auto limit = static_cast<double>(document_.state().limit());
        low - span / 2 < limit && limit < high + span / 2)
        include({limit, 0});

    const double left = std::max(0.0, std::min(low, high - span) - 0.06 * span);
    QRectF frame(left, 0, high + 0.06 * span - left, 1.2 * top);
    if (draggingBudget()) frame = values();
    setFrame(frame, std::move(legend));
    curve_->setPen(QPen(search.current() ? theme().accent : theme().border, 1.8));
    bound_->setPen(QPen(theme().muted, 1, Qt::DotLine));
    setPoints(*curve_, curve);
    setPoints(*bound_, bound);
}

FrontierChart::Target FrontierChart::targetAt(QPointF pixel) const {
    Target nearest;
    double distance = 24;
    const auto consider = [&](Target target) {
        const double away = QLineF(pixel, target.pixel).length();
        if (away >= distance) return;
        distance = away;
        nearest = target;
    };
    const Search& search = document_.search();
    for (const Contender& plan : named_) consider({.pixel = toPixel(valueOf(*plan.result)), .named = &plan});
    // A named plan's mark covers the points under it.
    if (!search.current() || distance < 8) return nearest;
    for (const FrontierPoint& point : shownPoints())
        consider({&point, nullptr, pixelOf(bytesOf(point), point.stepSeconds)});
    for (const auto& [strategy, results] : search.strategies())
        for (const StrategyPoint& point : results)
            consider({nullptr, &point, pixelOf(bytesOf(point), point.stepSeconds)});
    return nearest;
}

void FrontierChart::drawNamedPlans(QPainter& painter, std::vector<QRectF> taken) const {
    QPolygonF marks, curve;
    for (const Contender& plan : named_) {
        const QPointF at = toPixel(valueOf(*plan.result));
        if (plan.present) drawDot(painter, at, 9.5, theme().surface, theme().recomputed, 2);
        drawLetterMark(painter, at, plan.letter(), plan.color(), plan.sharesSetupWith(document_.model()));
        marks << at;
        taken.emplace_back(at - QPointF(7, 7), QSizeF(14, 14));
    }
    for (const QPointF& value : curve_->points()) curve << toPixel(value);
    for (const Contender& plan : named_) {
        const QString text = plan.shortName() + (plan.sharesSetupWith(document_.model()) ? "" : " (other setup)");
        const QSizeF size(textWidth(text, textFont(11, QFont::DemiBold)) + 8, 16);
        const QPointF at = toPixel(valueOf(*plan.result));
        if (const auto box = placeForName(at, size, area().adjusted(0, -4, 14, 0), taken, marks, curve))
            taken.push_back(drawTag(painter, box->center(), {}, *box, text, theme().text));
    }
}

void FrontierChart::drawOverhead(QPainter& painter) const {
    if (curve_->count() == 0) return;
    QPolygonF outline;
    for (const QPointF& value : bound_->points()) outline << toPixel(value);
    std::ranges::reverse(outline);
    for (const QPointF& value : curve_->points()) outline << toPixel(value);
    QColor wash = theme().overhead;
    wash.setAlphaF(overheadStrength);
    painter.save();
    painter.setPen(Qt::NoPen);
    painter.setBrush(wash);
    painter.drawPolygon(outline);
    painter.restore();
}

void FrontierChart::annotate(QPainter& painter) {
    const Theme& t = theme();
    const Search& search = document_.search();
    const QRectF inside = area().adjusted(-1, -1, 1, 1);
    if (onDevice_) drawOverhead(painter);
    drawBudget(painter);
    QPointF last(-10, -10);
    for (const QPointF& value : curve_->points()) {
        const QPointF pixel = toPixel(value);
        if (QLineF(last, pixel).length() < 7) continue;
        drawDot(painter, last = pixel, 2.2, curve_->color(), Qt::transparent);
    }
    for (const auto& [strategy, results] : search.strategies()) {
        const LegendEntry look = legendOf(strategy);
        for (const StrategyPoint& point : results)
            if (const QPointF pixel = pixelOf(bytesOf(point), point.stepSeconds); inside.contains(pixel))
                drawMark(painter, pixel, look.mark, look.color, point.applicable);
    }

    const QPointF here = toPixel(valueOf(document_.result()));
    const Target target = pointer() && !draggingBudget() ? targetAt(*pointer()) : Target{};
    const bool pointing = target.plan || target.strategy || target.named;
    const bool unnamed = std::ranges::none_of(named_, &Contender::present);
    const QRectF belowBudgetLabel = area().adjusted(0, 16, 12, 0);
    const double budgetLabelLeft = std::min(budgetLine().x1(), area().right() - 110);
    std::vector<QRectF> taken{{budgetLabelLeft, area().top(), 112, 16}};
    if (unnamed && !pointing)
        taken.push_back(drawTag(painter, here + QPointF(5, -4), Qt::AlignRight | Qt::AlignTop, belowBudgetLabel,
                                "This plan", t.text));
    drawNamedPlans(painter, std::move(taken));
    if (unnamed) drawDot(painter, here, 5, t.recomputed, t.surface, 2);
    if (!pointing) return;
    const QPointF value = toValue(target.pixel);
    drawDot(painter, target.pixel, target.named ? 9.5 : 5, Qt::transparent, t.text);
    drawTag(painter, target.pixel + QPointF(5, -6), Qt::AlignRight | Qt::AlignTop, belowBudgetLabel,
            bytesText(std::llround(value.x())) + ", +" + percentText(value.y()), t.text);
}

QStringList FrontierChart::explain(QPointF pixel) const {
    const Target target = targetAt(pixel);
    if (const Contender* plan = target.named)
        return {literal(plan->name), literal(describe(plan->result->model->step.setup)),
                sentenceCase(literal(plan->result->planInWords)), plan->present ? "" : "Click to switch to it"};
    if (const FrontierPoint* point = target.plan)
        return {"Click to adopt", literal(describe(document_.model().step, document_.model().stages, point->plan)),
                sentenceCase(optimalityText(document_.search().frontier(), point->peakBytes, point->stepSeconds))};
    if (!target.strategy) return {};
    return {legendOf(target.strategy->request.strategy).label,
            target.strategy->applicable ? "Click to adopt" : "PyTorch cannot apply this schedule. Click to view it"};
}

void FrontierChart::click(QPointF pixel) {
    const Target target = targetAt(pixel);
    if (target.named) usePlan(document_, target.named->index);
    if (target.plan) document_.adopt(*target.plan);
    if (target.strategy) document_.adoptStrategy(target.strategy->request);
}

void FrontierChart::keyPressEvent(QKeyEvent* event) {
    const std::vector<FrontierPoint>& points = shownPoints();
    const auto [same, larger] = std::ranges::equal_range(points, bytesOf(document_.result()), {},
                                                         [this](const FrontierPoint& point) { return bytesOf(point); });
    if (event->key() == Qt::Key_Left && same != points.begin())
        document_.adopt(same[-1]);
    else if (event->key() == Qt::Key_Right && larger != points.end())
        document_.adopt(*larger);
    else
        event->ignore();
}

}  // namespace tidemark
