#include <QHeaderView>
#include <QJsonDocument>
#include <QTreeView>

#include "tests/ui/desk.h"
#include "ui/export/export_actions.h"
#include "ui/profile/block_chart.h"
#include "ui/profile/page_view.h"
#include "ui/profile/roofline_chart.h"
#include "ui/profile/sheet_view.h"
#include "ui/shell/analyses.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::Desk;

class ProfileViewsTest : public QObject {
    Q_OBJECT

    template <class Widget>
    static Widget& within(Desk& desk, const QString& tab) {
        for (QWidget* child : desk.find(tab + "Tab").findChildren<QWidget*>())
            if (auto* widget = dynamic_cast<Widget*>(child)) return *widget;
        qFatal("no such widget");
    }

    static std::shared_ptr<const Page> pageIn(Desk& desk, const QString& tab) {
        return within<PageView>(desk, tab).page();
    }

private slots:
    void aPageIsWorkedOutWhenShownAndKeptUntilThePlanChanges() {
        Desk desk;
        QVERIFY(!pageIn(desk, "time") && !pageIn(desk, "buffers"));
        desk.trigger("Flame graph");
        const auto first = pageIn(desk, "time");
        QCOMPARE(first->figure, secondsText(desk.document.result().evaluation.stepSeconds));
        desk.trigger("Roofline");
        desk.trigger("Flame");
        QVERIFY(pageIn(desk, "time") == first && !pageIn(desk, "buffers"));

        desk.type("Budget", "70%");
        QVERIFY(pageIn(desk, "time")->figure != first->figure);
        QCOMPARE(pageIn(desk, "time")->figure, secondsText(desk.document.result().evaluation.stepSeconds));
    }

    void aClickOnAChartSelectsEverywhere() {
        Desk desk;
        desk.trigger("Flame graph");
        auto& flame = within<BlockChart>(desk, "time");
        const Blocks& chart = std::get<Blocks>(pageIn(desk, "time")->body);
        const auto layer = std::ranges::find(chart.blocks, QString("layers.0–7"),
                                             [&](const auto& block) { return chart.label(block.item); });
        const int item = static_cast<int>(layer - chart.blocks.begin());
        desk.click(flame, flame.centreOf(item).toPoint());
        QCOMPARE(desk.find<QTreeView>("modules").currentIndex().data().toString(), "layers.0–7");

        const auto named = [&](const char* name) {
            return std::ranges::count(chart.blocks, QString(name),
                                      [&](const auto& block) { return chart.label(block.item); });
        };
        QVERIFY(named("mlp") == 1 && named("gate_proj") == 1 && named("layers.2") == 0);

        const QPointF before = flame.centreOf(item);
        desk.key(Qt::Key_W);
        QVERIFY(flame.centreOf(item) != before);
        desk.key(Qt::Key_F);
        QCOMPARE(flame.centreOf(item), before);
        desk.key(Qt::Key_Right);
        QCOMPARE(desk.document.selection().ops.begin >= layer->part.ops.end, true);

        desk.trigger("Roofline");
        auto& roofline = within<RooflineChart>(desk, "time");
        desk.click(roofline, roofline.centreOf(0).toPoint());
        QCOMPARE(desk.document.selection().ops.size(), 1);
    }

    void aTableSortsAndSelects() {
        Desk desk;
        desk.trigger("Time by module");
        auto& table = within<SheetView>(desk, "time");
        const auto nameAt = [&](int row) { return table.model()->index(row, 0).data().toString(); };
        const auto selected = [&] {
            const Model& model = desk.document.model();
            return literal(model.names.shorten(model.step.graph->calls[desk.document.selection().call].path));
        };
        QCOMPARE(nameAt(0), "model");
        QWidget& header = *table.horizontalHeader()->viewport();
        desk.click(header, {30, 10});
        QCOMPARE(nameAt(0), "(loss)");
        desk.click(header, {30, 10});
        QCOMPARE(nameAt(0), "rotary_emb");
        desk.click(*table.viewport(), {30, 10});
        QCOMPARE(selected(), nameAt(0));
        desk.key(Qt::Key_Down);
        QCOMPARE(selected(), "norm");
    }

    void workersChangeTheScheduleAndItsTrace() {
        Desk desk;
        desk.trigger("List schedule");
        desk.choose("scheduleWorkers", "1 worker");
        const Evaluation& evaluation = desk.document.result().evaluation;
        QCOMPARE(pageIn(desk, "schedule")->figure,
                 secondsText(evaluation.stepSeconds - evaluation.lanes.exposedSeconds()));
        desk.choose("scheduleWorkers", "3 workers");
        QCOMPARE(std::get<Blocks>(pageIn(desk, "schedule")->body).laneNames.size(), 3);
        desk.willAnswer({desk.folder.filePath("trace.json")});
        desk.click(desk.find("scheduleAttachment"));
        const QByteArray trace = test::contentOf(desk.folder.filePath("trace.json"));
        QVERIFY(QJsonDocument::fromJson(trace).isObject() && trace.contains("Worker 2") && !trace.contains("Worker 3"));
    }

    void theArenaIsExportedAsCsv() {
        Desk desk;
        desk.trigger("Arena");
        desk.willAnswer({desk.folder.filePath("arena.csv")});
        desk.click(desk.find("buffersAttachment"));
        QCOMPARE(test::contentOf(desk.folder.filePath("arena.csv")).count('\n'),
                 desk.document.result().evaluation.schedule.lifetimes.size() + 1);
    }

    void everyPageIsExportedAsText() {
        for (const char* mode : {"train", "inference"}) {
            Desk desk(TIDEMARK_SOURCE_DIR "/tests/fixtures/cpu/awkward_names.pt2", {{"mode", mode}});
            for (const Question& question : allQuestions()) {
                for (const Analysis& analysis : question.analyses) {
                    if (analysis.page.empty() || analysis.view == View::CriticalPath) continue;
                    desk.command(analysis.title);
                    const View view = analysis.view;
                    exportView(desk.window, desk.document, view, desk.folder.filePath("page.svg").toStdString());
                    const QString svg = test::contentOf(desk.folder.filePath("page.svg"));
                    QVERIFY2(svg.contains(pageIn(desk, literal(nameOf(view)))->summary.toHtmlEscaped()) &&
                                 !svg.contains("<image") && !svg.contains("<b>"),
                             analysis.title);
                }
            }
        }
    }

    void anotherModelReplacesThePage() {
        Desk desk;
        desk.trigger("Lifetimes");
        desk.window.openModel(test::sampleModel("unet"));
        desk.settle();
        QCOMPARE(within<SheetView>(desk, "buffers").model()->rowCount(),
                 desk.document.result().evaluation.schedule.lifetimes.size());
    }
};

TIDEMARK_SUITE(ProfileViewsTest)
#include "profile_test.moc"
