#pragma once

#include <QRectF>

#include "src/document/state.h"

class QPainter;

namespace tidemark {

/// A row under a time axis that names the module at work: the innermost ones that the zoom leaves room for.
class ModuleRibbon {
public:
    struct Cell {
        NodeId node;
        Range columns;
    };

    /// `runs` has the run in each column of pixels.
    void layOut(const Result& result, const std::vector<int>& runs);
    void paint(QPainter& painter, const QRectF& strip, const Part& selection) const;
    const std::vector<Cell>& cells() const { return cells_; }
    /// Null between cells.
    const Cell* cellAt(double column) const;

private:
    void split(const Cell& cell);

    ModelPtr model_;
    Table<OpId, NodeId> nodeOf_;
    std::vector<NodeId> columns_;
    std::vector<Cell> cells_;
    std::vector<int> seams_;  ///< Columns where a cell's own parts meet.
};

}  // namespace tidemark
