#pragma once

#include <QWidget>

#include "src/document/document.h"

class QPushButton;

namespace tidemark {

class Caption;
class Inspector;
class RowList;
struct Row;

/// The tensors that are alive at the peak, or at the instant chosen on the timeline, largest first.
class AlivePanel : public QWidget {
public:
    /// The inspector says why a tensor is alive.
    AlivePanel(Document& document, Inspector& inspector);

protected:
    bool eventFilter(QObject* caption, QEvent* event) override;

private:
    void showMenu(QPoint point);
    void refresh();
    Row rowAt(int index) const;
    QStringList explain(int index) const;
    Part makerOf(const Lifetime& lifetime) const;

    Document& document_;
    std::shared_ptr<const Result> listed_;
    int run_ = 0;
    std::vector<Lifetime> alive_;
    Caption* when_;
    QPushButton *toPeak_, *why_;
    RowList* list_;
};

}  // namespace tidemark
