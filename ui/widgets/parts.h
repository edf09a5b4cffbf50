#pragma once

#include <QColor>
#include <QWidget>
#include <initializer_list>

#include "ui/theme/theme.h"

class QBoxLayout;
class QLabel;
class QPushButton;

// Small pieces that panels are made of.
namespace tidemark {

/// A line of literal text that shortens to fit, and whose change never causes a new layout.
class Caption : public QWidget {
public:
    explicit Caption(QString text = {}, QColor Theme::*color = &Theme::muted, const QFont& font = textFont());

    void setText(const QString& text);
    const QString& text() const { return text_; }
    QSize sizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QString text_;
    QColor Theme::*color_;
};

/// A band across the window, with a divider below it.
class Strip : public QWidget {
public:
    explicit Strip(QColor Theme::*color) : color_(color) {}

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QColor Theme::*color_;
};

/// Literal text that wraps, so that none of it is lost. An aside is grey.
QLabel* paragraphOf(const QString& text, const QFont& font = textFont());
QLabel* asideOf(const QString& text, const QFont& font = textFont());

/// A null item is a stretch.
QBoxLayout* rowOf(std::initializer_list<QWidget*> items, QMargins margins = {}, int spacing = 6);
/// Without margins or spacing.
QBoxLayout* columnIn(QWidget* owner);
QPushButton* buttonOf(const QString& text, const char* name, bool flat = false);

}  // namespace tidemark
