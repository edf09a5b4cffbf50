// Times a file until its graph is drawn, and the window from an input event until every view has been repainted.
// Usage: bench_window MODEL [--no-plan]. It draws off screen unless QT_QPA_PLATFORM says otherwise.
#include <fmt/core.h>

#include <QAbstractScrollArea>
#include <QApplication>
#include <QElapsedTimer>
#include <QProcess>
#include <QTemporaryDir>
#include <QtTest/QTest>
#include <algorithm>
#include <cmath>
#include <ctime>

#include "src/io/setup_options.h"
#include "ui/charts/timeline_chart.h"
#include "ui/graph/graph_view.h"
#include "ui/shell/main_window.h"
#include "ui/shell/render.h"
#include "ui/theme/theme.h"
#include "ui/track/marker_track.h"
#include "ui/widgets/view_actions.h"

namespace {

using namespace tidemark;

constexpr int frames = 400;

/// Counts a view's repaints, so that a frame is known to include one.
struct PaintCounter : QObject {
    bool eventFilter(QObject* /*watched*/, QEvent* event) override {
        count += event->type() == QEvent::Paint ? 1 : 0;
        return false;
    }
    int count = 0;
};

double threadMilliseconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e3 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e6;
}

void timeFrames(const std::string& name, int count, QWidget& painted, const std::function<void(int)>& frame) {
    PaintCounter paints;
    painted.installEventFilter(&paints);
    std::vector<double> wall, processor, own;
    for (int i = 0; i < count; ++i) {
        QElapsedTimer timer;
        timer.start();
        const std::clock_t start = std::clock();
        const double ownStart = threadMilliseconds();
        frame(i);
        own.push_back(threadMilliseconds() - ownStart);
        wall.push_back(static_cast<double>(timer.nsecsElapsed()) / 1e6);
        processor.push_back(1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    }
    if (paints.count < count) qFatal("%s: only %d frames were painted", name.c_str(), paints.count);
    std::ranges::sort(wall);
    std::ranges::sort(processor);
    std::ranges::sort(own);
    fmt::print(
        "{:<28} median {:6.2f} ms, 99th percentile {:6.2f} ms   (processor time {:6.2f}, {:6.2f}; "
        "the GUI thread's {:6.2f}, {:6.2f})\n",
        name, wall[count / 2], wall[count * 99 / 100], processor[count / 2], processor[count * 99 / 100],
        own[count / 2], own[count * 99 / 100]);
}

void timeRendering(const QString& model, int runs) {
    const QTemporaryDir folder;
    std::vector<double> times;
    for (int i = 0; i < runs; ++i) {
        QElapsedTimer timer;
        timer.start();
        if (QProcess::execute(QApplication::applicationDirPath() + "/tidemark",
                              {"render", model, "--view", "graph", "-o", folder.filePath("graph.png")}) != 0)
            qFatal("render failed");
        times.push_back(static_cast<double>(timer.nsecsElapsed()) / 1e9);
    }
    std::ranges::sort(times);
    fmt::print("{:<28} median {:6.3f} s of {} runs\n", "file to drawn graph", times[runs / 2], runs);
}

class Hand {
public:
    explicit Hand(Document& document) : document_(document) {}

    void dragTo(QWidget& widget, QPoint point) {
        QMouseEvent move(QEvent::MouseMove, point, widget.mapToGlobal(point), Qt::NoButton, Qt::LeftButton, {});
        send(widget, move);
    }
    void turnWheel(QWidget& widget, QPoint point, int angle, Qt::KeyboardModifiers modifiers = {}) {
        QWheelEvent turn(point, widget.mapToGlobal(point), {}, {0, angle}, {}, modifiers, Qt::NoScrollPhase, false);
        send(widget, turn);
    }
    void key(QWidget& widget, Qt::Key key) {
        widget.setFocus();
        QTest::keyClick(&widget, key);
        waitUntilIdle(document_);
    }

private:
    void send(QWidget& widget, QEvent& event) {
        QApplication::sendEvent(&widget, &event);
        waitUntilIdle(document_);
    }

    Document& document_;
};

/// Zooms out to the whole drawing and back to twice its size, then pans at full size and at the scales that show most.
void timeGraph(const std::string& name, Hand& hand, GraphView& graph, const GraphScene& scene) {
    const auto& boxes = scene.drawing().boxes;
    const QPoint middle = graph.rect().center();
    const auto zoomTo = [&](double scale) {
        hand.turnWheel(graph, middle, qRound(std::log(scale / graph.camera().scale) / std::log(1.0015)),
                       Qt::ControlModifier);
    };
    const auto goToMiddle = [&] {
        auto leaf = boxes.begin() + std::ssize(boxes) / 2;
        while (leaf->open) ++leaf;
        QTest::mousePress(&graph, Qt::LeftButton, {}, middle);
        hand.dragTo(graph, 2 * middle - graph.placeOf(*leaf).center().toPoint());
        QTest::mouseRelease(&graph, Qt::LeftButton);
    };
    zoomTo(2);
    goToMiddle();
    const double whole = Camera::fitting({{}, scene.size()}, graph.pane()).scale;
    timeFrames(name + " zoom", frames, graph,
               [&](int i) { zoomTo(2 * std::pow(std::min(0.5, whole) / 2, 1 - std::abs(i % 200 - 100) / 100.0)); });
    for (const double scale : {1.0, 0.56, 0.41, 0.13}) {
        zoomTo(scale);
        if (graph.camera().scale > 1.1 * scale) break;
        goToMiddle();
        const double reach = std::min(500.0, scene.size().height() * scale / 4);
        QTest::mousePress(&graph, Qt::LeftButton, {}, middle);
        timeFrames(fmt::format("{} pan at {:.0f}%", name, 100 * scale), frames / 2, graph, [&](int i) {
            hand.dragTo(graph, middle + QPoint(10 + i % 20, qRound(reach * std::sin(i / 16.0))));
        });
        QTest::mouseRelease(&graph, Qt::LeftButton);
    }
}

void timeTimeline(Hand& hand, QAbstractScrollArea& chart) {
    QWidget& surface = *chart.viewport();
    const QPoint low(chart.width() / 3, chart.height() - 72);
    for (const auto& [key, name] : {std::pair{Qt::Key_3, "tensor"}, {Qt::Key_2, "module"}, {Qt::Key_1, "category"}}) {
        hand.key(chart, key);
        hand.key(chart, Qt::Key_F);
        timeFrames(fmt::format("timeline zoom by {}", name), frames, surface,
                   [&](int i) { hand.turnWheel(surface, low, i % 100 < 50 ? 60 : -60); });
    }
    hand.turnWheel(surface, low, 240);
    QTest::mousePress(&surface, Qt::LeftButton, {}, low);
    timeFrames("timeline pan", frames, surface,
               [&](int i) { hand.dragTo(surface, low - QPoint(10 + 3 * (i % 80), 0)); });
    QTest::mouseRelease(&surface, Qt::LeftButton);
    hand.key(chart, Qt::Key_F);
}

/// Drags the marker at `from` through the next twelve places, again and again.
void timeDrag(const std::string& name, Hand& hand, Document& document, QWidget& surface, QWidget& timeline, int from,
              const std::function<QPoint(int place)>& pointOf) {
    const int stages = static_cast<int>(document.model().stages.size());
    const MarkedPlan start = document.state().marked;
    // In the graph, a stage that is not drawn shares its line with the next, and a move between those is none.
    std::vector<int> places;
    for (int ahead = 1; ahead <= 12; ++ahead) {
        const int place = (from + ahead) % stages;
        if (std::ranges::count(places, pointOf(place), pointOf) == 0) places.push_back(place);
    }
    QTest::mousePress(&surface, Qt::LeftButton, {}, pointOf(from));
    timeFrames(name, frames, timeline, [&](int i) { hand.dragTo(surface, pointOf(places[i % places.size()])); });
    QTest::mouseRelease(&surface, Qt::LeftButton);
    if (document.state().marked == start) qFatal("%s moved no marker", name.c_str());
    document.history().undo();
    waitUntilIdle(document);
}

void timeEdits(Hand& hand, Document& document, GraphView& graph, TimelineChart& chart) {
    QWidget &window = *graph.window(), &timeline = *chart.viewport();
    auto& track = dynamic_cast<MarkerTrack&>(*window.findChild<QWidget*>("track"));
    // The marker nearest to the middle of the model.
    const auto& markers = document.state().marked.markers;
    const int middle = static_cast<int>(document.model().stages.size()) / 2;
    const int from =
        markers.empty() ? 0 : std::ranges::min(markers, {}, [&](int marker) { return std::abs(marker - middle); });
    const auto onTrack = [&](int place) { return track.markerPoint(place); };
    timeDrag("marker drag", hand, document, track, timeline, from, onTrack);
    timeDrag("marker drag on the graph", hand, document, graph, timeline, from,
             [&](int place) { return graph.markerLine(place).center().toPoint(); });
    timeDrag("marker drag on the timeline", hand, document, timeline, timeline, from,
             [&](int place) { return chart.markerLine(place).p2().toPoint() - QPoint(0, 5); });
    bringForward(*window.findChild<QWidget*>("inspector"));
    timeDrag("marker drag with inspector", hand, document, track, timeline, from, onTrack);
    bringForward(*window.findChild<QWidget*>("alive"));

    timeFrames("setup change", 20, timeline, [&](int i) {
        Setup other = document.setup();
        other.optimizer = i % 2 == 0 ? Optimizer::AdamW : Optimizer::SgdMomentum;
        document.changeSetup(other);
        while (document.result().model->step.setup != other) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
        QApplication::processEvents();
    });
    waitUntilIdle(document);
}

}  // namespace

int main(int argc, char** argv) {
    const bool plans = argc == 2;
    if (!plans && (argc != 3 || std::string_view(argv[2]) != "--no-plan")) {
        fmt::print(stderr, "usage: bench_window MODEL [--no-plan]\n");
        return 2;
    }
    setenv("QT_QPA_PLATFORM", "offscreen", 0);
    const QApplication application(argc, argv);
    applyTheme(false);
    timeRendering(argv[1], plans ? 9 : 1);

    Document document;
    QObject::connect(&document.jobs(), &Jobs::failed, [](const QString& why) { qFatal("%s", qPrintable(why)); });
    if (!plans) document.searchOnlyForBudgets();
    MainWindow window(document, parseSetup({{"optimizer", "none"}}));
    window.resize(1440, 900);
    window.show();
    window.openModel(argv[1]);
    waitUntilIdle(document);
    if (plans) {
        const auto& points = document.search().frontier().points;
        document.adopt(points[points.size() / 4]);
        waitUntilIdle(document);
    }
    fmt::print("{} operators\n", document.model().step.graph->ops.size());

    Hand hand(document);
    auto& timeline = dynamic_cast<TimelineChart&>(*window.findChild<QWidget*>("timeline"));
    auto& graph = dynamic_cast<GraphView&>(*window.findChild<QWidget*>("graph"));
    const GraphScene& scene = *window.findChild<GraphScene*>();
    if (plans) timeEdits(hand, document, graph, timeline);
    timeTimeline(hand, timeline);
    timeGraph("overview", hand, graph, scene);
    document.select({});
    timeFrames("unfold all", 1, graph, [&](int) { hand.key(graph, Qt::Key_E); });
    fmt::print("{} boxes\n", scene.drawing().boxes.size());
    timeGraph("unfolded", hand, graph, scene);
    return 0;
}
