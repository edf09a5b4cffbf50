#include <fmt/format.h>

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
        QTest::addColumn<int>("countedTwice");
        // Their archives keep the tying of the output layer's weight in a pickle.
        for (const char* version : {"2.4", "2.6"}) QTest::newRow(version) << 100 * 64 * 4;
        for (const char* version : {"2.8", "2.14"}) QTest::newRow(version) << 0;
    }

    void predictsTheMeasuredPeak() {
        QFETCH(int, countedTwice);
        const auto graph =
            readModel(sourceFile(fmt::format("tests/fixtures/versions/{}.pt2", QTest::currentDataTag())));
        const Step step = buildStep(graph, measuredSetup());
        QVERIFY(step.unmodelledOps.empty());
        QCOMPARE(step.parameterBytes, 275456 + countedTwice);
        QCOMPARE(std::ranges::count(graph->calls, "mixer.1", &ModuleCall::path), 1);
        QCOMPARE(evaluate(step, BoundPlan()).peakBytes, 6146064 + countedTwice);
    }
};

TIDEMARK_SUITE(Pt2VersionsTest)

}  // namespace tidemark::test

#include "pt2_versions_test.moc"
