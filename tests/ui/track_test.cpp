#include <QTabWidget>

#include "tests/ui/desk.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

using namespace tidemark;
using test::Desk;

class TrackTest : public QObject {
    Q_OBJECT

private slots:
    void draggingAMarkerMovesThePeakAndIsOneUndoStep() {
        Desk desk;
        auto& track = desk.find<MarkerTrack>("track");
        const Bytes plain = desk.peak();
        const QImage timeline = desk.find("timeline").grab().toImage(),
                     frontier = desk.find("frontier").grab().toImage();

        desk.press(track, track.markerPoint(0));
        desk.dragTo(track, track.markerPoint(desk.layer(1)));
        const Bytes midway = desk.peak();
        QVERIFY(midway < plain);
        QVERIFY(desk.headline().contains(bytesText(midway)));
        QVERIFY(desk.find("timeline").grab().toImage() != timeline);
        QVERIFY(desk.find("frontier").grab().toImage() != frontier);
        desk.dragTo(track, track.markerPoint(desk.layer(2)));
        desk.release(track, track.markerPoint(desk.layer(2)));
        const Bytes dragged = desk.peak();
        QVERIFY(dragged < midway);
        QCOMPARE(dragged, evaluate(desk.document.model().step, desk.document.state().marked.plan).peakBytes);
        QCOMPARE(desk.markers(), std::vector{desk.layer(2)});

        desk.undo();
        QCOMPARE(desk.peak(), plain);
        QVERIFY(desk.markers().empty() && !desk.document.history().canUndo());
        desk.key(Qt::Key_Z, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(desk.peak(), dragged);
    }

    void aDragThatIsCancelledOrComesBackLeavesNothing() {
        Desk desk;
        auto& track = desk.find<MarkerTrack>("track");
        for (const bool escape : {true, false}) {
            desk.press(track, track.markerPoint(0));
            desk.dragTo(track, track.markerPoint(desk.layer(2)));
            if (escape)
                desk.key(Qt::Key_Escape);
            else
                desk.dragTo(track, track.markerPoint(0));
            desk.release(track, track.markerPoint(0));
            QVERIFY(desk.document.result().plan.empty());
            QCOMPARE(desk.document.history().count(), 0);
        }
    }

    void markersAreAddedMovedToggledAndRemoved() {
        Desk desk;
        auto& track = desk.find<MarkerTrack>("track");
        const Bytes plain = desk.peak();
        desk.doubleClick(track, track.markerPoint(desk.layer(1)) + QPoint(3, 10));
        QCOMPARE(desk.markers(), std::vector{desk.layer(1)});
        desk.key(Qt::Key_Right);
        QCOMPARE(desk.markers(), std::vector{desk.layer(2)});
        const Bytes recomputed = desk.peak();
        desk.click(track, track.switchPoint(desk.layer(0)));
        QCOMPARE(desk.peak(), plain);
        desk.key(Qt::Key_Right, Qt::ControlModifier);
        desk.key(Qt::Key_Space);
        QCOMPARE(desk.peak(), recomputed);
        desk.key(Qt::Key_Delete);
        QVERIFY(desk.markers().empty());
        QCOMPARE(desk.peak(), plain);
    }

    void aTensorIsDroppedInOneLayerOrInAll() {
        Desk desk;
        auto& track = desk.find<MarkerTrack>("track");
        desk.click(track, track.stagePoint(desk.layer(1)));
        desk.find<QTabWidget>("lists").setCurrentIndex(2);
        const Model& model = desk.document.model();
        const auto choices = model.editor().choices({}, model.stages[desk.layer(1)].kernels);
        const auto silu =
            std::ranges::find(choices, "silu", [&](const auto& c) { return model.step.kernels[c.kernel].family; });
        const int row = static_cast<int>(silu - choices.begin());
        const Bytes plain = desk.peak();

        desk.clickRow("tensors", row);
        QCOMPARE(desk.document.result().plan.dropped, std::vector{silu->kernel});
        QCOMPARE(desk.peak(), plain - silu->bytes);
        desk.undo();
        desk.click(desk.find("allAlike"), {8, 8});
        desk.clickRow("tensors", row);
        const auto alike = std::ranges::count(model.stages, model.stages[desk.layer(1)].kind, &Stage::kind);
        QVERIFY(alike > 1);
        QCOMPARE(desk.peak(), plain - alike * silu->bytes);
    }

    void thePlannerLeavesAPinnedStageAlone() {
        Desk desk;
        auto& track = desk.find<MarkerTrack>("track");
        desk.rightClick(track, track.stagePoint(desk.layer(0)));
        desk.trigger("Pin this stage");
        desk.type("Budget", "1 MiB");
        const State& state = desk.document.state();
        QCOMPARE(state.pinned, std::vector{desk.layer(0)});
        QVERIFY(!state.marked.plan.empty());
        QVERIFY(state.model->editor().within(state.marked.plan, state.pinned).empty());
        const Bytes pinned = desk.peak();
        desk.trigger("Unpin all");
        QVERIFY(desk.peak() < pinned);
    }
};

TIDEMARK_SUITE(TrackTest)
#include "track_test.moc"
