#include <QTest>

#include "analysis/memory/evaluation.h"
#include "src/io/model_file.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class Pt2VersionsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void predictsTheMeasuredPeak_data() {
        QTest::addColumn<double>("tolerance");
        QTest::newRow("2.4") << 0.05;  // It exports no operator in place.
        for (const char* version : {"2.6", "2.8", "2.14"}) QTest::newRow(version) << 0.001;
    }

    void predictsTheMeasuredPeak() {
        QFETCH(double, tolerance);
        const auto graph = readModel(sourceFile(fmt::format("tests/fixtures/versions/{}.pt2", QTest::currentDataTag())));
        const Step step = buildStep(graph, measuredSetup());
        QVERIFY(step.unmodelledOps.empty());
        QCOMPARE(step.parameterBytes, 275456);  // The tied weight counts once.
        QCOMPARE(std::ranges::count(graph->calls, "layer.linear1", &ModuleCall::path), 1);
        const auto peak = static_cast<double>(evaluate(step, BoundPlan()).peakBytes);
        QVERIFY2(std::abs(peak / 6146064 - 1) <= tolerance, fmt::format("{}", peak).c_str());
    }
};

TIDEMARK_SUITE(Pt2VersionsTest)

}  // namespace tidemark::test

#include "pt2_versions_test.moc"
