#include <numeric>

#include "tests/ui/graph_desk.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::GraphDesk;

namespace {

double secondsAt(const TimelineChart& chart, int x) {
    return chart.toValue({1.0 * x, 0}).x();
}

QStringList ribbonNames(GraphDesk& desk) {
    QStringList names;
    for (const auto& cell : desk.timeline().modules().cells())
        names << literal(desk.document.model().outline.nodes[cell.node].label);
    return names;
}

}  // namespace

class TimelineTest : public QObject {
    Q_OBJECT

private slots:
    void wheelDragAndKeysZoomAndPan() {
        GraphDesk desk;
        TimelineChart& chart = desk.timeline();
        QWidget& surface = *chart.viewport();
        const int y = chart.height() / 2 + 10, left = qRound(chart.budgetLine().x1()),
                  right = qRound(chart.budgetLine().x2());
        const double whole = secondsAt(chart, right), from = secondsAt(chart, 300), to = secondsAt(chart, 420);

        desk.drag(surface, {420, y}, {300, y});
        QVERIFY(qFuzzyCompare(secondsAt(chart, left), from) && qFuzzyCompare(secondsAt(chart, right), to));
        QVERIFY(!desk.document.instant());

        const double held = secondsAt(chart, 500);
        desk.drag(surface, {500, y}, {350, y});
        QVERIFY(qFuzzyCompare(secondsAt(chart, 350), held));
        desk.wheel(surface, {350, y}, 3);
        QVERIFY(qFuzzyCompare(secondsAt(chart, 350), held) &&
                secondsAt(chart, right) - secondsAt(chart, left) < to - from);
        desk.key(Qt::Key_D);
        QVERIFY(secondsAt(chart, 350) > held);

        desk.key(Qt::Key_End);
        QCOMPARE(desk.document.result().runOf(desk.document.instant()) + 1,
                 desk.document.result().evaluation.live.size());
        QVERIFY(qFuzzyCompare(secondsAt(chart, right), whole));
        desk.click(desk.find("showAll"));
        QCOMPARE(secondsAt(chart, left), 0);
        QVERIFY(!desk.find("showAll").isVisible());
    }

    void everyGroupingAddsUpToTheTotal_data() {
        QTest::addColumn<QString>("model");
        QTest::addColumn<QString>("module");
        QTest::newRow("llama") << "llama_small"
                               << "layers.*.mlp";
        QTest::newRow("resnet") << "resnet50"
                                << "layer1";
    }

    void everyGroupingAddsUpToTheTotal() {
        QFETCH(QString, model);
        QFETCH(QString, module);
        GraphDesk desk(test::sampleModel(model.toStdString()));
        desk.type("Budget", "70%");
        desk.timeline().setFocus();
        const Evaluation& evaluation = desk.document.result().evaluation;
        const TimelineBands& bands = desk.timeline().bands();
        for (const Qt::Key key : {Qt::Key_1, Qt::Key_2, Qt::Key_3}) {
            desk.key(key);
            for (int run = 0; run < evaluation.live.size(); ++run) {
                QCOMPARE(std::reduce(bands.live[run].begin(), bands.live[run].end()), evaluation.totalAt(run));
                for (int band = 0; band < categoryCount; ++band)
                    QVERIFY(bands.live[run][band] == 0 ||
                            (bands.live[run][band] > 0 && !bands.bands[band].label.isEmpty()));
            }
            QCOMPARE(std::ranges::count(bands.bands, module, &TimelineBands::Band::label), key == Qt::Key_2 ? 1 : 0);
        }
        auto alive = evaluation.aliveAt(evaluation.peakRun);
        std::erase_if(alive, [](const Lifetime& life) {
            return life.category == Category::Weights || life.category == Category::OptimizerState;
        });
        QCOMPARE(bands.live[evaluation.peakRun][1], alive.front().bytes);
    }

    void hoveringReadsOutWhatAClickLists() {
        GraphDesk desk;
        TimelineChart& chart = desk.timeline();
        const QPoint point(250, chart.height() / 2 + 10);
        const QImage before = chart.grab().toImage();
        desk.dragTo(*chart.viewport(), point);
        QVERIFY(chart.grab().toImage() != before);
        const auto [heading, entries] = chart.readOut(point);
        desk.click(*chart.viewport(), point);
        const Result& result = desk.document.result();
        const int run = result.runOf(desk.document.instant());
        QVERIFY(heading[0].startsWith(bytesText(result.evaluation.totalAt(run))));
        QCOMPARE(heading[1], describeRun(result, run));
        QCOMPARE(entries.back().value, bytesText(result.evaluation.live[run][0]));
    }

    void moduleBandsSplitAsTheZoomAllows() {
        GraphDesk desk(test::sampleModel("llama3_8b"));
        TimelineChart& chart = desk.timeline();
        const qsizetype fold = ribbonNames(desk).indexOf("layers.0–31");
        QVERIFY(fold >= 0);
        const Range columns = chart.modules().cells()[fold].columns;
        const QPoint point = (chart.moduleStrip().topLeft() + QPointF(columns.begin + 9, 5)).toPoint();
        desk.doubleClick(*chart.viewport(), point);
        QCOMPARE(desk.selected(), "layers.0–31");
        QVERIFY(ribbonNames(desk).contains("layers.17"));
        desk.wheel(*chart.viewport(), chart.rect().center(), 8);
        QVERIFY(ribbonNames(desk).contains("self_attn") || ribbonNames(desk).contains("q_proj"));
    }

    void labelsKeepClearOfEachOtherAndOfTheBudgetLine() {
        GraphDesk desk;
        TimelineChart& chart = desk.timeline();
        for (const char* mode : {"train", "inference"}) {
            desk.document.changeSetup(parseSetup({{"mode", mode}}));
            desk.settle();
            for (int percent = 10; percent <= 130; percent += 10) {
                desk.type("Budget", QString::number(percent) + '%');
                const auto& boxes = chart.labelBoxes();
                const QRectF line = QRectF(chart.budgetLine().p1(), chart.budgetLine().p2()).adjusted(0, -0.5, 0, 0.5);
                QVERIFY(boxes.size() >= 2);
                for (std::size_t i = 1; i < boxes.size(); ++i) {
                    QVERIFY(!boxes[i].intersects(line));
                    for (std::size_t j = 0; j < i; ++j) QVERIFY(!boxes[i].intersects(boxes[j]));
                }
            }
        }
    }

    void nearTheDeviceTheOverheadIsOneOfSixBands() {
        GraphDesk desk(test::sampleModel("llama3_8b"), {{"optimizer", "adamw"}});
        QVERIFY(desk.document.model().nearsDevice());
        desk.document.edit({PlanEdit::Kind::Move, 0, desk.layer(4)});
        desk.timeline().setFocus();
        for (const Qt::Key key : {Qt::Key_1, Qt::Key_2, Qt::Key_3}) {
            desk.key(key);
            const TimelineBands& bands = desk.timeline().bands();
            QCOMPARE(std::ranges::count(bands.bands, QString(), &TimelineBands::Band::label), 1);
            const Evaluation& evaluation = desk.document.result().evaluation;
            const CategoryBytes& live = bands.live[evaluation.peakRun];
            QCOMPARE(std::reduce(live.begin(), live.end()), evaluation.peakBytes);
        }
    }

    void aPictureFollowsTheWindow() {
        GraphDesk desk;
        desk.timeline().setFocus();
        for (const Qt::Key key : {Qt::Key_2, Qt::Key_W, Qt::Key_D}) desk.key(key);
        TimelineChart picture(desk.document, TimelineChart::Use::Picture);
        picture.resize(desk.timeline().size());
        picture.refreshIfStale();
        QCOMPARE(picture.bands().live, desk.timeline().bands().live);
        QCOMPARE(secondsAt(picture, 400), secondsAt(desk.timeline(), 400));
    }
};

TIDEMARK_SUITE(TimelineTest)
#include "timeline_test.moc"
