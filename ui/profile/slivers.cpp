#include "ui/profile/slivers.h"

#include <QPainter>
#include <algorithm>

#include "ui/theme/theme.h"

namespace tidemark {

void Slivers::add(const QRectF& box, const QColor& color) {
    std::vector<Blend>& row = rows_.try_emplace({box.top(), box.height()}, width_).first->second;
    for (int x = std::max(0, static_cast<int>(box.left())); x < box.right() && x < width_; ++x) {
        const double share = std::min(x + 1.0, box.right()) - std::max<double>(x, box.left());
        row[x].red += share * color.red();
        row[x].green += share * color.green();
        row[x].blue += share * color.blue();
        row[x].covered += share;
    }
}

void Slivers::paint(QPainter& painter) const {
    const auto colourOf = [](const Blend& blend) {
        if (blend.covered < 0.02) return QColor();
        const QColor mean(qRound(blend.red / blend.covered), qRound(blend.green / blend.covered),
                          qRound(blend.blue / blend.covered));
        return theme().tint(mean, std::min(1.0, blend.covered));
    };
    for (const auto& [place, row] : rows_) {
        for (int first = 0, end = 0; first < width_; first = end) {
            const QColor color = colourOf(row[first]);
            for (end = first + 1; end < width_ && colourOf(row[end]) == color;) ++end;
            if (color.isValid()) painter.fillRect(QRectF(first, place.first, end - first, place.second), color);
        }
    }
}

}  // namespace tidemark
