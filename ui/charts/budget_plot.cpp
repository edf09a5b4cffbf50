#include "ui/charts/budget_plot.h"

#include <QMouseEvent>
#include <algorithm>
#include <cmath>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {

QString limitText(const State& state) {
    return (state.deviceDecides() ? "device " : "budget ") + bytesText(state.limit());
}

BudgetPlot::BudgetPlot(Document& document, QString title, Scale across, Scale up)
    : Plot(std::move(title), across, up), document_(document), upright_(across == Scale::Memory) {
    connect(&document, &Document::resultChanged, this, &BudgetPlot::invalidate);
}

QLineF BudgetPlot::budgetLine() const {
    const auto limit = static_cast<double>(document_.state().limit());
    const QPointF at = toPixel({limit, limit});
    const double x = std::floor(std::clamp(at.x(), area().left(), area().right())) + 0.5;
    const double y = std::floor(std::clamp(at.y(), area().top(), area().bottom())) + 0.5;
    return upright_ ? QLineF(x, area().top(), x, area().bottom()) : QLineF(area().left(), y, area().right(), y);
}

bool BudgetPlot::onBudget(QPointF pixel) const {
    const QLineF line = budgetLine();
    return QRectF(line.p1(), line.p2()).adjusted(-4, -4, 4, 4).contains(pixel);
}

QRectF BudgetPlot::drawBudget(QPainter& painter) {
    const Bytes limit = document_.state().limit();
    const bool above = limit > (upright_ ? values().right() : values().bottom());
    const bool below = limit < (upright_ ? values().left() : values().top());
    const bool exceeded = !document_.result().fits();
    const bool active = draggingBudget() || (pointer_ && onBudget(*pointer_));
    const QColor color = active ? theme().accent : (exceeded ? theme().bad : theme().text);
    const QLineF line = budgetLine();
    drawDashes(painter, line, (above || below) && !active ? theme().faint : color, active ? 2 : 1);

    const QString label = (below ? "← " : "") + sentenceCase(limitText(document_.state())) +
                          (!above     ? ""
                           : upright_ ? " →"
                                      : " ↑");
    if (upright_)
        return drawTag(painter, line.p1() + QPointF(3, 0), Qt::AlignRight | Qt::AlignBottom, area(), label, color);
    return drawTag(painter, line.p1() + QPointF(4, 0), Qt::AlignRight, area().adjusted(0, -8, 0, 0), label, color);
}

void BudgetPlot::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton) pressed_ = event->position();
}

void BudgetPlot::mouseMoveEvent(QMouseEvent* event) {
    pointer_ = event->position();
    if (pressed_ && !draggingBudget() && onBudget(*pressed_) && (*pointer_ - *pressed_).manhattanLength() > 2)
        drag_ = document_.beginGesture();
    if (draggingBudget()) {
        const QPointF value = toValue(*pointer_);
        const double bytes = std::max(1.0, upright_ ? value.x() : value.y());
        // Three figures in its unit, so that the budget is exactly what its label says.
        const double unit = std::pow(1024, std::floor(std::log2(bytes) / 10));
        const double grain = unit * std::pow(10, std::floor(std::log10(bytes / unit)) - 2);
        document_.setBudget(Budget{.bytes = std::llround(std::round(bytes / grain) * grain)}, drag_);
    }
    const auto resizing = upright_ ? Qt::SplitHCursor : Qt::SplitVCursor;
    viewport()->setCursor(draggingBudget() || onBudget(*pointer_) ? resizing : Qt::ArrowCursor);
    viewport()->update();
}

void BudgetPlot::mouseReleaseEvent(QMouseEvent* event) {
    if (event->button() != Qt::LeftButton || !std::exchange(pressed_, std::nullopt)) return;
    if (std::exchange(drag_, Gesture::None) == Gesture::None) click(event->position());
    invalidate();
}

void BudgetPlot::leaveEvent(QEvent* /*event*/) {
    pointer_.reset();
    viewport()->update();
}

}  // namespace tidemark
