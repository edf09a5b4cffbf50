#include "ui/advice/advice_chart.h"

#include <QPainter>

#include "ui/tables/text_table.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double adviceLine = 15, advicePadding = 5;

struct AdviceColumns {
    explicit AdviceColumns(const QRectF& box) {
        const QRectF inner = box.adjusted(12, 0, -12, 0);
        words = {inner.topLeft(), QSizeF(std::min(inner.width() * 0.42, 460.0), inner.height())};
        time = inner.adjusted(inner.width() - std::clamp(inner.width() * 0.2, 130.0, 260.0), 0, 0, 0);
        memory = {words.topRight() + QPointF(12, 0), time.bottomLeft() - QPointF(20, 0)};
    }

    QRectF words, memory, time;
};

QFont adviceTitleFont() {
    return textFont(12, QFont::Medium);
}

/// Its title, and what it does to training.
std::array<QStringList, 2> wordsOfAdvice(const Advice& advice, double width) {
    return {
        wrappedLines(literal(advice.title), adviceTitleFont(), width),
        wrappedLines(advice.caveat.empty() ? "training stays the same" : literal(advice.caveat), textFont(11), width)};
}

class AdvicePicture : public QWidget {
public:
    explicit AdvicePicture(AdviceChart chart) : chart_(std::move(chart)) {}

    bool hasHeightForWidth() const override { return true; }
    int heightForWidth(int width) const override {
        int height = AdviceChart::headingHeight;
        for (int line = 0; line < std::ssize(chart_.advice()); ++line) height += chart_.heightOf(line, width);
        return height + (chart_.advice().empty() ? 24 : 0);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        QRectF box(0, 0, width(), AdviceChart::headingHeight);
        chart_.paintHeading(painter, box);
        if (chart_.advice().empty())
            drawLabel(painter, {12, box.bottom(), box.width(), 24}, AdviceChart::noAdvice, textFont(), theme().muted);
        for (int line = 0; line < std::ssize(chart_.advice()); ++line) {
            box.setRect(0, box.bottom(), width(), chart_.heightOf(line, width()));
            chart_.paintLine(painter, box, line);
        }
    }

private:
    AdviceChart chart_;
};

}  // namespace

AdviceChart::AdviceChart(const Simulation& present, std::vector<Advice> advice)
    : present_(present.digest()), advice_(std::move(advice)) {
    Bytes most = present_.demand();
    for (const Advice& each : advice_) {
        most = std::max(most, each.demand());
        mostChange_ = std::max(mostChange_, std::abs(each.timeChange));
    }
    // A limit far away would shrink the bars to nothing.
    if (present_.limitBytes < 2 * most) most = std::max(most, present_.limitBytes);
    mostBytes_ = std::max(1.0, static_cast<double>(most));
}

int AdviceChart::heightOf(int line, int width) const {
    const auto [title, caveat] = wordsOfAdvice(advice_[line], AdviceColumns(QRectF(0, 0, width, 1)).words.width());
    return qRound(adviceLine * static_cast<double>(title.size() + caveat.size()) + 2 * advicePadding);
}

void AdviceChart::paintMemory(QPainter& painter, const QRectF& box, const Digest& digest) const {
    const Theme& t = theme();
    const QRectF track = box.adjusted(0, 0, -100, 0);
    const auto lengthOf = [&](Bytes bytes) { return track.width() * static_cast<double>(bytes) / mostBytes_; };
    const double top = std::round(box.center().y()) - 6, limit = lengthOf(digest.limitBytes);
    const bool isPresent = &digest == &present_;
    painter.fillRect(QRectF(track.left(), top, lengthOf(digest.demand()), 12),
                     digest.fits() && !isPresent ? t.tint(t.good, 0.7) : t.bands[isPresent ? 0 : 1]);
    if (!digest.fits())
        painter.fillRect(QRectF(track.left() + limit, top, lengthOf(digest.demand()) - limit, 12), t.tint(t.bad, 0.6));
    if (limit <= track.width() + 1)
        drawStroke(painter, {QPointF(track.left() + limit, box.top()), QPointF(track.left() + limit, box.bottom())},
                   t.text, 1, Qt::DashLine);
    drawLabel(painter, box.adjusted(0, 0, -36, 0), bytesText(digest.demand()), textFont(), t.text, Qt::AlignRight);
    drawLabel(painter, box.adjusted(box.width() - 30, 0, 4, 0), digest.fits() ? "Fits" : "Over",
              textFont(11, QFont::DemiBold), digest.fits() ? t.good : t.bad);
}

void AdviceChart::paintTime(QPainter& painter, const QRectF& box, double change) const {
    const Theme& t = theme();
    const QRectF track = box.adjusted(0, 0, -54, 0);
    const double middle = std::round(track.center().x()), length = change / mostChange_ * track.width() / 2;
    painter.fillRect(QRectF(middle, box.top(), 1, box.height()), t.border);
    painter.fillRect(QRectF(middle, std::round(box.center().y()) - 6, length, 12).normalized(),
                     change < 0 ? t.tint(t.good, 0.7) : t.bands[0]);
    const QString text = cellText(change, Sheet::Unit::Change);
    drawLabel(painter, box, text == "0" ? "same" : text, textFont(), t.text, Qt::AlignRight);
}

void AdviceChart::paintHeading(QPainter& painter, const QRectF& box) const {
    const Theme& t = theme();
    const AdviceColumns names({box.topLeft(), QSizeF(box.width(), 20)}), now(box.adjusted(0, 20, 0, 0));
    drawLabel(painter, names.words, "Change, each one simulated", textFont(11), t.muted);
    drawLabel(painter, names.time, "Time per sample", textFont(11), t.muted, Qt::AlignRight);
    if (present_.limitBytes == 0) return;
    drawLabel(painter, names.memory,
              (present_.neededBytes ? "Memory needed, of the device's " : "Peak, against the budget of ") +
                  bytesText(present_.limitBytes),
              textFont(11), t.muted);
    drawLabel(painter, now.words, "As it is now", textFont(12, QFont::DemiBold), t.text);
    paintMemory(painter, now.memory, present_);
    painter.fillRect(QRectF(now.words.left(), box.bottom() - 1, now.time.right() - now.words.left(), 1), t.border);
}

void AdviceChart::paintLine(QPainter& painter, const QRectF& box, int line) const {
    const Theme& t = theme();
    const AdviceColumns columns(box);
    const auto [title, caveat] = wordsOfAdvice(advice_[line], columns.words.width());
    QRectF row(columns.words.left(), box.top() + advicePadding - adviceLine, columns.words.width() + 8, adviceLine);
    const auto write = [&](const QStringList& lines, const QFont& font, const QColor& color) {
        for (const QString& text : lines) {
            row.translate(0, adviceLine);
            drawLabel(painter, row, text, font, color);
        }
    };
    write(title, adviceTitleFont(), t.text);
    write(caveat, textFont(11), t.muted);
    painter.fillRect(QRectF(row.left(), box.bottom() - 1, columns.time.right() - row.left(), 1), t.divider);
    paintMemory(painter, columns.memory, advice_[line]);
    paintTime(painter, columns.time, advice_[line].timeChange);
}

QWidget* AdviceChart::picture() const {
    return new AdvicePicture(*this);
}

}  // namespace tidemark
