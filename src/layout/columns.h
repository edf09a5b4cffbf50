#pragma once

#include "src/layout/drawing.h"

namespace tidemark::layout {

/// A tall drawing, cut between its rows into columns that stand side by side, as in a newspaper.
class Columns {
public:
    static constexpr double gutter = 96, margin = 12;

    Columns() = default;
    /// One column if the drawing fits `room` at a scale of `readable`. Otherwise the fewest that do, or failing that,
    /// those that show it largest. They end between layers rather than within them, where they can.
    Columns(const Drawing& drawing, Point room, double readable);

    int count() const { return static_cast<int>(breaks_.size()) - 1; }
    Point size() const;
    /// The part of the drawing's height that a column has.
    double topOf(int column) const { return breaks_[column]; }
    double bottomOf(int column) const { return breaks_[column + 1]; }
    /// What moves a column's part of the drawing to its place.
    Point shiftOf(int column) const;
    /// The column that has this height of the drawing.
    int holding(double y) const;
    /// The column that is shown at `x`, or nearest to it.
    int under(double x) const;

    bool operator==(const Columns&) const = default;

private:
    std::vector<double> breaks_{0, 0};
    double width_ = 0;
};

}  // namespace tidemark::layout
