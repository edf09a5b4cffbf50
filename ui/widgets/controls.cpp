#include "ui/widgets/controls.h"

#include <QAbstractItemView>
#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>

#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

/// As wide as the item that it shows, so that a long one is whole and a short one leaves room.
class SnugCombo : public QComboBox {
public:
    SnugCombo() {
        setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
        connect(this, &QComboBox::currentTextChanged, this, &QWidget::updateGeometry);
    }

    QSize sizeHint() const override {
        constexpr int frameAndArrow = 34, widest = 220;
        return {std::min(widest, fontMetrics().horizontalAdvance(currentText()) + frameAndArrow),
                QComboBox::sizeHint().height()};
    }
    QSize minimumSizeHint() const override { return sizeHint().boundedTo({72, QWIDGETSIZE_MAX}); }
};

}  // namespace

QComboBox* namedCombo(const QString& name) {
    auto* combo = new SnugCombo;
    combo->setObjectName(name);
    combo->setAccessibleName(name);
    combo->setFocusPolicy(Qt::TabFocus);
    combo->setMaxVisibleItems(20);
    return combo;
}

void fitList(QComboBox* combo) {
    combo->view()->setMinimumWidth(combo->view()->sizeHintForColumn(0) + 24);
}

QLineEdit* namedField(const QString& name, int width, QObject* owner, std::function<void(const QString&)> commit) {
    auto* edit = new QLineEdit;
    edit->setObjectName(name);
    edit->setAccessibleName(name);
    edit->setFixedWidth(width);
    edit->setTextMargins(3, 0, 3, 0);
    QObject::connect(edit, &QLineEdit::editingFinished, owner, [edit, commit = std::move(commit)] {
        if (!edit->isModified()) return;
        edit->setModified(false);
        commit(edit->text().trimmed());
    });
    // So that Undo goes to the document again.
    QObject::connect(edit, &QLineEdit::returnPressed, edit, &QWidget::clearFocus);
    return edit;
}

void addLabelled(QBoxLayout* row, QWidget* control) {
    auto* caption = new Caption(control->accessibleName());
    caption->setMinimumWidth(caption->sizeHint().width());
    row->addWidget(caption);
    row->addWidget(control);
    row->addSpacing(4);
}

}  // namespace tidemark
