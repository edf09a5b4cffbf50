#include "ui/profile/roofline_chart.h"

#include <QPainter>
#include <cmath>
#include <map>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double rooflineGutter = 84;

QString decimalRateText(double rate, const char* unit = "FLOP/s") {
    static const QStringList prefixes{"", "k", "M", "G", "T", "P", "E"};
    const int thousands = std::clamp(static_cast<int>(std::log10(rate * 1.001) / 3), 0, 6);
    return QString::number(rate / std::pow(1000, thousands), 'g', 3) + ' ' + prefixes[thousands] + unit;
}

}  // namespace

double RooflineChart::roofAt(double intensity) const {
    return std::min(std::log10(chart_->flopsPerSecond), intensity + std::log10(chart_->bytesPerSecond));
}

void RooflineChart::display(const Roofline& chart) {
    chart_ = &chart;
    const double ridge = std::log10(chart.flopsPerSecond / chart.bytesPerSecond);
    double least = ridge - 1, most = ridge + 0.5;
    for (const Bottleneck& point : chart.points) {
        if (point.load.flopsPerByte() <= 0) continue;
        least = std::min(least, std::log10(point.load.flopsPerByte()));
        most = std::max(most, std::log10(point.load.flopsPerByte()));
    }
    least = std::floor(least - 0.1);
    const double top = std::log10(chart.flopsPerSecond) + 0.5, bottom = roofAt(least) - 1.5;
    decades_ = {QPointF(least, bottom), QPointF(most + 0.3, top)};

    std::map<std::tuple<long, long, Bound>, Circle> bySpot;
    total_ = {};
    for (const Bottleneck& point : chart.points) {
        const Load& load = point.load;
        if (load.seconds <= 0) continue;
        Circle spot;
        if (load.flopsPerByte() > 0) spot.intensity = std::log10(load.flopsPerByte());
        const double flops =
            spot.intensity ? load.matrixFlops : std::pow(10, least) * static_cast<double>(load.bytesMoved);
        // Masked attention counts products that it skips, which would put it above the roof.
        spot.rate = std::clamp(std::log10(std::max(1.0, flops / load.seconds)), bottom + 0.1,
                               roofAt(spot.intensity.value_or(least)));
        const std::tuple key(std::lround(30 * spot.intensity.value_or(least - 1)), std::lround(12 * spot.rate),
                             load.bound());
        Circle& circle = bySpot.try_emplace(key, spot).first->second;
        circle.load.add(load);
        circle.members.push_back(&point);
        total_.add(load);
    }
    circles_.clear();
    for (auto& [key, circle] : bySpot) circles_.push_back(std::move(circle));
    std::ranges::stable_sort(circles_, std::greater<>(), [](const Circle& circle) { return circle.load.seconds; });
    update();
}

QRectF RooflineChart::area() const {
    constexpr double left = 92 + rooflineGutter;
    return {left, 26, std::max(1.0, width() - left - 16), std::max(1.0, height() - 52.0)};
}

QPointF RooflineChart::pixelOf(double intensity, double rate) const {
    return {area().left() + (intensity - decades_.left()) / decades_.width() * area().width(),
            area().bottom() - (rate - decades_.top()) / decades_.height() * area().height()};
}

QPointF RooflineChart::centreOf(int item) const {
    const Circle& circle = circles_[item];
    return pixelOf(circle.intensity.value_or(decades_.left()), circle.rate) -
           QPointF(circle.intensity ? 0 : rooflineGutter / 2, 0);
}

double RooflineChart::radiusOf(const Circle& circle) const {
    return std::max(2.5, area().height() / 8 * std::sqrt(circle.load.seconds / total_.seconds));
}

int RooflineChart::itemAt(QPointF pixel) const {
    for (int item = itemCount() - 1; item >= 0; --item) {
        if (QLineF(pixel, centreOf(item)).length() <= radiusOf(circles_[item]) + 1) return item;
    }
    return -1;
}

QStringList RooflineChart::explain(int item) const {
    const Circle& circle = circles_[item];
    const std::size_t others = circle.members.size() - 1;
    return explainLoad(circle.members.front()->name + (others > 0 ? " and " + std::to_string(others) + " more" : ""),
                       circle.load);
}

void RooflineChart::drawRoofAndAxes(QPainter& painter) const {
    const Theme& t = theme();
    const QFont font = textFont(11);
    const QRectF frame = area();
    const double left = frame.left() - rooflineGutter;
    const int stride = static_cast<int>(std::ceil(decades_.height() * 18 / frame.height()));
    for (int decade = static_cast<int>(std::ceil(decades_.top())); decade <= decades_.bottom(); decade += stride) {
        const double y = std::floor(pixelOf(0, decade).y());
        painter.fillRect(QRectF(frame.left(), y, frame.width(), 1), t.divider);
        drawLabel(painter, {0, y - 8, left - 8, 16}, decimalRateText(std::pow(10, decade)), font, t.muted,
                  Qt::AlignRight);
    }
    const double unitWidth =
        drawLabel(painter, {0, frame.bottom() + 5, frame.right(), 16}, "FLOP per byte", font, t.muted, Qt::AlignRight);
    for (int decade = static_cast<int>(decades_.left()) + 1; decade <= decades_.right(); ++decade) {
        const double x = std::floor(pixelOf(decade, 0).x());
        painter.fillRect(QRectF(x, frame.bottom(), 1, 4), t.border);
        if (x + 20 < frame.right() - unitWidth)
            drawLabel(painter, {x - 40, frame.bottom() + 5, 80, 16}, QString::number(std::pow(10, decade)), font,
                      t.muted, Qt::AlignHCenter);
    }
    const QRectF gutter(left, frame.top(), rooflineGutter - 6, frame.height());
    painter.fillRect(gutter.adjusted(6, 0, 0, 0), t.chrome);
    drawLabel(painter, {left - 14, frame.bottom() + 5, rooflineGutter + 8, 16}, "No matrix work", font, t.muted,
              Qt::AlignHCenter);
    painter.fillRect(QRectF(frame.left(), frame.bottom(), frame.width(), 1), t.border);

    const double ridge = std::log10(chart_->flopsPerSecond / chart_->bytesPerSecond);
    QPolygonF roof;
    for (const double intensity : {decades_.left(), ridge, decades_.right()})
        roof << pixelOf(intensity, roofAt(intensity));
    drawStroke(painter, roof, t.critical, 1.5);
    drawStroke(painter, {QPointF(gutter.left() + 6, roof[0].y()), QPointF(gutter.right(), roof[0].y())}, t.critical,
               1.5);
    drawTag(painter, roof[1] - QPointF(0, 3), Qt::AlignLeft | Qt::AlignTop, frame,
            decimalRateText(chart_->flopsPerSecond), t.muted);
    drawTag(painter, (roof[0] + roof[1]) / 2 - QPointF(4, 4), Qt::AlignLeft | Qt::AlignTop, frame,
            decimalRateText(chart_->bytesPerSecond, "B/s"), t.muted);
}

void RooflineChart::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    drawKey(painter, boundLegend(total_));
    drawRoofAndAxes(painter);
    for (int item = 0; item < itemCount(); ++item) {
        const Circle& circle = circles_[item];
        const bool selected = std::ranges::any_of(
            circle.members, [&](const Bottleneck* member) { return isSelected(partOf(member->op)); });
        QColor fill = Ink(circle.load.bound()).color();
        fill.setAlphaF(0.85F);
        drawDot(painter, centreOf(item), radiusOf(circle), fill, selected ? theme().accent : theme().surface,
                selected ? 2.5 : 1);
    }
}

}  // namespace tidemark
