#include "ui/graph/graph_picture.h"

#include <QPainter>
#include <algorithm>

#include "ui/theme/drawing_tools.h"

namespace tidemark {
namespace {

constexpr double pictureTop = 64, pictureSide = 24, calloutWidth = 280, calloutGap = 44;

}  // namespace

GraphPicture::GraphPicture(const Document& document, const GraphScene& scene) : document_(document), scene_(scene) {
    std::vector<Pin> pins = scene.pins({});
    std::ranges::stable_sort(pins, {}, [](const Pin& pin) { return pin.centre.y(); });
    double bottom = -pinRadius;
    for (const Pin& pin : pins) {
        const double top = std::max(bottom, pin.centre.y() - pinRadius);
        callouts_.emplace_back(pin, top);
        bottom = top + drawCallout(nullptr, {}, calloutWidth, document.state(), pin.note) + 10;
    }
    for (const auto& label :
         scene.cuts().labels(document.result(), document.state().marked.markers, {{}, scene.size()}))
        overhang_ = std::max({overhang_, -label.rect.left(), label.rect.right() - scene.size().width()});
    contentWidth_ = scene.size().width() + 2 * overhang_ + (pins.empty() ? 0 : calloutGap + calloutWidth);
    const double legend = drawLegend(nullptr, {}, 1e6, scene.colours().legend()).width();
    const double caption = textWidth(scene.colours().caption(), textFont(11));
    setMinimumSize(qRound(std::max({contentWidth_, legend, caption}) + 2 * pictureSide),
                   qRound(pictureTop + std::max(bottom, scene.size().height()) + 20));
}

void GraphPicture::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    drawLegend(&painter, {12, 6}, width(), scene_.colours().legend());
    drawLabel(painter, QRectF(12, 24, width() - 24, 18), scene_.colours().caption(), textFont(11), theme().muted);
    painter.translate(std::round((width() - contentWidth_) / 2 + overhang_), pictureTop);
    const QRectF whole({}, scene_.size());
    scene_.paint(painter, whole);
    scene_.cuts().paint(painter, document_.result(), document_.state().marked.markers, whole);
    const double left = scene_.size().width() + overhang_ + calloutGap;
    for (const auto& [pin, top] : callouts_)
        drawStroke(painter, {pin.centre, QPointF(left - 24, pin.centre.y()), QPointF(left, top + pinRadius)},
                   theme().faint, 1, Qt::DotLine);
    for (const auto& [pin, top] : callouts_) {
        drawPin(painter, pin);
        drawCallout(&painter, {left, top}, calloutWidth, document_.state(), pin.note);
    }
}

}  // namespace tidemark
