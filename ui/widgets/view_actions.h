#pragma once

#include <QKeySequence>
#include <QList>
#include <functional>

class QAction;
class QPushButton;
class QWidget;

namespace tidemark {

/// A widget that shows only some of the views in it at a time.
class ViewHolder {
public:
    virtual ~ViewHolder() = default;
    virtual void reveal(QWidget& view) = 0;
};

/// Shows the tab and the dock that hold a view, and gives it the keyboard.
void bringForward(QWidget& view);
/// The same for a whole panel: the keyboard goes to the largest part of it that takes any.
void goToView(QWidget& view);

/// An action whose keys work while the view has the keyboard. Chosen elsewhere, it brings the view forward first.
QAction* addViewAction(QWidget& view, const QString& text, const QList<QKeySequence>& keys, std::function<void()> act);

/// A flat button for a view's corner, whose menu offers these actions.
QPushButton* choiceButton(QWidget& view, const char* name, const QList<QAction*>& choices);

}  // namespace tidemark
