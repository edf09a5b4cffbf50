#pragma once

#include <QString>
#include <functional>

class QBoxLayout;
class QComboBox;
class QLineEdit;
class QObject;
class QWidget;

// The controls of the bars at the top of the window.
namespace tidemark {

QComboBox* namedCombo(const QString& name);
/// Makes the list as wide as its longest item. The box is only as wide as the chosen one.
void fitList(QComboBox* combo);
/// `commit` gets the trimmed text when the user has changed it and is done, while `owner` lives.
QLineEdit* namedField(const QString& name, int width, QObject* owner, std::function<void(const QString&)> commit);
void addLabelled(QBoxLayout* row, QWidget* control);

}  // namespace tidemark
