// The plan on the timeline: its checkpoints in the forward pass, and where the selection runs again.
#include <algorithm>

#include "ui/charts/timeline_chart.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double footHeight = 13;

}  // namespace

void TimelineChart::addGestures() {
    const auto gripOf = [this](int marker) {
        return QRectF(markerLine(marker).p2() - QPointF(6, footHeight), QSizeF(12, footHeight));
    };
    const auto addsAt = [this](QPointF point, double /*distance*/) {
        return area().contains(point) && point.y() > area().bottom() - footHeight &&
               point.x() < markerLine(static_cast<int>(placeRuns_.size()) - 1).x1();
    };
    const auto lineOf = [this](int place) {
        refreshIfStale();
        return markerLine(place);
    };
    gestures_.emplace(document_, *this, *viewport(),
                      MarkerPlaces{lineOf, gripOf, addsAt, {}, [this](QPointF point) {
                                       return area().adjusted(-6, 0, 0, 0).contains(point);
                                   }});
}

void TimelineChart::readPlaces() {
    const Stages& stages = shown_->model->stages;
    const auto& runs = shown_->evaluation.schedule.runs;
    placeRuns_.clear();
    if (stages.empty() || !shown_->applicable) return;
    for (int run = 0; run < runs.size() && placeRuns_.size() <= stages.size(); ++run) {
        if (runs[run].repeat) continue;
        if (placeRuns_.size() < stages.size() && runs[run].kernel == stages[placeRuns_.size()].kernels.begin)
            placeRuns_.push_back(run);
        if (runs[run].kernel + 1 == stages.back().kernels.end) placeRuns_.push_back(run + 1);
    }
}

QLineF TimelineChart::markerLine(int place) const {
    if (place < 0 || place >= placeRuns_.size() || shown_->model != document_.state().model) return {};
    const double x = bandOf({placeRuns_[place], placeRuns_[place]}).left();
    return {x, crowded_ ? area().bottom() - footHeight : area().top(), x, area().bottom()};
}

void TimelineChart::drawMarkers(QPainter& painter) {
    const Theme& t = theme();
    std::vector<int> markers = gestures_ ? gestures_->handles() : document_.state().marked.markers;
    std::erase_if(markers, [&](int marker) {
        const QLineF line = markerLine(marker);
        return line.isNull() || line.x1() < area().left() - 1 || line.x1() > area().right();
    });
    const auto xOf = [&](int marker) { return std::floor(markerLine(marker).x1()); };
    // Lines as dense as this would hide the curve, and leave nowhere to click on it.
    crowded_ = markers.size() > 4 && xOf(markers.back()) - xOf(markers.front()) < 14.0 * markers.size();
    const auto draw = [&](int marker, const QColor& color, bool full) {
        const double x = xOf(marker), top = full ? area().top() : area().bottom() - footHeight + 3;
        QColor line = color;
        if (color != t.accent && full) line.setAlphaF(0.45F);
        if (marker > 0) painter.fillRect(QRectF(x, top, 1, area().bottom() - top), line);
        if (full) drawMarkerHandle(painter, {x + 0.5, area().bottom()}, color);
    };
    double free = area().left();
    for (std::size_t i = 0; i < markers.size(); ++i) {
        const bool active = gestures_ && gestures_->isActive(markers[i]);
        draw(markers[i], active ? t.accent : t.critical, active || !crowded_);
        if (crowded_ || markers[i] == 0) continue;
        const QString text = bytesText(shown_->cuts[markers[i]].held);
        const double x = xOf(markers[i]), width = textWidth(text, textFont(11, QFont::DemiBold)) + 8;
        const bool fitsRight = x + width + 14 < (i + 1 < markers.size() ? xOf(markers[i + 1]) : area().right());
        if (fitsRight || x - width - 7 > free)
            drawTag(painter, {fitsRight ? x + 7 : x - 6, area().bottom() - 10},
                    fitsRight ? Qt::AlignRight : Qt::AlignLeft, area(), text, t.text);
        free = x + 7 + (fitsRight ? width : 0);
    }
    if (gestures_ && gestures_->offered() && gestures_->offered()->kind == PlanEdit::Kind::Add)
        draw(gestures_->offered()->at, t.accent, true);
}

/// An arrow from the selection's forward pass to its repeats.
void TimelineChart::drawRerun(QPainter& painter) {
    rerunLabel_.clear();
    if (repeatedRuns_.empty() || selectedRuns_.empty()) return;
    const Theme& t = theme();
    const QRectF first = bandOf(selectedRuns_.front());
    const QRectF again = bandOf({repeatedRuns_.front().begin, repeatedRuns_.back().end});
    const double y = std::round(area().bottom() - std::min(34.0, area().height() / 2)) + 0.5;
    const double from = std::max(area().left(), first.center().x()), to = std::min(area().right(), again.left());
    double seconds = 0;
    for (const Range runs : repeatedRuns_)
        for (int run = runs.begin; run < runs.end; ++run)
            seconds += shown_->step().kernels[shown_->evaluation.schedule.runs[run].kernel].seconds;
    rerunLabel_ = "Runs again here: " + secondsText(seconds);
    if (to < from) return;
    drawStroke(painter, {QPointF(from, y), QPointF(to, y)}, t.text, 1.2);
    if (from > area().left()) drawDot(painter, {from, y}, 2.5, t.text, t.surface, 1);
    if (to < area().right())
        drawStroke(painter, {QPointF(to - 5, y - 4), QPointF(to, y), QPointF(to - 5, y + 4)}, t.text, 1.2);
    const bool onArrow = to - from > textWidth(rerunLabel_, textFont(11, QFont::DemiBold)) + 30;
    drawTag(painter, {onArrow ? to - 10 : again.right() + 4, y}, onArrow ? Qt::AlignLeft : Qt::AlignRight, area(),
            rerunLabel_, t.text);
}

}  // namespace tidemark
