#include <QPushButton>
#include <QSvgGenerator>
#include <QTextBrowser>

#include "src/document/notes.h"
#include "tests/ui/graph_desk.h"
#include "ui/charts/timeline_picture.h"
#include "ui/graph/graph_picture.h"
#include "ui/panels/inspector_reasons.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::GraphDesk;

namespace {

QString vectorsOf(QWidget& picture, const QString& file) {
    picture.resize(900, 500);
    {
        QSvgGenerator generator;
        generator.setFileName(file);
        picture.render(&generator);
    }
    return test::contentOf(file);
}

}  // namespace

class InspectorTest : public QObject {
    Q_OBJECT

private slots:
    void anOperatorHasShapesCostsSourceAndReaders() {
        GraphDesk desk;
        desk.search("layers.1.mlp.act_fn");
        desk.key(Qt::Key_Return);
        desk.key(Qt::Key_Return, Qt::AltModifier);
        auto& inspector = desk.find<QTextBrowser>("inspector");
        QVERIFY(inspector.isVisible());
        const Model& model = desk.document.model();
        const OpId id{desk.document.selection().ops.begin};
        const Op& op = model.step.graph->ops[id];
        const QString text = inspector.toPlainText();
        QVERIFY(!op.source.empty());
        for (const QString& fact : {literal(formatShape(model.step.shapes[op.outputs[0]])), literal(op.source),
                                    literal(op.location), secondsText(model.costs.ops[id].forwardSeconds)})
            QVERIFY2(text.contains(fact), qPrintable(fact + '\n' + text));
        // The product with the other projection needs the activation's output.
        QVERIFY2(text.contains(QRegularExpression(R"(Saved for the backward pass of \S*layers.1.mlp: mul)")),
                 qPrintable(text));

        // The first link opens the tensor, and its first link selects that product.
        for (int link = 0; link < 2; ++link) {
            desk.key(Qt::Key_Tab);
            desk.key(Qt::Key_Return);
        }
        QCOMPARE(desk.selected(), "mul");
    }

    void aCompiledOperatorNamesTheKernelsThatItIsFusedInto() {
        GraphDesk desk;
        const Bytes eager = desk.peak();
        desk.choose("Compile", "Whole model");
        QVERIFY(desk.peak() < eager);
        desk.search("layers.1.mlp.act_fn");
        desk.key(Qt::Key_Return);
        desk.key(Qt::Key_Return, Qt::AltModifier);
        const QString text = desk.find<QTextBrowser>("inspector").toPlainText();
        QVERIFY2(text.contains("Generated kernels") && text.contains("fused silu, mul"), qPrintable(text));
    }

    void theAliveListLeadsToWhy() {
        GraphDesk desk;
        const Evaluation& evaluation = desk.document.result().evaluation;
        const auto alive = evaluation.aliveAt(evaluation.peakRun);
        const auto saved = std::ranges::find(alive, Category::Saved, &Lifetime::category);
        desk.clickRow("alive", static_cast<int>(saved - alive.begin()));
        desk.click(desk.find("whyAlive"));
        const QString text = desk.find<QTextBrowser>("inspector").toPlainText();
        QVERIFY(text.startsWith(
            literal(desk.document.model().names.shorten(desk.document.model().step.label(saved->storage)))));
        QVERIFY2(text.contains("Saved for the backward pass of"), qPrintable(text));
    }

    /// The oracle is the schedule: what a reason names must run while the tensor is alive.
    void everyReasonNamesWorkDuringTheTensorsLife() {
        GraphDesk desk;
        desk.type("Budget", "45%");
        const Result& result = desk.document.result();
        const Step& step = result.model->step;
        QStringList all;
        for (const Lifetime& life : result.evaluation.schedule.lifetimes) {
            const auto runs =
                std::span(result.evaluation.schedule.runs).subspan(life.first, life.last - life.first + 1);
            const std::vector<Reason> reasons = whyAlive(result, life);
            QVERIFY(!reasons.empty());
            QStringList said;
            for (const Reason& reason : reasons) {
                QVERIFY(reason.continues || !said.contains(reason.words));
                said << reason.words;
                all << reason.words;
                QVERIFY(!reason.op || std::ranges::any_of(runs, [&](const Run& run) {
                    const Kernel& kernel = step.kernels[run.kernel];
                    return kernel.op == reason.op &&
                           (kernel.phase == Phase::Backward) == reason.words.contains("backward");
                }));
            }
        }
        QVERIFY(all.contains("Held as a checkpoint, to recompute") &&
                all.contains("Recomputed for the backward pass of"));
    }

    void notesArePinnedToNodes() {
        GraphDesk desk;
        desk.click(desk.graph(), desk.pointOf("lm_head"));
        desk.key(Qt::Key_N);
        desk.writeNote("Chunk <b>this</b>");
        QCOMPARE(desk.document.state().notes.size(), 1);
        QVERIFY(partOf(desk.document.model(), desk.document.state().notes[0]) == desk.document.selection());
        const QPoint pin = desk.scene().pins(desk.graph().camera().transform()).at(0).centre.toPoint();
        QVERIFY(GraphDesk::toolTipAt(desk.graph(), pin).endsWith("Chunk <b>this</b>"));

        desk.click(desk.graph(), pin);
        desk.writeNote(" first");
        GraphPicture picture(desk.document, desk.scene());
        QVERIFY(vectorsOf(picture, desk.folder.filePath("graph.svg")).contains("Chunk &lt;b&gt;this&lt;/b&gt; first"));

        desk.rightClick(desk.graph(), desk.pointOf("lm_head"));
        desk.trigger("Remove note 1");
        QVERIFY(desk.scene().pins({}).empty());
        desk.undo();
        QCOMPARE(desk.scene().pins({}).size(), 1);
    }

    void notesArePinnedToInstants() {
        GraphDesk desk;
        TimelineChart& chart = desk.timeline();
        const QPoint point(200, chart.height() / 2 + 10);
        desk.rightClick(*chart.viewport(), point);
        desk.trigger("Add note here");
        desk.writeNote("Still rising");
        const QPoint pin = chart.pins().at(0).centre.toPoint();
        QVERIFY(std::abs(pin.x() - point.x()) < 8);
        QVERIFY(GraphDesk::toolTipAt(*chart.viewport(), pin).endsWith("Still rising"));
        TimelinePicture picture(desk.document, 300);
        QVERIFY(vectorsOf(picture, desk.folder.filePath("timeline.svg")).contains("Still rising"));

        chart.setFocus();
        desk.key(Qt::Key_N);
        desk.click(desk.find("removePin"));
        QVERIFY(desk.document.state().notes.empty() && chart.pins().empty());
    }
};

TIDEMARK_SUITE(InspectorTest)
#include "inspector_test.moc"
