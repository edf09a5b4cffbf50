#pragma once

#include <QWidget>

#include "src/document/document.h"

class QCheckBox;

namespace tidemark {

class Caption;
class RowList;
struct Row;

/// The tensors that the selected stage makes for backward: ticked ones are held, the others made again.
class TensorPanel : public QWidget {
public:
    explicit TensorPanel(Document& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void refresh();
    Row rowAt(int index) const;

    Document& document_;
    int stage_ = -1;
    std::vector<TensorChoice> choices_;
    Caption* title_;
    QCheckBox* alike_;
    RowList* list_;
};

}  // namespace tidemark
