#pragma once

#include <QColor>
#include <QStringList>
#include <functional>
#include <stop_token>
#include <variant>

#include <map>
#include "analysis/timing/bottlenecks.h"
#include "src/document/state.h"
#include "ui/charts/ticks.h"
#include "ui/charts/zoom.h"
#include "ui/tables/sheet.h"

// A page of the profiler is a value, worked out on a background thread, that one of three widgets then shows.
namespace tidemark {

using InkLegend = std::vector<std::pair<QString, Ink>>;

/// Rectangles over a horizontal axis: a Gantt chart, a flame graph, a map of addresses, bars.
struct Blocks {
    struct Block {
        double left = 0, right = 0;
        double low = 0, high = 0;
        Ink ink;
        Part part;
        int item = 0;
        double reach = 0;    ///< How far right it could move its end; drawn while it is selected.
        float strength = 1;  ///< Of its colour.
    };

    Scale across = Scale::Time;
    std::optional<Scale> up;  ///< Without it, heights count lanes from the top.
    double width = 1, bottom = 0, top = 1;
    QStringList laneNames;
    std::map<int, QString> groupNames;                 ///< By the first lane of each group.
    std::vector<std::pair<double, QString>> laneEnds;  ///< By lane: a text, and the place after which it stands.
    std::optional<double> limit;                       ///< Drawn as a dashed line through the lanes.
    double tallestLane = 28;
    InkLegend legend;
    Zoom closeUp;  ///< What a picture also shows enlarged, unless the window has zoomed in on something else.
    std::vector<Block> blocks;
    std::function<QString(int item)> label;  ///< May be empty.
    std::function<QString(int item)> aside;  ///< Likewise. It follows the label where there is room.
    std::function<QStringList(int item)> explain;
};

struct Roofline {
    double flopsPerSecond = 0;
    double bytesPerSecond = 0;
    std::vector<Bottleneck> points;  ///< The slowest first.
};

/// A file that a page can write, besides its picture.
struct Attachment {
    QString title, suffix, filter;
    std::function<std::string()> content;
};

struct Page {
    QString figure, summary;
    QString note;
    std::variant<Sheet, Blocks, Roofline> body;
    std::optional<Attachment> attachment;
};

/// What every page starts from.
struct Profile {
    explicit Profile(std::shared_ptr<const Result> shown);

    const Step& step() const { return result->model->step; }
    const Graph& graph() const { return *step().graph; }
    Part partOfRun(int run) const;
    Part partOfTask(int task) const;
    /// Its name, phase, time, bound and slack, for a tool tip.
    QStringList explainTask(int task) const;

    std::shared_ptr<const Result> result;
    Uses uses;
    TaskGraph tasks;
    Slack slack;
    Bottlenecks bottlenecks;
};

struct PageRequest {
    std::shared_ptr<const Profile> profile;
    int workers = 1;
    std::stop_token stop;
};

struct PageKind {
    std::string_view name;  ///< "flame-graph"
    std::function<Page(const PageRequest&)> build;
    bool takesWorkers = false;
    QString activity;  ///< For one that may take long enough to be stopped.
};

const std::vector<PageKind>& pathPages();
const std::vector<PageKind>& timePages();
const std::vector<PageKind>& schedulePages();
const std::vector<PageKind>& pipelinePages();
const std::vector<PageKind>& bufferPages();

/// Of a result that has a pipeline.
Sheet stagesSheet(const Result& result);

/// Where the time of the critical path goes, with the same operator of alike layers counted together.
Sheet slowestOnPath(const Profile& profile);

Part partOf(OpId op);
Part partOf(const Graph& graph, const Bottleneck& row);
QStringList explainLoad(const std::string& name, const Load& load);
/// The bounds that have any of this load's time, each with its share.
InkLegend boundLegend(const Load& load);

}  // namespace tidemark
