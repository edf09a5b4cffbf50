// Times the window from a mouse event until every view has been repainted with the new result.
// Usage: bench_window MODEL.pt2. It draws off screen unless QT_QPA_PLATFORM says otherwise.
#include <fmt/core.h>

#include <QAbstractScrollArea>
#include <QApplication>
#include <QElapsedTimer>
#include <QtTest/QTest>
#include <algorithm>
#include <ctime>

#include "src/io/setup_options.h"
#include "ui/export/render.h"
#include "ui/shell/main_window.h"
#include "ui/theme/theme.h"
#include "ui/track/marker_track.h"

namespace {

using namespace tidemark;

/// Counts the timeline's repaints, so that a frame is known to include one.
struct PaintCounter : QObject {
    bool eventFilter(QObject* /*watched*/, QEvent* event) override {
        count += event->type() == QEvent::Paint ? 1 : 0;
        return false;
    }
    int count = 0;
};

void timeFrames(const char* name, int frames, const std::function<void(int)>& frame) {
    std::vector<double> times;
    const std::clock_t start = std::clock();
    for (int i = 0; i < frames; ++i) {
        QElapsedTimer timer;
        timer.start();
        frame(i);
        times.push_back(static_cast<double>(timer.nsecsElapsed()) / 1e6);
    }
    std::ranges::sort(times);
    fmt::print("{:<16} median {:6.2f} ms   99th percentile {:6.2f} ms   mean processor time {:6.2f} ms\n", name,
               times[frames / 2], times[frames * 99 / 100],
               1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / frames);
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) {
        fmt::print(stderr, "usage: bench_window MODEL.pt2\n");
        return 2;
    }
    setenv("QT_QPA_PLATFORM", "offscreen", 0);
    const QApplication application(argc, argv);
    applyTheme(false);
    Document document;
    QObject::connect(&document.jobs(), &Jobs::failed, [](const QString& why) { qFatal("%s", qPrintable(why)); });
    const Setup setup = parseSetup({{"optimizer", "none"}});
    MainWindow window(document, setup);
    window.resize(1440, 900);
    window.show();
    window.openModel(argv[1]);
    waitUntilIdle(document);
    const auto& points = document.search().frontier().points;
    document.adopt(points[points.size() / 4]);
    waitUntilIdle(document);

    auto* track = dynamic_cast<MarkerTrack*>(window.findChild<QWidget*>("track"));
    auto* graph = window.findChild<QWidget*>("graph");
    PaintCounter paints;
    window.findChild<QAbstractScrollArea*>("timeline")->viewport()->installEventFilter(&paints);
    const auto moveTo = [&](QWidget* widget, QPoint point) {
        QMouseEvent move(QEvent::MouseMove, point, widget->mapToGlobal(point), Qt::NoButton, Qt::LeftButton, {});
        QApplication::sendEvent(widget, &move);
        waitUntilIdle(document);
    };

    constexpr int frames = 400;
    const auto& markers = document.state().marked.markers;
    const int from = markers.empty() ? 0 : markers[markers.size() / 2];
    const int stages = static_cast<int>(document.model().stages.size());
    fmt::print("{} operators, {} stages, {} markers\n", document.model().step.graph->ops.size(), stages,
               markers.size());
    QTest::mousePress(track, Qt::LeftButton, {}, track->markerPoint(from));
    timeFrames("marker move", frames, [&](int i) { moveTo(track, track->markerPoint((from + 1 + i % 12) % stages)); });
    QTest::mouseRelease(track, Qt::LeftButton);
    if (paints.count < frames) qFatal("only %d of the moves were painted", paints.count);

    QTest::mousePress(graph, Qt::LeftButton, {}, {50, 50});
    timeFrames("graph pan", frames, [&](int i) { moveTo(graph, {60 + i % 40, 60 - i % 40}); });
    QTest::mouseRelease(graph, Qt::LeftButton);

    timeFrames("setup change", 20, [&](int i) {
        Setup other = setup;
        other.optimizer = i % 2 == 0 ? Optimizer::AdamW : Optimizer::SgdMomentum;
        document.changeSetup(other);
        while (document.result().model->step.setup != other) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
        QApplication::processEvents();
    });
    return 0;
}
