#include "ui/charts/plot.h"

#include <QGraphicsLayout>
#include <QHelpEvent>
#include <QLineSeries>
#include <QToolTip>
#include <QValueAxis>
#include <algorithm>
#include <cmath>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double plotInset = 12, plotRightMargin = 16, plotBottomMargin = 22;

}  // namespace

Plot::Plot(QString title, Scale across, Scale up)
    : title_(std::move(title)), across_(across), up_(up), x_(new QValueAxis), y_(new QValueAxis) {
    setFrameShape(QFrame::NoFrame);
    setViewportUpdateMode(QGraphicsView::NoViewportUpdate);
    setInteractive(false);
    viewport()->setMouseTracking(true);
    viewport()->setAutoFillBackground(false);
    viewport()->setAttribute(Qt::WA_OpaquePaintEvent);
    scene()->setItemIndexMethod(QGraphicsScene::NoIndex);
    chart()->legend()->hide();
    chart()->setBackgroundVisible(false);
    chart()->setMargins({});
    chart()->layout()->setContentsMargins(0, 0, 0, 0);
    for (QValueAxis* axis : {x_, y_}) {
        axis->setTickCount(2);
        axis->setLabelsVisible(false);
        axis->setVisible(false);
        chart()->addAxis(axis, axis == x_ ? Qt::AlignBottom : Qt::AlignLeft);
    }
}

void Plot::attach(QAbstractSeries* series) {
    chart()->addSeries(series);
    series->attachAxis(x_);
    series->attachAxis(y_);
}

QLineSeries* Plot::addLine() {
    auto* line = new QLineSeries;
    attach(line);
    return line;
}

void Plot::setPoints(QLineSeries& line, const QList<QPointF>& points) {
    if (line.points() != points) line.replace(points);
}

QList<QPointF> Plot::simplified(const QList<QPointF>& curve) const {
    if (curve.size() < 3) return curve;
    const double tolerance = values_.height() / area_.height() / 3;
    const qsizetype highest = std::ranges::max_element(curve, {}, &QPointF::y) - curve.begin();
    QList<QPointF> kept{curve.front()};
    // The slopes from the last point kept that pass near enough to every point since.
    double least = -INFINITY, most = INFINITY;
    for (qsizetype i = 1; i + 1 < curve.size(); ++i) {
        const QPointF own = curve[i] - kept.back(), next = curve[i + 1] - kept.back();
        if (own.x() > 0) {
            least = std::max(least, (own.y() - tolerance) / own.x());
            most = std::min(most, (own.y() + tolerance) / own.x());
        }
        if (i != highest && own.x() > 0 && least * next.x() <= next.y() && next.y() <= most * next.x()) continue;
        kept << curve[i];
        least = -INFINITY;
        most = INFINITY;
    }
    return kept << curve.back();
}

void Plot::setFrame(const QRectF& values, std::vector<LegendEntry> legend) {
    legend_ = std::move(legend);
    const double afterTitle = plotInset + textWidth(title_, textFont(12, QFont::DemiBold)) + 20;
    const double legendWidth = drawLegend(nullptr, {}, width() - 2 * plotInset, legend_).width();
    // A long legend takes the title's place rather than another row; a short one goes below it.
    titled_ = afterTitle + legendWidth <= width() - plotInset || legendWidth < 3 * afterTitle;
    legendCorner_ = !titled_                                          ? QPointF(plotInset, 6)
                    : afterTitle + legendWidth <= width() - plotInset ? QPointF(afterTitle, 6)
                                                                      : QPointF(plotInset, 26);
    if (titleEnd_ > 0) legendCorner_ = {titleEnd_ + 8, 6};
    const double legendHeight = drawLegend(nullptr, {}, width() - plotInset - legendCorner_.x(), legend_).height();
    const double top = std::max(24.0, legendCorner_.y() + legendHeight) + 8;
    const double left = up_ == Scale::Memory ? 64 : 46;
    const QRectF area(left, top, std::max(1.0, width() - left - plotRightMargin),
                      std::max(1.0, height() - top - ribbon().height() - plotBottomMargin));
    if (std::exchange(area_, area) != area) chart()->setPlotArea(area);

    values_ = values;
    if (!(values_.width() > 0)) values_.setWidth(1);
    if (!(values_.height() > 0)) values_.setHeight(1);
    x_->setRange(values_.left(), values_.right());
    y_->setRange(values_.top(), values_.bottom());
}

QPointF Plot::toPixel(QPointF value) const {
    return {area_.left() + (value.x() - values_.left()) / values_.width() * area_.width(),
            area_.bottom() - (value.y() - values_.top()) / values_.height() * area_.height()};
}

QPointF Plot::toValue(QPointF pixel) const {
    return {values_.left() + (pixel.x() - area_.left()) / area_.width() * values_.width(),
            values_.top() + (area_.bottom() - pixel.y()) / area_.height() * values_.height()};
}

void Plot::invalidate() {
    stale_ = true;
    viewport()->update();
}

void Plot::refreshIfStale() {
    if (!std::exchange(stale_, false)) return;
    refresh();
    chart()->layout()->activate();
}

bool Plot::event(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) invalidate();
    return QChartView::event(event);
}

bool Plot::viewportEvent(QEvent* event) {
    if (event->type() == QEvent::Paint || event->isPointerEvent()) refreshIfStale();
    if (event->type() != QEvent::ToolTip) return QChartView::viewportEvent(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    refreshIfStale();
    QToolTip::showText(help->globalPos(), toolTipOf(explain(help->pos())), this);
    return true;
}

void Plot::resizeEvent(QResizeEvent* event) {
    QChartView::resizeEvent(event);
    invalidate();
}

void Plot::drawBackground(QPainter* painter, const QRectF& /*exposed*/) {
    const Theme& t = theme();
    const QFont font = textFont(11);
    painter->fillRect(rect(), t.surface);
    if (titled_)
        drawLabel(*painter, {plotInset, 0, width() - 2 * plotInset, 30}, title_, textFont(12, QFont::DemiBold), t.text);
    drawLegend(painter, legendCorner_, width() - plotInset - legendCorner_.x(), legend_);
    for (const Tick& tick :
         ticksOf(up_, values_.top(), values_.bottom(), std::min(9, static_cast<int>(area_.height() / 24)))) {
        const double y = std::floor(toPixel({0, tick.value}).y());
        painter->fillRect(QRectF(area_.left(), y, area_.width(), 1), t.divider);
        drawLabel(*painter, {0, y - 8, area_.left() - 8, 16}, tick.label, font, t.muted, Qt::AlignRight);
    }
    for (const Tick& tick :
         ticksOf(across_, values_.left(), values_.right(), std::min(12, static_cast<int>(area_.width() / 58)))) {
        const double x = std::floor(toPixel({tick.value, 0}).x());
        painter->fillRect(QRectF(x, ribbon().bottom(), 1, 4), t.border);
        if (x + textWidth(tick.label, font) / 2 < width())
            drawLabel(*painter, {x - 40, ribbon().bottom() + 4, 80, 16}, tick.label, font, t.muted, Qt::AlignHCenter);
    }
    painter->fillRect(QRectF(area_.left(), area_.bottom(), area_.width(), 1), t.border);
}

void Plot::drawForeground(QPainter* painter, const QRectF& /*exposed*/) {
    annotate(*painter);
}

}  // namespace tidemark
