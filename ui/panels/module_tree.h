#pragma once

#include <QWidget>

#include "src/document/document.h"

class QTreeView;

namespace tidemark {

/// The model's modules, each with a bar for its share of one cost. Its context menu freezes parameters.
class ModuleTree : public QWidget {
public:
    explicit ModuleTree(Document& document);

private:
    class Nodes;
    void followModel();
    void followSelection();
    void showMenu(QPoint point);

    Document& document_;
    Nodes* nodes_;
    QTreeView* view_;
    bool following_ = false;
};

}  // namespace tidemark
