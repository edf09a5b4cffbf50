#include <QMenu>
#include <random>

#include "tests/support/plan_checks.h"
#include "tests/ui/graph_desk.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

using namespace tidemark;

namespace {

/// ResNet-50 with a plan, and the mouse on one of the three views that show its markers.
struct MarkerDesk : test::GraphDesk {
    MarkerDesk(QString where, bool planned) : GraphDesk(test::sampleModel("resnet50")), view(std::move(where)) {
        // At this batch the timeline would mostly show the wait for Python.
        Setup setup = document.setup();
        setup.device.dispatchSeconds = 0;
        document.changeSetup(setup);
        settle();
        if (planned) {
            type("Budget", "900 MiB");
            drop(TIDEMARK_SOURCE_DIR "/tests/fixtures/exports/resnet50.plan.json");
            return;
        }
        document.searchOnlyForBudgets();
        for (const char* stage : {"layer2.0", "layer3.2", "layer4.1"})
            doubleClick(track(), track().markerPoint(before(stage)));
    }

    MarkerTrack& track() { return find<MarkerTrack>("track"); }
    QWidget& surface() { return view == "timeline" ? *timeline().viewport() : find(view); }
    QPoint at(int place) {
        if (view == "track") return track().markerPoint(place);
        if (view == "graph") return graph().markerLine(place).center().toPoint();
        timeline().refreshIfStale();
        return timeline().markerLine(place).p2().toPoint() - QPoint(0, 5);
    }
    int before(const std::string& label) const {
        const Stages& stages = document.model().stages;
        return static_cast<int>(std::ranges::find(stages, label, &Stage::label) - stages.begin());
    }
    const MarkedPlan& marked() const { return document.state().marked; }
    Treatment treatmentOf(Range stages) const { return document.state().editor().treatmentOf(marked().plan, stages); }
    double recomputed() const { return document.result().evaluation.recomputedSeconds; }
    Bytes heldAt(int place) const { return document.result().cuts[place].held; }

    /// What the card then says.
    QString hover(QPoint point) {
        QMouseEvent move(QEvent::MouseMove, point, surface().mapToGlobal(point), Qt::NoButton, Qt::NoButton, {});
        QEvent leave(QEvent::Leave);
        QApplication::sendEvent(&surface(), &leave);
        QApplication::sendEvent(&surface(), &move);
        return QTest::qWaitFor([this] { return !card().isEmpty(); }) ? card() : QString();
    }
    QString card() {
        for (const QWidget* card : window.findChildren<QWidget*>("effect"))
            if (card->isVisible()) return card->accessibleDescription();
        return {};
    }

    QString view;
};

}  // namespace

class GesturesTest : public QObject {
    Q_OBJECT

    static void inEveryViewOnBothKindsOfPlan() {
        QTest::addColumn<QString>("view");
        QTest::addColumn<bool>("planned");
        for (const char* view : {"track", "graph", "timeline"}) {
            QTest::addRow("%s, planner's", view) << view << true;
            QTest::addRow("%s, by hand", view) << view << false;
        }
    }

private slots:
    void eachGestureDoesWhatItsCardSaid_data() { inEveryViewOnBothKindsOfPlan(); }
    void eachGestureDoesWhatItsCardSaid() {
        QFETCH(QString, view);
        QFETCH(bool, planned);
        MarkerDesk desk(view, planned);
        const MarkedPlan start = desk.marked();
        const int inner = desk.before("layer3.2"), last = desk.before("layer4.1");
        const Bytes held = desk.heldAt(inner), peak = desk.peak();
        QCOMPARE(held, Bytes{16} * 1024 * 14 * 14 * 4);

        // Removing: what it held is recomputed too, and both sides go on being recomputed.
        QString said = desk.hover(desk.at(inner));
        QVERIFY2(said.contains("before layer3.2") && said.contains("Holds " + bytesText(held)), qPrintable(said));
        QVERIFY(desk.marked() == start);
        desk.doubleClick(desk.surface(), desk.at(inner));
        QVERIFY2(said.contains("Peak " + bytesText(desk.peak())), qPrintable(said));
        QCOMPARE(desk.heldAt(inner), 0);
        for (int stage = desk.layer(0); stage < last; ++stage)
            QVERIFY(desk.treatmentOf({stage, stage + 1}) != Treatment::Kept);

        // Adding: it is held again.
        said = desk.hover(desk.at(inner));
        QVERIFY2(said.contains("to add it") && said.contains("Peak " + bytesText(peak)), qPrintable(said));
        desk.doubleClick(desk.surface(), desk.at(inner));
        QVERIFY(desk.marked() == start);

        // Dragging: the stretch grows, in one undo step however far the pointer wanders.
        const int steps = desk.document.history().count();
        const double seconds = desk.recomputed();
        const QPoint from = desk.at(last), astray = desk.at(desk.before("layer3.1")), to = desk.at(last + 1);
        desk.press(desk.surface(), from);
        desk.dragTo(desk.surface(), astray);
        QVERIFY(desk.recomputed() < seconds && desk.card().contains("Peak " + bytesText(desk.peak())));
        desk.dragTo(desk.surface(), to);
        desk.release(desk.surface(), to);
        QCOMPARE(desk.markers().back(), last + 1);
        QCOMPARE(desk.markers().size(), start.markers.size());
        QVERIFY(desk.recomputed() > seconds);
        QCOMPARE(desk.document.history().count(), steps + 1);
        desk.undo();
        QVERIFY(desk.marked() == start);

        desk.press(desk.surface(), desk.at(last));
        desk.dragTo(desk.surface(), astray);
        desk.key(Qt::Key_Escape);
        desk.release(desk.surface(), astray);
        QVERIFY(desk.marked() == start && desk.card().isEmpty());
    }

    void noGestureChangesAStretchThatItDoesNotTouch_data() { inEveryViewOnBothKindsOfPlan(); }
    void noGestureChangesAStretchThatItDoesNotTouch() {
        QFETCH(QString, view);
        QFETCH(bool, planned);
        MarkerDesk desk(view, planned);
        const Model& model = desk.document.model();
        std::mt19937 random(11);
        int changes = 0;
        for (int round = 0; round < 24; ++round) {
            const MarkedPlan before = desk.marked();
            const int place = desk.layer(0) + static_cast<int>(random() % 15);
            const int marker = before.markers.empty() ? place : before.markers[random() % before.markers.size()];
            Range touched{place - 1, place + 1};
            if (const auto kind = random() % 3; kind == 0 && !before.markers.empty() && marker != place) {
                desk.drag(desk.surface(), desk.at(marker), desk.at(place));
                touched = {std::min(marker - 1, place), std::max(marker + 1, place)};
                QVERIFY(std::ranges::binary_search(desk.markers(), place));
            } else {
                if (kind == 1) touched = {marker - 1, marker + 1};
                desk.doubleClick(desk.surface(), desk.at(touched.begin + 1));
                QVERIFY(std::ranges::count(desk.markers(), touched.begin + 1) !=
                        std::ranges::count(before.markers, touched.begin + 1));
            }
            QCOMPARE(test::faultOfMarkers(model.step, model.stages, desk.marked()), "");
            QCOMPARE(test::faultOfEdit(model.step, model.stages, before, desk.marked(), touched), "");
            QCOMPARE(desk.track().heading().startsWith("No effect"), desk.marked().plan == before.plan);
            changes += desk.marked().plan != before.plan ? 1 : 0;
        }
        QVERIFY(changes > 12);
    }

    void aGestureWithoutEffectSaysSoBeforeAndAfter() {
        MarkerDesk desk("track", false);
        desk.click(desk.track(), desk.track().switchPoint(desk.before("layer3.4")));
        const int marker = desk.before("layer4.1");
        QVERIFY(desk.hover(desk.at(marker)).contains("No effect: both sides are kept."));
        desk.drag(desk.track(), desk.at(marker), desk.at(marker + 1));
        QCOMPARE(desk.track().heading(), "No effect: both sides are kept.");
        desk.undo();
        QVERIFY(!desk.track().heading().startsWith("No effect"));
    }

    void aModuleOrATensorIsRecomputedOrKept() {
        test::GraphDesk desk;
        const Bytes plain = desk.peak();
        desk.search("layers.1.mlp");
        desk.key(Qt::Key_Return);
        desk.key(Qt::Key_Escape);
        const CallId mlp = desk.document.selection().call;
        desk.rightClick(desk.graph(),
                        desk.graph().placeOf(*desk.scene().boxOf(desk.document.selection())).center().toPoint());
        const QString item = QApplication::activePopupWidget()->actions().front()->text();
        desk.trigger("Recompute this");
        QVERIFY(desk.document.result().plan == (BoundPlan{{{{mlp}}}}));
        QVERIFY2(item.contains("peak −" + bytesText(plain - desk.peak())), qPrintable(item));
        desk.graph().setFocus();
        desk.key(Qt::Key_K);
        QVERIFY(desk.document.result().plan.empty());

        const Evaluation evaluation = desk.document.result().evaluation;
        const auto alive = evaluation.aliveAt(evaluation.peakRun);
        const Step& step = desk.document.model().step;
        const auto silu = std::ranges::find_if(
            alive, [&](const Lifetime& life) { return step.label(life.storage).ends_with("silu"); });
        auto& list = desk.find<QAbstractItemView>("alive");
        const QModelIndex row = list.model()->index(static_cast<int>(silu - alive.begin()), 0);
        QVERIFY2(row.data().toString().startsWith("layers."), qPrintable(row.data().toString()));
        list.scrollTo(row);
        desk.rightClick(*list.viewport(), list.visualRect(row).center());
        desk.trigger("Recompute this");
        QCOMPARE(desk.peak(), plain - silu->bytes);
    }

    void aModuleIsOffloadedAndKeptAgain() {
        test::GraphDesk desk;
        desk.type("Batch", "64");
        const Bytes plain = desk.peak();
        const auto choose = [&](const char* action) {
            desk.search("layers.0.self_attn");
            desk.key(Qt::Key_Return);
            desk.key(Qt::Key_Escape);
            desk.rightClick(desk.graph(),
                            desk.graph().placeOf(*desk.scene().boxOf(desk.document.selection())).center().toPoint());
            desk.trigger(action);
        };
        choose("Offload this");
        QCOMPARE(desk.document.history().undoText(), "Offload this");
        const Result& result = desk.document.result();
        QVERIFY(desk.peak() < plain && result.evaluation.hostPeakBytes >= plain - desk.peak());
        QVERIFY2(desk.find<MarkerTrack>("track").heading().startsWith("Offloads "), result.planInWords.c_str());
        QVERIFY(std::ranges::count(desk.scene().colours().legend(), "Offloaded", &LegendEntry::label) == 1);
        choose("Keep this\t");
        QVERIFY(desk.document.result().plan.empty());
    }

    void aSelectedStretchShowsWhereItRunsAgain() {
        MarkerDesk desk("track", false);
        const auto select = [&](const char* stage) {
            QTest::mouseClick(&desk.track(), Qt::LeftButton, Qt::ShiftModifier,
                              desk.track().stagePoint(desk.before(stage)));
            desk.settle();
            desk.timeline().grab();
        };
        select("layer2.2");
        const Range stretch{desk.before("layer2.0"), desk.before("layer3.2")};
        const Model& model = desk.document.model();
        QVERIFY(model.stagesOf(desk.document.selection()) == stretch);
        const BoundPlan alone{regionsOver(model.step, model.stages, stretch)};
        QCOMPARE(desk.timeline().rerunLabel(),
                 "Runs again here: " + secondsText(evaluate(model.step, alone).recomputedSeconds));
        select("layer4.2");
        QVERIFY(desk.timeline().rerunLabel().isEmpty());
    }

    void aCutIsLabelledAndTakenByItsLabel() {
        MarkerDesk desk("graph", false);
        const int marker = desk.before("layer2.0"), to = desk.before("layer1.0");
        const auto labels =
            desk.scene().cuts().labels(desk.document.result(), desk.markers(), {{}, desk.scene().size()});
        QCOMPARE(labels.size(), 3);
        QCOMPARE(labels[0].text, bytesText(Bytes{16} * 256 * 56 * 56 * 4));
        for (const auto& label : labels)
            for (const auto& box : desk.scene().drawing().boxes)
                QVERIFY(box.open || !label.rect.intersects(desk.scene().rectOf(box)));
        const QPoint grip = desk.graph().markerLabel(marker).center().toPoint();
        desk.drag(desk.graph(), grip, grip + QPoint(0, desk.at(to).y() - desk.at(marker).y()));
        QCOMPARE(desk.markers().front(), to);
    }
};

TIDEMARK_SUITE(GesturesTest)
#include "gestures_test.moc"
