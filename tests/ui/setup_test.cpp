#include <QComboBox>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QTreeView>

#include "src/io/files.h"
#include "tests/ui/desk.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

using namespace tidemark;
using test::Desk;

class SetupControlsTest : public QObject {
    Q_OBJECT

private slots:
    void theControlsGiveWhatTheOptionsGive() {
        Desk desk;
        desk.click(desk.find("moreSetup"));
        desk.choose("Device", "4090");
        desk.choose("Precision", literal(choiceOf(Precision::Bf16).label));
        desk.choose("Optimizer", "Adafactor");
        desk.type("Batch", "3");
        desk.type("Sequence", " 128 ");
        desk.type("Accumulate", "4");
        desk.click(desk.find("parallelSetup"));
        desk.choose("Sharding", literal(choiceOf(Sharding::Zero1).label));
        desk.type("Devices", "4");
        desk.click(desk.find("moreSetup"));
        desk.choose("Outputs", "Dropped");
        desk.type("Freeze", "embed; mlp");
        desk.choose("Frozen weights", literal(choiceOf(FrozenWeights::Int8).label));
        QCOMPARE(desk.error(), "");

        Setup expected = parseSetup({{"device", "rtx4090"},
                                     {"precision", "bf16"},
                                     {"optimizer", "adafactor"},
                                     {"dim", "batch=3"},
                                     {"dim", "sequence=128"},
                                     {"accumulate", "4"},
                                     {"shard", "zero1"},
                                     {"ranks", "4"},
                                     {"outputs", "dropped"},
                                     {"freeze", "embed"},
                                     {"freeze", "mlp"}});
        expected.frozenWeights = FrozenWeights::Int8;
        QVERIFY(desk.document.setup() == expected);
        QCOMPARE(desk.peak(), evaluate(buildStep(desk.document.model().step.graph, expected), BoundPlan{}).peakBytes);
        desk.undo();
        QCOMPARE(desk.find<QComboBox>("Frozen weights").currentIndex(), 0);
    }

    void everyOptionHasAControlThatTakesWhatTheCommandTakes() {
        Desk desk;
        std::set<std::string> seen;
        for (const char* drawer : {"parallelSetup", "moreSetup"}) {
            desk.click(desk.find(drawer));
            for (const SetupOption& option : setupOptions()) {
                if (option.control == SetupOption::Control::Own) continue;
                const QWidget& control = desk.find(literal(option.label));
                if (control.isVisible() &&
                    desk.window.rect().contains(control.mapTo(&desk.window, control.rect().bottomRight())))
                    seen.insert(option.name);
            }
        }
        for (const SetupOption& option : setupOptions()) {
            const bool idle = option.matters && !option.matters(desk.document.setup());
            if (option.control != SetupOption::Control::Own) QCOMPARE(seen.contains(option.name), !idle);
        }
        desk.type("Sequence", "1k");
        desk.type("Loss chunks", "4");
        QVERIFY(desk.document.setup() == parseSetup({{"dim", "sequence=1024"}, {"loss-chunks", "4"}}));
        desk.type("Loss chunks", "off");
        QCOMPARE(desk.document.setup().lossChunks, 0);
    }

    void aRecipeMovesTheOtherControlsAndKernelsAreTicked() {
        Desk desk;
        desk.choose("Recipe", "torchtitan");
        QCOMPARE(desk.find<QComboBox>("Optimizer").currentText(), "AdamW, fused");
        desk.click(desk.find("parallelSetup"));
        desk.type("Devices", "8");
        for (const char* name : {"Device", "Recipe", "Optimizer", "Precision"})
            QCOMPARE(desk.find(name).width(), desk.find(name).sizeHint().width());
        desk.click(desk.find("moreSetup"));
        QVERIFY(desk.document.setup() == parseSetup({{"recipe", "torchtitan"}, {"ranks", "8"}}));

        const Bytes before = desk.peak();
        auto& kernels = desk.find<QPushButton>("Kernels");
        QMenu& menu = *kernels.menu();
        menu.popup({});
        QTest::mouseClick(&menu, Qt::LeftButton, {}, menu.actionGeometry(menu.actions().front()).center());
        desk.settle();
        QVERIFY(desk.peak() < before);
        QCOMPARE(kernels.text(), "RMSNorm");
        desk.undo();
        QVERIFY(!menu.actions().front()->isChecked());
    }

    void editingThePlanKeepsTheBaseline() {
        Desk desk;
        const BaselinePtr baseline = desk.document.result().baseline;
        auto& track = desk.find<MarkerTrack>("track");
        desk.doubleClick(track, track.markerPoint(desk.layer(2)) + QPoint(3, 10));
        desk.type("Budget", "90%");
        QVERIFY(!desk.document.result().plan.empty() && desk.document.result().baseline == baseline);
    }

    void aRefusedSetupLeavesThePreviousOne() {
        Desk desk(test::sampleModel("unet"));
        const State before = desk.document.state();
        const QString shape = desk.find<QLineEdit>("Input").text();
        desk.type("Input", "2x3x128x128");
        QVERIFY(desk.error().contains("capture"));
        QCOMPARE(desk.find<QLineEdit>("Input").text(), shape);

        desk.click(desk.find("moreSetup"));
        for (const auto& [field, text] : {std::pair{"Freeze", "(down"}, {"Accumulate", "many"}}) {
            desk.type(field, text);
            QVERIFY2(desk.error().contains(text), qPrintable(desk.error()));
        }
        writeFile(desk.folder.filePath("card.json").toStdString(), "{}");
        desk.willAnswer({desk.folder.filePath("card.json")});
        desk.choose("Device", "Device file");
        QVERIFY(desk.error().contains("card.json"));
        QVERIFY(desk.find<QComboBox>("Device").currentText().contains("H100"));
        QVERIFY(desk.document.state().sameAs(before));
    }

    void aPlanOutlivesChangesOfSetup() {
        Desk desk;
        auto& track = desk.find<MarkerTrack>("track");
        desk.doubleClick(track, track.markerPoint(desk.layer(2)) + QPoint(3, 10));
        const auto named = [&] { return namePlan(desk.document.model().step, desk.document.result().plan); };
        const Plan edited = named();
        desk.type("Batch", "2");
        QVERIFY(named() == edited);
        desk.click(desk.find("moreSetup"));
        desk.choose("Mode", literal(choiceOf(Mode::Inference).label));
        QCOMPARE(std::ranges::count(desk.document.result().evaluation.phases, Phase::Backward, &PhaseRuns::phase), 0);
        desk.choose("Mode", literal(choiceOf(Mode::Train).label));
        QVERIFY(named() == edited);
    }

    void theBestPlanFollowsTheSetup() {
        Desk desk;
        const Bytes budget = desk.peak();
        desk.type("Budget", QString::number(budget));
        desk.type("Batch", QString::number(desk.find<QLineEdit>("Batch").text().toInt() + 1));
        QVERIFY(desk.document.model().plain.peakBytes > budget && desk.peak() <= budget);
    }

    void aModuleIsFrozenFromTheTree() {
        Desk desk(test::sampleModel("unet"));
        auto& tree = desk.find<QTreeView>("modules");
        const auto first = [&] { return tree.model()->index(0, 0); };
        const Bytes trained = desk.peak();
        desk.rightClick(*tree.viewport(), tree.visualRect(first()).center());
        desk.trigger("Freeze parameters");
        QCOMPARE(desk.document.setup().freeze, std::vector<std::string>{R"(^down\.0\.)"});
        QVERIFY(first().data().toString().contains("frozen") && desk.peak() < trained);
        desk.rightClick(*tree.viewport(), tree.visualRect(first()).center());
        desk.trigger("Unfreeze parameters");
        QCOMPARE(desk.peak(), trained);
    }
};

TIDEMARK_SUITE(SetupControlsTest)
#include "setup_test.moc"
