#include "ui/widgets/view_actions.h"

#include <QAction>
#include <QMenu>
#include <QPushButton>
#include <QTabWidget>

#include <algorithm>
#include "ui/widgets/parts.h"

namespace tidemark {

void bringForward(QWidget& view) {
    for (QWidget* holder = view.parentWidget(); holder; holder = holder->parentWidget()) {
        if (auto* tabs = qobject_cast<QTabWidget*>(holder))
            for (int i = 0; i < tabs->count(); ++i)
                if (tabs->widget(i)->isAncestorOf(&view)) tabs->setCurrentIndex(i);
        if (auto* own = dynamic_cast<ViewHolder*>(holder)) own->reveal(view);
    }
    view.setFocus();
}

void goToView(QWidget& view) {
    bringForward(view);
    view.activateWindow();
    const auto* tabs = qobject_cast<QTabWidget*>(&view);
    QWidget* entry = tabs ? tabs->currentWidget() : &view;
    const auto room = [panel = entry](const QWidget* child) {
        const bool takesKeys = child->isVisibleTo(panel) && (child->focusPolicy() & Qt::TabFocus);
        return takesKeys ? child->width() * child->height() : 0;
    };
    const auto children = entry->findChildren<QWidget*>();
    if (!entry->focusProxy() && !(entry->focusPolicy() & Qt::TabFocus) && !children.empty())
        entry = std::ranges::max(children, {}, room);
    entry->setFocus(Qt::TabFocusReason);
}

QAction* addViewAction(QWidget& view, const QString& text, const QList<QKeySequence>& keys, std::function<void()> act) {
    QAction* action = view.addAction(text, &view, [&view, act = std::move(act)] {
        if (!view.hasFocus()) bringForward(view);
        act();
    });
    action->setShortcuts(keys);
    action->setShortcutContext(Qt::WidgetShortcut);
    return action;
}

QPushButton* choiceButton(QWidget& view, const char* name, const QList<QAction*>& choices) {
    QPushButton* button = buttonOf({}, name, true);
    button->setParent(&view);
    button->setMenu(new QMenu(button));
    button->menu()->addActions(choices);
    for (QAction* choice : choices) choice->setCheckable(true);
    return button;
}

}  // namespace tidemark
