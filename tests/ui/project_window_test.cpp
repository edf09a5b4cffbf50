#include <QApplication>

#include "src/document/notebook.h"
#include "src/document/notes.h"
#include "src/document/paths.h"
#include "src/io/files.h"
#include "tests/support/command.h"
#include "tests/support/layer_list.h"
#include "tests/ui/desk.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

using namespace tidemark;
using test::Desk;

class ProjectWindowTest : public QObject {
    Q_OBJECT

    static void addMarker(Desk& desk, int layer) {
        auto& track = desk.find<MarkerTrack>("track");
        desk.doubleClick(track, track.markerPoint(desk.layer(layer)) + QPoint(3, 10));
    }
    static void saveAs(Desk& desk, const QString& file) {
        desk.willAnswer({file});
        desk.key(Qt::Key_S, Qt::ControlModifier | Qt::ShiftModifier);
    }
    static QStringList copiesIn(const QTemporaryDir& home) {
        return QDir(home.filePath("unsaved")).entryList({"*.tidemark"});
    }

private slots:
    void aProjectComesBackAsItWasLeft() {
        Desk desk(test::sampleModel("llama_small"), {{"optimizer", "none"}});
        writeFile(pathOf(desk.folder.filePath("card.json")), R"({"capacity_bytes": "12 GiB", "bytes_per_second": 4e11,
            "matrix_flops_per_second": {"float32": 1e13}})");
        desk.document.changeSetup(
            parseSetup({{"device", desk.folder.filePath("card.json").toStdString()}}, desk.document.setup()));
        desk.settle();
        desk.type("Budget", "60%");
        keepPlan(desk.document, "Best");
        desk.document.changeSetup(parseSetup({{"device", "cpu"}, {"optimizer", "none"}, {"loss-chunks", "4"}}));
        desk.settle();
        desk.trigger(literal(choiceOf(Strategy::EveryBlock).label));
        keepPlan(desk.document, "Blocks");
        desk.document.changeSetup(parseSetup({{"device", "cpu"}, {"optimizer", "none"}, {"dim", "batch=2"}}));
        desk.settle();
        desk.trigger(literal(choiceOf(Strategy::Dtr).label));
        keepPlan(desk.document, "Schedule");
        desk.trigger("No checkpoints");
        addMarker(desk, 2);
        desk.key(Qt::Key_P);
        writeFile(pathOf(desk.folder.filePath("step.json")), test::slowTraceOf(desk.document.model()));
        desk.drop(desk.folder.filePath("step.json"));
        const Model& model = desk.document.model();
        addNote(desk.document, {"Für das Review: <b>\"60%\"</b>\nsecond line"});
        addNote(desk.document, noteOn(model, model.partOf({desk.layer(1), desk.layer(2)}), "a module"));
        addNote(desk.document, noteOn(model, {{40, 41}}, "an operator"));
        addNote(desk.document, noteAt(model, {model.step.backward.begin + 9}, "an instant"));
        desk.key(Qt::Key_2, Qt::ControlModifier);
        QVERIFY(desk.window.isWindowModified());
        saveAs(desk, desk.folder.filePath("run 1.5"));
        QVERIFY2(!desk.window.isWindowModified(), qPrintable(desk.error()));

        Desk later(pathOf(desk.folder.filePath("run 1.5.tidemark")));
        QCOMPARE(later.error(), "");
        const State &before = desk.document.state(), &after = later.document.state();
        QCOMPARE(later.headline(), desk.headline());
        QVERIFY(after.marked == before.marked && after.pinned == before.pinned && !after.pinned.empty());
        QVERIFY(after.notes == before.notes && after.budget == before.budget);
        QVERIFY(partOf(*after.model, after.notes[2]) == Part({{40, 41}}));
        QCOMPARE(instantOf(*after.model, after.notes[3])->kernel, model.step.backward.begin + 9);
        QCOMPARE(after.plans.size(), 3);
        for (int plan = 0; plan < 3; ++plan) {
            QCOMPARE(after.plans[plan].name, before.plans[plan].name);
            QVERIFY(after.plans[plan].result->evaluation.live == before.plans[plan].result->evaluation.live);
            QCOMPARE(after.plans[plan].result->evaluation.stepSeconds,
                     before.plans[plan].result->evaluation.stepSeconds);
        }
        QVERIFY(later.find("advice").isVisible());
        QVERIFY(later.window.windowTitle().startsWith("run 1.5.tidemark") && !later.window.isWindowModified());

        later.type("Batch", "3");
        QVERIFY(later.window.isWindowModified());
        later.undo();
        QVERIFY(!later.window.isWindowModified());
    }

    void aFailedSaveKeepsTheWindowOpen() {
        Desk desk;
        addMarker(desk, 2);
        QDir().mkdir(desk.folder.filePath("gone"));
        saveAs(desk, desk.folder.filePath("gone/work.tidemark"));
        addMarker(desk, 1);
        QDir(desk.folder.filePath("gone")).removeRecursively();
        desk.willAnswer({"Save"});
        QVERIFY(!desk.window.close());
        QVERIFY(desk.error().contains("work.tidemark: cannot be written") && desk.window.isWindowModified());
    }

    void aProjectThatAnotherWindowSavedIsNotReplacedUnasked() {
        Desk first;
        const QString file = first.folder.filePath("shared.tidemark");
        saveAs(first, file);
        {
            Desk second(pathOf(file));
            addMarker(second, 2);
            second.key(Qt::Key_S, Qt::ControlModifier);
        }
        const QByteArray theirs = test::contentOf(file);
        first.settle();
        addMarker(first, 1);
        first.willAnswer({"Cancel"});
        first.key(Qt::Key_S, Qt::ControlModifier);
        QVERIFY(test::contentOf(file) == theirs && first.window.isWindowModified());
        first.willAnswer({"Replace"});
        first.key(Qt::Key_S, Qt::ControlModifier);
        QVERIFY(test::contentOf(file) != theirs && !first.window.isWindowModified());
    }

    void theCommandsSaveIsNotReplacedUnaskedEither() {
        Desk desk;
        const QString file = desk.folder.filePath("shared.tidemark");
        saveAs(desk, file);
        const auto time = std::filesystem::last_write_time(pathOf(file));
        QCOMPARE(test::runCommand({"save", file, "--note", "From a script", "-o", file}).status, 0);
        std::filesystem::last_write_time(pathOf(file), time);  // As on a file system with a coarse clock.
        addMarker(desk, 1);
        desk.willAnswer({"Cancel"});
        desk.key(Qt::Key_S, Qt::ControlModifier);
        QVERIFY(desk.window.isWindowModified());
        QCOMPARE(openFile({pathOf(file)}).project.notes.size(), 1);
    }

    void unsavedWorkOutlivesAWindowThatNeverClosed() {
        const QTemporaryDir home;
        const QString file = home.filePath("work.tidemark");
        MarkedPlan edited;
        {
            Desk crashed(test::sampleModel("llama_small"), {}, home.path());
            saveAs(crashed, file);
            addMarker(crashed, 2);
            edited = crashed.document.state().marked;
            QTRY_COMPARE_WITH_TIMEOUT(copiesIn(home).size(), 1, 60000);
            QVERIFY(!Desk("", {}, home.path()).find("recovery").isVisible());
        }
        Desk next("", {}, home.path());
        QVERIFY(next.find("recovery").accessibleName().contains("work.tidemark"));
        next.click(next.find("recoveryRecover"));
        QVERIFY(next.document.state().marked == edited && next.window.isWindowModified());
        QVERIFY(!next.find("recovery").isVisible() && !copiesIn(home).empty());
        next.key(Qt::Key_S, Qt::ControlModifier);
        QVERIFY(openFile({pathOf(file)}).plan == edited.plan);
        QVERIFY(copiesIn(home).empty());
    }

    void aNewExportIsOfferedAndKeepsWhatMatches() {
        const QTemporaryDir folder;
        const QString model = folder.filePath("net.json");
        writeFile(pathOf(model), test::layerList({"a", "b", "c", "d"}));
        Desk desk(pathOf(model));
        writeFile(pathOf(folder.filePath("plan.json")), test::planOfModules({"b", "c"}));
        desk.drop(folder.filePath("plan.json"));
        keepPlan(desk.document, "Mine");
        addNote(desk.document, noteOn(desk.document.model(), desk.document.model().partOf({1, 2}), "on b"));

        writeFile(pathOf(model), test::layerList({"new", "a", "b", "d", "e"}));
        { const Desk elsewhere(""); }
        desk.settle();
        QVERIFY(desk.find("reload").isVisible());
        desk.willAnswer({"Cancel"});
        desk.click(desk.find("reloadReload"));
        QCOMPARE(desk.document.model().step.graph->ops.count(), 4);
        desk.willAnswer({"Reload"});
        desk.key(Qt::Key_R, Qt::ControlModifier);
        const State& state = desk.document.state();
        const Plan onlyB{{{{{"b"}}}}};
        QVERIFY(namePlan(state.model->step, state.marked.plan) == onlyB);
        QVERIFY(namePlan(state.model->step, state.plans.at(0).state->marked.plan) == onlyB);
        QVERIFY(partOf(*state.model, state.notes.at(0)).ops == Range({2, 3}));
        QVERIFY(desk.window.isWindowModified() && !desk.find("reload").isVisible());

        desk.document.select(state.model->partOf({4, 5}));
        desk.undo();
        QVERIFY(namePlan(state.model->step, state.marked.plan) == (Plan{{{{{"b"}}}, {{{"c"}}}}}));
        QVERIFY(desk.document.result().model == state.model && !desk.document.selection());
        desk.key(Qt::Key_Z, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(state.model->step.graph->ops.count(), 5);
    }
};

TIDEMARK_SUITE(ProjectWindowTest)
#include "project_window_test.moc"
