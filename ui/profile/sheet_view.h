#pragma once

#include <QTableView>

#include "src/document/document.h"
#include "ui/profile/page.h"

namespace tidemark {

/// A table with cost bars. A click on a heading sorts it; a line that is chosen joins the shared selection.
class SheetView : public QTableView {
public:
    explicit SheetView(Document& document);

    /// The sheet must outlive its showing. Under the same headings, the order and the scroll position are kept.
    void display(const Sheet& sheet);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;

private:
    class Lines;
    class CellPainter;

    void fitColumns();
    void revealSelection();

    Document& document_;
    Lines* lines_;
    QStringList headings_;
};

}  // namespace tidemark
