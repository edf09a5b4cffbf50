#pragma once

#include <QPolygonF>
#include <functional>

#include "src/document/state.h"
#include "ui/charts/legend.h"

namespace tidemark {

/// Workspace, allocator waste and the runtime, as one band on a timeline's tensors. Its top is what the device must
/// hold.
class OverheadBand {
public:
    static LegendEntry entryAt(const Result& result, int run);
    /// For a read-out, without marks.
    static std::vector<LegendEntry> partsAt(const Result& result, int run);

    void clear() { *this = {}; }
    /// Adds a column of pixels, which shows the fullest of its runs.
    void addColumn(const Result& result, const std::vector<Bytes>& totals, Range runs, double x,
                   const std::function<double(Bytes)>& yOf);
    void paint(QPainter& painter, double right) const;

private:
    QPolygonF lower_, upper_;
};

}  // namespace tidemark
