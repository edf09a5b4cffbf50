#pragma once

#include <QWidget>
#include <functional>
#include <optional>

#include "ui/tables/sheet.h"
#include "ui/theme/theme.h"

namespace tidemark {

/// A table in words, whose cells wrap: for Compare, pictures and the report. It has the colours of one theme.
struct TextTable {
    struct Cell {
        QString text;
        QString aside;  ///< Grey, after the text.
        QColor Theme::*color = &Theme::text;
        bool strong = false;
        int indent = 0;
        QColor swatch;
        QString letter;             ///< On the swatch.
        std::optional<double> bar;  ///< From 0 to 1.
        QColor barColor;
    };
    struct Column {
        Cell heading;
        bool right = false;
    };

    std::vector<Column> columns;
    std::vector<std::vector<Cell>> rows;
    QString footer;
    bool evenColumns = false;  ///< All but the first.
};

/// The first lines of a sheet. The footer says if there are more.
TextTable textTableOf(const Sheet& sheet, int mostLines);

/// Literal text in lines no wider than `width`.
QStringList wrappedLines(const QString& text, const QFont& font, double width);

/// Draws a letter on a disc, or in a ring.
void drawLetterMark(QPainter& painter, QPointF centre, const QString& letter, const QColor& color, bool filled = true);

/// A table at one width, as strips: the headings, the rows, and the footer if it has one.
class TableStrips {
public:
    TableStrips(TextTable table, double width);

    int count() const { return static_cast<int>(lines_.size()); }
    double heightOf(int strip) const;
    double height() const;
    /// Below this, most cells would wrap.
    double leastWidth() const { return leastWidth_; }
    void paint(QPainter& painter, int strip, QPointF corner) const;

private:
    const TextTable::Cell& cellAt(int strip, int column) const;
    void shareWidth();

    TextTable table_;
    double width_, leastWidth_ = 0;
    std::vector<double> widths_;
    std::vector<std::vector<QStringList>> lines_;  ///< By strip and column.
};

/// Shows a table, as tall as it needs to be. It asks for the table again when the theme changes.
class TextTableView : public QWidget {
public:
    explicit TextTableView(std::function<TextTable()> source);

    void refresh();
    QSize minimumSizeHint() const override;
    int heightForWidth(int width) const override;

protected:
    void changeEvent(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    std::function<TextTable()> source_;
    TextTable table_;
};

}  // namespace tidemark
