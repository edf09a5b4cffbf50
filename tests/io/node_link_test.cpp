#include <QTemporaryDir>
#include <QTest>

#include "src/io/files.h"
#include "src/io/node_link_file.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"

namespace tidemark::test {

class NodeLinkTest : public QObject {
    Q_OBJECT

    using Names = std::vector<NodeLinkGraph::NodeName>;

    static NodeLinkGraph read(const std::string& text) {
        const QTemporaryDir folder;
        const std::string file = folder.filePath("graph.json").toStdString();
        writeFile(file, text);
        return readNodeLink(file);
    }

private Q_SLOTS:
    void readsTrainingGraphsInIdOrder() {
        const auto graph = read(
            "\xEF\xBB\xBF"
            R"({"nodes": [{"id": 7, "cost_cpu": 1.5, "cost_ram": 1},
            {"id": 5.0, "cost_cpu": 2, "cost_ram": 10}, {"id": 3, "cost_cpu": 4, "cost_ram": 1e2}],
            "links": [{"source": 3, "target": 7}, {"source": 3, "target": 7}]})");
        QVERIFY(graph.names == (Names{3, 5, 7}));
        QCOMPARE(plainSchedule(graph.problem).peak, 110);
        QCOMPARE(plainSchedule(graph.problem).cost, 7.5);
    }

    void readsLayeredGraphsInTheirOwnOrder() {
        const auto graph = read(R"({"graph": {"order": ["a", "c", "b"]}, "nodes": [
            {"name": "c", "duration": 1, "out_cost": 1}, {"name": "b", "duration": 2, "out_cost": 10},
            {"name": "a", "duration": 4, "out_cost": 100}], "edges": [{"0": "a", "1": "c"}]})");
        QVERIFY(graph.names == (Names{"a", "c", "b"}));
        QCOMPARE(plainSchedule(graph.problem).peak, 101);
    }

    void isToldFromOtherJson() {
        const QTemporaryDir folder;
        const auto accepts = [file = folder.filePath("graph.json").toStdString()](std::string_view text) {
            writeFile(file, text);
            return isNodeLink(file);
        };
        QVERIFY(accepts("\xEF\xBB\xBF {\"graph\": {\"layers\": [{}]}, \"nodes\": ["));
        for (const char* other : {R"({"modules": [{"nodes": 1}], "layers": []})", "{}", "[]", "PK", ""})
            QVERIFY2(!accepts(other), other);
    }

    void refuses_data() {
        QTest::addColumn<QString>("nodes");
        QTest::addColumn<QString>("links");
        QTest::addColumn<QString>("cause");
        const QString two = R"({"id": 0, "cost_cpu": 1, "cost_ram": 1}, {"id": 1, "cost_cpu": 1, "cost_ram": 1})";
        const auto row = [](const QString& nodes, const QString& links, const char* cause) {
            QTest::newRow(cause) << nodes << links << QString(cause);
        };
        row(two, R"({"source": 1, "target": 0}, {"source": 1, "target": 1})", "cycle through node 1");
        row(two, R"({"source": 0, "target": 9})", "target is 9, which is not a node");
        row(two, "3", "source is missing");
        row(two + "," + two, "", "two nodes have the id 0");
        row(R"({"id": 4, "cost_cpu": 1, "cost_ram": -1})", "", "node 4 has a negative cost_ram");
        row(R"({"id": 4, "cost_cpu": "1", "cost_ram": 1})", "", "needs a number for cost_cpu");
        row(R"({"id": 4, "cost_cpu": 1, "cost_ram": 1e30})", "", "more than 8 PiB");
        row(R"({"id": [4]})", "", "the id of nodes[0]");
        row("", "", "no nodes");
        row("{", "", "JSON");
    }

    void refuses() {
        QFETCH(QString, nodes);
        QFETCH(QString, links);
        QFETCH(QString, cause);
        const std::string text = QString(R"({"nodes": [%1], "links": [%2]})").arg(nodes, links).toStdString();
        VERIFY_REFUSED(read(text), cause);
        VERIFY_REFUSED(read(text), "graph.json");
    }
};

TIDEMARK_SUITE(NodeLinkTest)

}  // namespace tidemark::test

#include "node_link_test.moc"
