#include "ui/charts/overhead_band.h"

#include <QPainter>
#include <algorithm>

#include "ui/theme/theme.h"
#include "ui/theme/words.h"

namespace tidemark {

LegendEntry OverheadBand::entryAt(const Result& result, int run) {
    return {"Overhead", theme().overhead, LegendEntry::Patch, bytesText(result.deviceUse().overheads[run].total())};
}

std::vector<LegendEntry> OverheadBand::partsAt(const Result& result, int run) {
    const Overhead& overhead = result.deviceUse().overheads[run];
    std::vector<LegendEntry> parts;
    for (const auto& [label, bytes] : {std::pair{"  runtime", overhead.runtime},
                                       {"  allocator waste", overhead.waste},
                                       {"  workspace", overhead.workspace}})
        if (bytes > 0) parts.push_back({label, Qt::transparent, LegendEntry::Patch, bytesText(bytes)});
    return parts;
}

void OverheadBand::addColumn(const Result& result, const std::vector<Bytes>& totals, Range runs, double x,
                             const std::function<double(Bytes)>& yOf) {
    Bytes tensors = 0, all = 0;
    for (int run = runs.begin; run < runs.end; ++run) {
        tensors = std::max(tensors, totals[run]);
        all = std::max(all, totals[run] + result.deviceUse().overheads[run].total());
    }
    lower_ << QPointF(x, yOf(tensors));
    upper_ << QPointF(x, yOf(all));
}

void OverheadBand::paint(QPainter& painter, double right) const {
    if (lower_.empty()) return;
    QPolygonF outline = upper_;
    outline << QPointF(right, upper_.back().y()) << QPointF(right, lower_.back().y());
    std::ranges::reverse_copy(lower_, std::back_inserter(outline));
    painter.save();
    painter.setPen(Qt::NoPen);
    painter.setBrush(theme().overhead);
    painter.drawPolygon(outline);
    painter.restore();
}

}  // namespace tidemark
