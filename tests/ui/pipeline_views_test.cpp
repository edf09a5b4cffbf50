#include "analysis/memory/pipeline_time.h"
#include "analysis/simulation/rank_loads.h"
#include "tests/ui/desk.h"
#include "ui/profile/block_chart.h"
#include "ui/profile/page_view.h"
#include "ui/report/report.h"

namespace tidemark {

class PipelineViewsTest : public QObject {
    Q_OBJECT

    template <class Widget>
    static Widget& inPipelineTab(test::Desk& desk) {
        for (QWidget* child : desk.find("pipelineTab").findChildren<QWidget*>())
            if (auto* widget = dynamic_cast<Widget*>(child)) return *widget;
        qFatal("no such widget");
    }

    static const Blocks& blocksOnShow(test::Desk& desk) {
        return std::get<Blocks>(inPipelineTab<PageView>(desk).page()->body);
    }

    static SetupOptions fourRanks() { return {{"pipeline-parallel", "4"}, {"accumulate", "8"}}; }

private slots:
    void theLanesAccountForEachRanksWholeStep() {
        test::Desk desk(test::sampleModel("llama_small"), fourRanks());
        desk.command("Pipeline lanes");
        const Blocks& chart = blocksOnShow(desk);
        const Evaluation& evaluation = desk.document.result().evaluation;
        std::vector<double> covered(4, 0), idle(4, 0);
        double critical = 0;
        for (const Blocks::Block& block : chart.blocks) {
            const double seconds = block.right - block.left;
            covered[static_cast<int>(block.low)] += seconds;
            if (chart.explain(block.item).front() == "Bubble") idle[static_cast<int>(block.low)] += seconds;
            if (block.strength == 1) critical += seconds;
        }
        const auto isNear = [&](double a, double b) { return std::abs(a - b) < 1e-6 * evaluation.stepSeconds; };
        for (const double seconds : covered) QVERIFY(isNear(seconds, evaluation.stepSeconds));
        QVERIFY(isNear(std::ranges::min(idle), evaluation.pipeline->bubbleSeconds));
        QVERIFY(isNear(critical, evaluation.stepSeconds));

        auto& view = inPipelineTab<BlockChart>(desk);
        desk.click(view, view.centreOf(0).toPoint());
        QVERIFY(desk.document.selection().ops.contains(
            desk.document.model().partOf({desk.layer(0), desk.layer(0) + 1}).ops));
    }

    void aBudgetBringsEveryRanksBarWithinItsLine() {
        test::Desk desk(test::sampleModel("llama_small"), fourRanks());
        desk.type("Budget", "90%");
        desk.command("Memory by rank");
        const Blocks& chart = blocksOnShow(desk);
        const std::vector<RankLoad> loads = rankLoadsOf(desk.document.result());
        QVERIFY(!desk.document.result().plan.empty() && chart.limit);
        for (int rank = 0; rank < 4; ++rank) {
            QCOMPARE(chart.laneEnds.at(rank).first, 1.0 * loads[rank].peak.bytes);
            QVERIFY(chart.laneEnds[rank].first <= chart.limit);
        }
        const QByteArray html = htmlOf(reportOf(desk.document, {}));
        QVERIFY(html.contains("The pipeline") && html.contains("Rank 4") && html.contains("Stage 4"));
    }

    void withoutAPipelineThePageSaysHowToGetOne() {
        test::Desk desk;
        desk.command("Pipeline stages");
        QVERIFY(desk.find("pipelineTab").accessibleDescription().startsWith("No pipeline"));
    }
};

TIDEMARK_SUITE(PipelineViewsTest)

}  // namespace tidemark

#include "pipeline_views_test.moc"
