#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QPainter>
#include <QPushButton>

#include <QLabel>
#include "ui/theme/drawing_tools.h"

namespace tidemark {

Caption::Caption(QString text, QColor Theme::*color, const QFont& font) : color_(color) {
    setFont(font);
    setSizePolicy(text.isEmpty() ? QSizePolicy::Expanding : QSizePolicy::Maximum, QSizePolicy::Fixed);
    setAccessibleName(text_ = std::move(text));
}

void Caption::setText(const QString& text) {
    if (std::exchange(text_, text) == text) return;
    setAccessibleName(text);
    update();
}

QSize Caption::sizeHint() const {
    const bool fitsText = sizePolicy().horizontalPolicy() == QSizePolicy::Maximum;
    return {fitsText ? qRound(textWidth(text_, font())) + 1 : 0, font().pixelSize() + 10};
}

void Caption::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    drawLabel(painter, rect(), text_, font(), theme().*color_);
}

void Strip::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().*color_);
    painter.fillRect(0, height() - 1, width(), 1, theme().divider);
}

QLabel* paragraphOf(const QString& text, const QFont& font) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    label->setFont(font);
    label->setWordWrap(true);
    return label;
}

QLabel* asideOf(const QString& text, const QFont& font) {
    QLabel* label = paragraphOf(text, font);
    label->setForegroundRole(QPalette::PlaceholderText);
    return label;
}

QBoxLayout* rowOf(std::initializer_list<QWidget*> items, QMargins margins, int spacing) {
    auto* row = new QHBoxLayout;
    row->setContentsMargins(margins);
    row->setSpacing(spacing);
    for (QWidget* item : items) {
        if (item)
            row->addWidget(item);
        else
            row->addStretch();
    }
    return row;
}

QBoxLayout* columnIn(QWidget* owner) {
    auto* column = new QVBoxLayout(owner);
    column->setContentsMargins({});
    column->setSpacing(0);
    return column;
}

QPushButton* buttonOf(const QString& text, const char* name, bool flat) {
    auto* button = new QPushButton(text);
    button->setObjectName(name);
    button->setFlat(flat);
    button->setFocusPolicy(Qt::TabFocus);
    button->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
    return button;
}

}  // namespace tidemark
