#include <QJsonArray>
#include <QJsonDocument>

#include "tests/ui/graph_desk.h"
#include "ui/graph/breadcrumbs.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::GraphDesk;

class GraphTest : public QObject {
    Q_OBJECT

private slots:
    void llamaFitsASmallWindowAtAReadableSize() {
        GraphDesk desk(test::sampleModel("llama3_8b"));
        for (const auto& box : desk.scene().drawing().boxes)
            QVERIFY(QRectF(desk.graph().rect()).contains(desk.graph().placeOf(box)));
        QVERIFY(desk.graph().camera().scale > 0.85);
        QVERIFY(!desk.find("minimap").isVisible());
    }

    void aLongChainWrapsAndNoControlCoversIt() {
        GraphDesk desk(test::sampleModel("gpt2_small"));
        GraphView& graph = desk.graph();
        graph.setFocus();
        for (const Qt::Key key : {Qt::Key_E, Qt::Key_2, Qt::Key_F}) desk.key(key);
        const QRectF whole = graph.camera().toPixels({{}, desk.scene().size()});
        QVERIFY(graph.pane().contains(whole));
        QVERIFY(whole.width() > 0.6 * graph.pane().width() && whole.height() > 0.6 * graph.pane().height());
        for (const auto& box : desk.scene().drawing().boxes)
            QVERIFY(box.open || (desk.scene().piecesOf(box).size() == 1 &&
                                 desk.scene().boxAt(desk.scene().rectOf(box).center()) == &box));

        desk.key(Qt::Key_0);
        desk.search("mlp");
        desk.key(Qt::Key_Return);
        QVERIFY(desk.find("minimap").isVisible() && desk.find("breadcrumbs").isVisible());
        for (const QWidget* control : graph.findChildren<QWidget*>(Qt::FindDirectChildrenOnly))
            QVERIFY2(!control->isVisible() || !graph.pane().intersects(control->geometry()),
                     qPrintable(control->objectName()));
    }

    void theHeadStaysUnderAChunkedLoss() {
        GraphDesk desk(test::sampleModel("llama_small"), {{"loss-chunks", "4"}});
        QVERIFY(desk.box("lm_head"));
    }

    void theKeyboardReachesEveryBox() {
        GraphDesk desk(test::sampleModel("unet"));
        desk.graph().setFocus();
        desk.key(Qt::Key_E);
        const auto& boxes = desk.scene().drawing().boxes;
        QVERIFY(std::ranges::all_of(
            boxes, [&](const auto& box) { return box.open != desk.scene().nodeOf(box).children.empty(); }));
        desk.key(Qt::Key_Home);
        for (const auto& box : boxes) {
            QVERIFY(desk.document.selection() == desk.scene().nodeOf(box).part);
            QVERIFY(desk.graph().placeOf(box).intersects(desk.graph().rect()));
            QTest::keyClick(&desk.graph(), Qt::Key_Down);
        }
    }

    void arrowsOpenEnterLeaveAndFollowEdges() {
        GraphDesk desk;
        desk.click(desk.graph(), desk.pointOf("embed_tokens"));
        desk.key(Qt::Key_Down, Qt::ShiftModifier);
        QVERIFY(desk.selected().startsWith("layers.0–"));
        desk.key(Qt::Key_Right);
        desk.key(Qt::Key_Right);
        QVERIFY(desk.selected().endsWith("layers.0") && desk.showsSelection());
        desk.key(Qt::Key_Up, Qt::ShiftModifier);
        QVERIFY(desk.selected().endsWith("embed_tokens"));
        desk.key(Qt::Key_Left);
        desk.key(Qt::Key_Left);
        QVERIFY(!desk.box("embed_tokens"));
        desk.key(Qt::Key_O);
        QVERIFY(desk.box("embed_tokens") && !desk.box("layers.0"));
    }

    void theWheelZoomsAboutThePointerAndTheMinimapMoves() {
        GraphDesk desk(test::sampleModel("resnet50"));
        GraphView& graph = desk.graph();
        const QPoint pointer = desk.pointOf("bn1");
        const Camera before = graph.camera();
        desk.wheel(graph, pointer, 2, Qt::ControlModifier);
        QVERIFY(graph.camera().scale > before.scale);
        QVERIFY((graph.camera().toScene(pointer) - before.toScene(pointer)).manhattanLength() < 0.01);

        const QPointF origin = graph.camera().origin;
        desk.drag(graph, {150, 100}, {170, 60});
        QCOMPARE(graph.camera().origin, origin + QPointF(20, -40));

        QWidget& map = desk.find("minimap");
        QVERIFY(map.isVisible());
        desk.click(map, {map.width() / 2, map.height() - 6});
        QVERIFY(graph.placeOf(desk.scene().drawing().boxes.back()).intersects(graph.rect()));
        desk.key(Qt::Key_F);
        QVERIFY(!map.isVisible());
    }

    void searchRevealsHitsInsideFoldsAndBreadcrumbsLeadOut() {
        GraphDesk desk(test::sampleModel("llama3_8b"));
        desk.click(*desk.find("analyses").findChild<QWidget*>("maximise"));
        desk.search("UP_PROJ");
        QVERIFY(desk.graph().isVisible());
        QCOMPARE(desk.find("findBar").accessibleDescription(), "32 hits");
        desk.key(Qt::Key_Return);
        desk.key(Qt::Key_Return, Qt::ShiftModifier);
        QVERIFY(desk.selected().endsWith("layers.31.mlp.up_proj"));
        QCOMPARE(desk.find("findBar").accessibleDescription(), "32 of 32");
        QVERIFY(desk.box("up_proj") && desk.showsSelection());
        desk.key(Qt::Key_Escape);
        QVERIFY(desk.graph().hasFocus() && !desk.find("findBar").isVisible());

        auto& crumbs = desk.find<Breadcrumbs>("breadcrumbs");
        QCOMPARE(crumbs.names(), QStringList({"All", "model", "layers.0–31", "layers.31", "mlp", "up_proj"}));
        desk.click(crumbs, crumbs.placeOf(3).center().toPoint());
        QVERIFY(desk.selected().endsWith("layers.31"));
    }

    void queriesAreNamesTypesOrExpressions() {
        GraphDesk desk(test::sampleModel("llama3_8b"));
        const std::vector<std::pair<QString, QString>> cases{
            {"LlamaRMSNorm", "65 hits"},
            {"scaled_dot_product", "32 hits"},
            {"layers.7.mlp", "1 hit"},
            {R"(layers\.[0-3]\.self_attn\.[qk]_proj$)", "8 hits"},
            {"absent", "No hits"},
            {"proj(", "Not a regular expression"},
            {R"(^(.*?.*?.*?)*\1\d\d\d\d\d)", "This expression is too slow"}};
        for (const auto& [query, status] : cases) {
            desk.search(query);
            const QString shown = desk.find("findBar").accessibleDescription();
            QVERIFY2(shown.startsWith(status), qPrintable(query + ": " + shown));
        }
    }

    void coloursFollowTheChosenCostAndTheLegendExplainsThem() {
        GraphDesk desk;
        desk.graph().setFocus();
        for (const Qt::Key key : {Qt::Key_2, Qt::Key_3}) {
            desk.key(key);
            const GraphColours& colours = desk.scene().colours();
            const auto legend = colours.legend();
            const auto costOf = [&](const GraphScene::Box& box) {
                const Cost& cost = desk.scene().nodeOf(box).cost;
                return box.open           ? 0
                       : key == Qt::Key_2 ? 1.0 * cost.savedBytes
                                          : cost.forwardSeconds + cost.backwardSeconds;
            };
            const auto& costliest = *std::ranges::max_element(desk.scene().drawing().boxes, {}, costOf);
            QCOMPARE(colours.lookOf(costliest).fill, legend.front().color);
            QVERIFY(legend.front().label.endsWith(key == Qt::Key_2 ? "iB" : "s"));
            const QPoint inside = (desk.graph().placeOf(costliest).topRight() + QPointF(-12, 3)).toPoint();
            QCOMPARE(desk.graph().grab().toImage().pixelColor(inside), legend.front().color);
        }
    }

    void foldingColouringAndZoomAreSavedByPath() {
        GraphDesk desk;
        desk.search("layers.2.mlp.act_fn");
        desk.key(Qt::Key_Return);
        desk.key(Qt::Key_Escape);
        desk.key(Qt::Key_3);
        desk.key(Qt::Key_W);
        const QJsonObject saved = desk.document.views().saved();
        const QPoint place = desk.pointOf("act_fn");
        QVERIFY(QJsonDocument(saved).toJson().contains("layers.2.mlp\""));

        const GraphScene forPicture(desk.document);
        desk.settle();
        QVERIFY(forPicture.colouring() == Colouring::Time && forPicture.size() == desk.scene().size());

        GraphDesk other;
        other.document.views().restore(saved);
        other.settle();
        QVERIFY(other.scene().colouring() == Colouring::Time);
        QVERIFY((other.pointOf("act_fn") - place).manhattanLength() <= 1);
    }

    void junkInSavedViewsGivesTheFirstScreen() {
        GraphDesk desk;
        const auto boxes = desk.scene().drawing().boxes.size();
        const QPoint place = desk.pointOf("lm_head"), peak = desk.timeline().pixelOf(5).toPoint();
        for (const char* junk :
             {R"({"graph": 7, "timeline": []})",
              R"({"graph": {"open": ["gone", 3, {}], "colour": "plaid", "scale": -1, "centre": [0, 0]},
                  "timeline": {"by": 2, "from": 1e308, "span": 1e308}})",
              R"({"graph": {"open": "model", "scale": 1, "centre": [1e300, "x"]}, "timeline": {"span": -3}})"}) {
            desk.document.views().restore(QJsonDocument::fromJson(junk).object());
            desk.settle();
            QCOMPARE(desk.scene().drawing().boxes.size(), boxes);
            QCOMPARE(desk.pointOf("lm_head"), place);
            QCOMPARE(desk.timeline().pixelOf(5).toPoint(), peak);
        }
    }

    void awkwardNamesStayLiteral() {
        GraphDesk desk(test::awkwardNames);
        const Graph& graph = *desk.document.model().step.graph;
        for (const ModuleCall& call : graph.calls) {
            if (!call.parent || !call.children.empty() || literal(call.path).toStdString() != call.path) continue;
            const QString path = literal(call.path);
            desk.key(Qt::Key_F, Qt::ControlModifier);
            desk.window.focusWidget()->setProperty("text", path);
            desk.key(Qt::Key_Return);
            QCOMPARE(desk.selected(), path);
            const QPointF place = desk.graph().placeOf(*desk.scene().boxOf(desk.document.selection())).center();
            QVERIFY2(GraphDesk::toolTipAt(desk.graph(), place.toPoint()).startsWith(path), qPrintable(path));
            desk.key(Qt::Key_Return, Qt::AltModifier);
            QVERIFY2(desk.find<QTextEdit>("inspector").toPlainText().startsWith(path), qPrintable(path));
        }
    }
};

TIDEMARK_SUITE(GraphTest)
#include "graph_test.moc"
