#include "ui/snapshot/segment_map.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>
#include <cmath>

#include "ui/snapshot/history_chart.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr int segmentRowHeight = 13;

QColor strandedColour() {
    return theme().bad;
}

QColor idleColour() {
    return theme().tint(theme().bad, 0.25);
}

}  // namespace

SegmentMap::SegmentMap(OpenSnapshot& open) : open_(open) {
    setObjectName("segments");
    setAccessibleName("Segments");
    setMinimumSize(280, 120);
    connect(&open, &OpenSnapshot::changed, this, qOverload<>(&QWidget::update));
}

template <class Visit>
void SegmentMap::forEachBox(Visit visit) const {
    const std::vector<snapshot::SegmentUse>& segments = open_.occupancy().segments;
    const QRect frame = area();
    const int length = std::max(1, frame.height() / segmentRowHeight) * frame.width();
    const auto count = static_cast<double>(segments.size());
    // One scale for all moments, so that a segment keeps its size while the moment is dragged.
    const double gap = std::min(3.0, 0.2 * length / std::max(1.0, count));
    const double pixelsPerByte =
        (length - gap * count) / static_cast<double>(std::max<Bytes>(1, open_.history().mostReserved));
    double place = 0;
    for (const snapshot::SegmentUse& segment : segments) {
        for (const snapshot::Piece& piece : segment.pieces) {
            const auto pixelAt = [&](double along) {
                return static_cast<int>(std::min<double>(length, std::round(along)));
            };
            int from = pixelAt(place);
            place += static_cast<double>(piece.size) * pixelsPerByte;
            for (const int to = pixelAt(place); from < to;) {
                const int row = from / frame.width(), x = from % frame.width();
                const int width = std::min(to - from, frame.width() - x);
                visit(segment, piece,
                      QRect(frame.left() + x, frame.top() + row * segmentRowHeight, width, segmentRowHeight - 3));
                from += width;
            }
        }
        place += gap;
    }
}

QColor SegmentMap::fillOf(const snapshot::Piece& piece) const {
    if (piece.allocation < 0) return 2 * piece.idleBytes > piece.size ? idleColour() : strandedColour();
    const int site = open_.history().allocations[piece.allocation].site;
    const QColor own = colourOf(open_.study().sites.all[site].activity);
    return site == open_.site() ? theme().accent : open_.site() >= 0 ? theme().tint(own, 0.55) : own;
}

void SegmentMap::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    const snapshot::Occupancy& occupancy = open_.occupancy();
    const QRectF title(12, 0, width() - 24, 30);
    const double used = drawLabel(painter, title, countText(std::ssize(occupancy.segments), "segment"),
                                  textFont(12, QFont::DemiBold), theme().text);
    drawLabel(painter, title.adjusted(used + 10, 0, 0, 0),
              bytesText(open_.history().reserved[open_.moment()]) + " · largest free piece " +
                  bytesText(occupancy.largestFree),
              textFont(11), theme().muted);
    drawLegend(&painter, {12, 26}, std::numeric_limits<int>::max(),
               {{"Free but stranded", strandedColour(), LegendEntry::Patch, bytesText(occupancy.strandedBytes())},
                {"Free to give back", idleColour(), LegendEntry::Patch, bytesText(occupancy.idleBytes)}});
    forEachBox(
        [&](const auto& /*segment*/, const auto& piece, const QRect& box) { painter.fillRect(box, fillOf(piece)); });
}

SegmentMap::Hit SegmentMap::hitAt(QPoint pixel) const {
    Hit hit;
    forEachBox([&](const auto& segment, const auto& piece, const QRect& box) {
        if (box.adjusted(0, -1, 0, 2).contains(pixel)) hit = {&segment, &piece};
    });
    return hit;
}

QStringList SegmentMap::explain(const Hit& hit) const {
    if (!hit.piece) return {};
    const int allocation = hit.piece->allocation;
    const QString what =
        allocation < 0 ? "free" : literal(open_.study().sites.all[open_.history().allocations[allocation].site].label);
    return {bytesText(hit.piece->size) + ": " + what,
            QString("In a segment of %1 at 0x%2, with %3 free")
                .arg(bytesText(hit.segment->size), QString::number(hit.segment->address, 16),
                     bytesText(hit.segment->freeBytes))};
}

bool SegmentMap::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip) return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    QToolTip::showText(help->globalPos(), toolTipOf(explain(hitAt(help->pos()))), this);
    return true;
}

void SegmentMap::mousePressEvent(QMouseEvent* event) {
    const Hit hit = hitAt(event->pos());
    open_.chooseSite(hit.piece && hit.piece->allocation >= 0 ? open_.history().allocations[hit.piece->allocation].site
                                                             : -1);
}

}  // namespace tidemark
