#include "ui/graph/breadcrumbs.h"

#include <QMouseEvent>
#include <QPainter>
#include <algorithm>

#include "ui/theme/drawing_tools.h"

namespace tidemark {
namespace {

constexpr double crumbHeight = 26, crumbGap = 10, crumbPadding = 5, widestCrumb = 170, skippedWidth = 22;

}  // namespace

Breadcrumbs::Breadcrumbs(QWidget* view) : QWidget(view) {
    setObjectName("breadcrumbs");
    setAccessibleName("Breadcrumbs");
    setMouseTracking(true);
    setCursor(Qt::PointingHandCursor);
    hide();
}

void Breadcrumbs::showPath(const QStringList& names, int room) {
    if (names == names_ && room == room_) return;
    names_ = names;
    room_ = room;
    setAccessibleDescription(names.join(" › "));
    const auto widthOf = [&](qsizetype i) {
        return std::min(widestCrumb, std::ceil(textWidth(names[i], textFont(12, QFont::Medium)))) + 2 * crumbPadding;
    };
    qsizetype first = names.size();
    for (double used = skippedWidth; first > 0; --first) {
        used += widthOf(first - 1) + crumbGap;
        if (used > room + (first == 1 ? skippedWidth : 0) && first < names.size()) break;
    }
    places_.assign(names.size(), {});
    double x = first > 0 ? skippedWidth + 3 : 3;
    for (qsizetype i = first; i < names.size(); x += widthOf(i++) + crumbGap)
        places_[i] = {x, 3, widthOf(i), crumbHeight - 6};
    resize(qRound(x - crumbGap + 3), qRound(crumbHeight));
    setVisible(!names.empty());
    update();
}

int Breadcrumbs::indexAt(QPointF point) const {
    const auto found = std::ranges::find_if(places_, [&](const QRectF& place) { return place.contains(point); });
    return found == places_.end() ? -1 : static_cast<int>(found - places_.begin());
}

void Breadcrumbs::paintEvent(QPaintEvent* /*event*/) {
    const Theme& t = theme();
    QPainter painter(this);
    if (!places_.empty() && places_[0].isEmpty()) drawLabel(painter, {5, 0, 14, crumbHeight}, "…", textFont(), t.muted);
    for (int i = 0; i < names_.size(); ++i) {
        const QRectF& place = places_[i];
        if (place.isEmpty()) continue;
        const bool last = i + 1 == names_.size();
        if (i == hovered_) drawRounded(painter, place, 4, t.tint(t.text, 0.07));
        if (i > 0)
            drawLabel(painter, {place.left() - crumbGap, 0, crumbGap, crumbHeight}, "›", textFont(), t.faint,
                      Qt::AlignHCenter);
        drawLabel(painter, place.adjusted(crumbPadding, 0, -crumbPadding, 0), names_[i],
                  textFont(12, last ? QFont::Medium : QFont::Normal), last || i == hovered_ ? t.text : t.muted,
                  Qt::AlignHCenter, Qt::ElideMiddle);
    }
}

void Breadcrumbs::mouseMoveEvent(QMouseEvent* event) {
    hovered_ = indexAt(event->position());
    update();
}

void Breadcrumbs::mouseReleaseEvent(QMouseEvent* event) {
    if (const int index = indexAt(event->position()); index >= 0 && event->button() == Qt::LeftButton) onChosen(index);
}

void Breadcrumbs::leaveEvent(QEvent* /*event*/) {
    hovered_ = -1;
    update();
}

}  // namespace tidemark
