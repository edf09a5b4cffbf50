#include "ui/profile/canvas.h"

#include <QHelpEvent>
#include <QToolTip>

#include "ui/charts/legend.h"
#include "ui/theme/words.h"

namespace tidemark {

Canvas::Canvas(Document& document) : document_(document) {
    setFocusPolicy(Qt::StrongFocus);
    connect(&document, &Document::selectionChanged, this, qOverload<>(&QWidget::update));
}

void Canvas::drawKey(QPainter& painter, const InkLegend& legend) const {
    std::vector<LegendEntry> entries;
    for (const auto& [label, ink] : legend) entries.push_back({label, ink.color()});
    drawLegend(&painter, {12, 2}, std::numeric_limits<int>::max(), entries);
}

bool Canvas::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip) return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const int item = itemAt(help->pos());
    QToolTip::showText(help->globalPos(), item < 0 ? QString() : toolTipOf(explain(item)), this);
    return true;
}

void Canvas::mousePressEvent(QMouseEvent* event) {
    selectAt(event->position());
}

void Canvas::selectAt(QPointF pixel) {
    current_ = itemAt(pixel);
    document_.select(current_ < 0 ? Part() : partOfItem(current_));
}

void Canvas::keyPressEvent(QKeyEvent* event) {
    const int direction = event->key() == Qt::Key_Right ? 1 : event->key() == Qt::Key_Left ? -1 : 0;
    if (direction == 0) return QWidget::keyPressEvent(event);
    for (int item = std::min(current_, itemCount()) + direction; item >= 0 && item < itemCount(); item += direction) {
        if (const Part part = partOfItem(item); part && part != document_.selection()) {
            current_ = item;
            return document_.select(part);
        }
    }
}

}  // namespace tidemark
