#pragma once

#include <array>

#include "ui/charts/budget_plot.h"
#include "ui/charts/marker_gestures.h"
#include "ui/charts/module_ribbon.h"
#include "ui/charts/note_pins.h"
#include "ui/charts/overhead_band.h"
#include "ui/charts/timeline_bands.h"
#include "ui/charts/zoom.h"

class QAreaSeries;
class QPushButton;

namespace tidemark {

/// Memory over the step, stacked by category, module or tensor. A click chooses the instant whose tensors are listed.
/// A new chart starts with the stacking and the zoom that the window's was left with.
class TimelineChart : public BudgetPlot {
public:
    /// Only the window shows the selection. A report shows the whole step by category, however the window was left.
    enum class Use : std::uint8_t { Window, Picture, Report };

    explicit TimelineChart(Document& document, Use use = Use::Window);

    /// The top of the stack in the middle of a run.
    QPointF pixelOf(int run) const;
    const TimelineBands& bands() const { return bands_; }
    const ModuleRibbon& modules() const { return modules_; }
    /// Where the modules are named; empty in a low chart.
    QRectF moduleStrip() const;
    /// Where the marker before a stage stands, or would; null while the chart lags the model.
    QLineF markerLine(int place) const;
    /// What the last frame said of the selection's recomputation.
    const QString& rerunLabel() const { return rerunLabel_; }
    /// Those in view.
    std::vector<Pin> pins() const;
    /// Where the last frame put its labels.
    const std::vector<QRectF>& labelBoxes() const { return labelBoxes_; }
    /// The read-out at a pixel: a heading, then an entry for each band, top first.
    std::pair<QStringList, std::vector<LegendEntry>> readOut(QPointF pixel) const;

protected:
    void refresh() override;
    void annotate(QPainter& painter) override;
    QStringList explain(QPointF pixel) const override;
    void click(QPointF pixel) override;
    void changeEvent(QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    /// A press that may become a pan, or a sweep over the stretch to zoom to.
    struct Drag {
        double from, to;
        Zoom zoom;
        bool sweeps, moved = false;
    };

    // Each reads the whole step, so it runs when its input changes and never for a pan or a zoom.
    void readResult();
    void readSelection();
    void readNotes();
    void readPlaces();
    void fillSeries();
    void restore(const QJsonObject& saved);
    void setStacking(Stacking stacking);

    int runAt(double x) const;
    /// The runs during one column of pixels; never empty.
    Range runsAt(double left, double right) const;
    int tallestOf(Range runs) const;
    int runNear(double x) const { return tallestOf(runsAt(x - 1, x + 1)); }
    QRectF bandOf(Range runs) const;
    double shareAt(double x) const { return (x - area().left()) / area().width(); }

    void drawPhases(QPainter& painter) const;
    void drawSelection(QPainter& painter) const;
    void drawMarkers(QPainter& painter);
    void drawRerun(QPainter& painter);
    void drawThinTensors(QPainter& painter) const;
    void drawInstant(QPainter& painter, int run, const QColor& color) const;
    /// For when the dashed line is a budget. Returns where its label is.
    QRectF drawDeviceLine(QPainter& painter) const;
    void drawLabels(QPainter& painter);
    void drawReadOut(QPainter& painter, QPointF pixel) const;

    void addCommands();
    void addGestures();
    void zoomTo(double left, double right);
    void goTo(int run);
    Note blankNoteAt(int run) const;

    Use use_;
    std::array<QAreaSeries*, categoryCount> series_{};
    QLineSeries* measured_;
    Stacking stacking_ = Stacking::Category;
    Zoom zoom_;
    std::optional<Drag> dragging_;
    std::optional<MarkerGestures> gestures_;  ///< Only in the window.

    std::shared_ptr<const Result> shown_;
    std::optional<ModuleGroups> groups_;
    TimelineBands bands_;
    OverheadBand overhead_;
    std::vector<Bytes> totals_, plainTotals_;         ///< By run. The second is the step without checkpoints.
    std::vector<Range> selectedRuns_, repeatedRuns_;  ///< The selection's first runs and backward, and its repeats.
    std::vector<int> placeRuns_;                      ///< The run that follows each place between stages.
    int instantRun_ = 0;
    std::vector<Note> notes_;
    std::vector<std::optional<Run>> noted_;
    std::vector<int> notedRuns_;  ///< -1 for a note that is on no instant.
    bool bandsStale_ = true, selectionStale_ = true;

    ModuleRibbon modules_;
    bool crowded_ = false;  ///< Markers are then only ticks at the foot.
    QString rerunLabel_;
    std::vector<Bytes> withHost_;  ///< By run: the totals and the offloaded activations. Empty without any.
    QPolygonF withHostCurve_;
    QPolygonF plain_;  ///< The step without checkpoints, in pixels.
    std::vector<QRectF> labelBoxes_;
    QList<QAction*> stackings_;
    QAction* showAll_ = nullptr;
    QPushButton *stackingButton_ = nullptr, *showAllButton_ = nullptr;
};

/// "backward of layers.3.mlp: mm"
QString describeRun(const Result& result, int run);

}  // namespace tidemark
