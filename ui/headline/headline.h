#pragma once

#include <QWidget>

#include "ui/headline/verdict.h"

namespace tidemark {

/// The answer in large figures, with the story and its caveats beside it. Sentences are whole or absent: a click
/// lists them all.
class Headline : public QWidget {
public:
    /// A picture has no button.
    explicit Headline(Document& document, QWidget* button = nullptr);

    void showDetails();

    /// A picture has room for every sentence.
    bool hasHeightForWidth() const override { return !button_; }
    int heightForWidth(int width) const override;

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    void refresh();
    QRectF wordsBox(int width) const;
    void paintWords(QPainter& painter) const;
    QStringList details() const;

    Document& document_;
    QWidget* button_;
    std::vector<Figure> figures_;
    std::vector<Remark> sentences_;
    std::vector<int> byUrgency_;  ///< Their indices.
};

}  // namespace tidemark
