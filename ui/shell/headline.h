#pragma once

#include <QWidget>

#include "ui/shell/verdict.h"

namespace tidemark {

/// The answer in large figures, with its caveats beside it. A click on those lists them in full.
class Headline : public QWidget {
public:
    /// Without an action, it has no button: that is for pictures.
    explicit Headline(Document& document, QAction* usePlan = nullptr);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    void refresh();
    QRectF notesBox() const;
    QStringList details() const;

    Document& document_;
    QWidget* button_ = nullptr;
    std::vector<Figure> figures_;
    std::vector<Remark> notes_;
};

}  // namespace tidemark
