#include "ui/widgets/controls.h"

#include <QAbstractItemView>
#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>

#include "ui/widgets/parts.h"

namespace tidemark {

QComboBox* namedCombo(const QString& name) {
    auto* combo = new QComboBox;
    combo->setObjectName(name);
    combo->setAccessibleName(name);
    combo->setFocusPolicy(Qt::TabFocus);
    combo->setMaxVisibleItems(20);
    return combo;
}

void fitList(QComboBox* combo) {
    combo->view()->setMinimumWidth(combo->view()->sizeHintForColumn(0) + 24);
    combo->setMaximumWidth(150);
    // Only a box with long items has room to give.
    const int whole = combo->sizeHint().width();
    combo->setMinimumWidth(whole <= 110 ? whole : 84);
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
    row->addSpacing(6);
}

}  // namespace tidemark
