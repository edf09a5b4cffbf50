#include "ui/charts/effect_card.h"

#include <QPainter>
#include <algorithm>

#include "ui/tables/text_table.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr int cardWidth = 284, cardPadding = 9, cardRow = 16;

struct FigureChange {
    QString name, value, change;
    bool rises = false;
};

FigureChange changeOf(const char* name, const QString& value, double by, const QString& amount) {
    return {name, value, by == 0 ? "same" : (by > 0 ? "+" : "−") + amount, by > 0};
}

std::array<FigureChange, 3> changesOf(const EditEffect& effect) {
    const auto inBytes = [&](const char* name, Bytes PlanFigures::*figure) {
        const Bytes by = effect.after.*figure - effect.before.*figure;
        return changeOf(name, bytesText(effect.after.*figure), static_cast<double>(by), bytesText(std::abs(by)));
    };
    const double slower = effect.after.extraTime - effect.before.extraTime;
    return {inBytes("Peak", &PlanFigures::peakBytes),
            changeOf("Extra time", percentText(effect.after.extraTime), slower, percentText(std::abs(slower))),
            inBytes("Held for backward", &PlanFigures::savedBytes)};
}

QString whyNoChange(const EditEffect& effect) {
    return effect.remark.isEmpty() && effect.before == effect.after ? "No effect on memory or time." : effect.remark;
}

}  // namespace

QString effectInBrief(const EditEffect& effect) {
    if (!whyNoChange(effect).isEmpty()) return "no effect";
    const auto changes = changesOf(effect);
    return "peak " + changes[0].change + ", time " + changes[1].change;
}

QStringList effectInLines(const EditEffect& effect) {
    if (const QString why = whyNoChange(effect); !why.isEmpty()) return {why};
    QStringList lines;
    for (const FigureChange& each : changesOf(effect)) lines << each.name + ' ' + each.value + " (" + each.change + ')';
    return lines;
}

EffectCard::EffectCard() {
    setObjectName("effect");
    setAccessibleName("Effect of the edit");
    setAttribute(Qt::WA_TransparentForMouseEvents);
}

void EffectCard::present(QWidget& view, QPointF point, const QStringList& heading,
                         const std::optional<EditEffect>& effect) {
    constexpr int inner = cardWidth - 2 * cardPadding, clearance = 22;
    const QString why = effect ? whyNoChange(*effect) : QString();
    effect_ = why.isEmpty() ? effect : std::nullopt;
    lines_ = wrappedLines(heading[0], textFont(12, QFont::DemiBold), inner);
    titleLines_ = lines_.size();
    for (const QString& line : heading.mid(1) + QStringList(why))
        if (!line.isEmpty()) lines_ += wrappedLines(line, textFont(11), inner);
    setAccessibleDescription((effect ? heading + effectInLines(*effect) : heading).join('\n'));

    QWidget* window = view.window();
    if (parentWidget() != window) setParent(window);
    const int tall = static_cast<int>(lines_.size()) * cardRow + (effect_ ? 3 * cardRow + 3 : 0) + 12;
    const QPoint at = view.mapTo(window, point.toPoint());
    const bool onRight = at.x() + clearance + cardWidth < window->width();
    // Below a low view, or else above, so that the view stays in sight.
    const int foot = view.mapTo(window, QPoint(0, view.height())).y();
    const bool below = foot - at.y() < tall && foot + tall < window->height();
    const int top = below ? foot : (at.y() > tall + clearance ? at.y() - clearance - tall : at.y() + clearance);
    setGeometry(std::max(0, onRight ? at.x() + clearance : at.x() - clearance - cardWidth), top, cardWidth, tall);
    if (isHidden()) raise();
    show();
    update();
}

void EffectCard::paintEvent(QPaintEvent* /*event*/) {
    const Theme& t = theme();
    QPainter painter(this);
    drawRounded(painter, QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, t.chrome, t.border);
    QRectF row(cardPadding, 6, cardWidth - 2 * cardPadding, cardRow);
    for (qsizetype i = 0; i < lines_.size(); ++i, row.translate(0, cardRow)) {
        const bool title = i < titleLines_;
        drawLabel(painter, row, lines_[i], title ? textFont(12, QFont::DemiBold) : textFont(11),
                  title ? t.text : t.muted);
    }
    if (!effect_) return;
    row.translate(0, 3);
    for (const auto& [name, value, change, rises] : changesOf(*effect_)) {
        drawLabel(painter, row, name, textFont(11), t.muted);
        drawLabel(painter, row.adjusted(0, 0, -78, 0), value, textFont(11, QFont::DemiBold), t.text, Qt::AlignRight);
        drawLabel(painter, row, change, textFont(11), change == "same" ? t.muted : (rises ? t.bad : t.good),
                  Qt::AlignRight);
        row.translate(0, cardRow);
    }
}

}  // namespace tidemark
