#include "ui/widgets/wrapping_row.h"

#include <QBoxLayout>
#include <QEvent>

#include "ui/widgets/parts.h"

namespace tidemark {

void WrappingRow::addLabelled(QWidget* control, const QString& caption) {
    auto* pair = new QWidget;
    pair->setLayout(rowOf({new Caption(caption), control}));
    add(pair);
}

void WrappingRow::add(QWidget* item) {
    item->setParent(this);
    items_.push_back(item);
}

bool WrappingRow::event(QEvent* event) {
    constexpr int gap = 14, lineHeight = 29;
    if (!QList{QEvent::Resize, QEvent::LayoutRequest, QEvent::Show}.contains(event->type()))
        return QWidget::event(event);
    int x = 0, y = 0;
    for (QWidget* item : items_) {
        if (!item->isVisibleTo(this)) continue;
        const QSize size = item->sizeHint();
        if (x > 0 && x + size.width() > width()) {
            x = 0;
            y += lineHeight;
        }
        item->setGeometry({{x, y + (lineHeight - size.height()) / 2}, size});
        x += size.width() + gap;
    }
    setFixedHeight(x > 0 ? y + lineHeight : 0);
    return QWidget::event(event);
}

}  // namespace tidemark
