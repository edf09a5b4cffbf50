#include "analysis/simulation/story.h"

#include <QRegularExpression>
#include <QTest>
#include <cmath>
#include <numeric>
#include <random>

#include "analysis/checkpoint/strategy.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/registry.h"

using namespace tidemark;

class StoryTest : public QObject {
    Q_OBJECT

    static BaselinePtr baselineFor(const std::string& name, const SetupOptions& options) {
        const auto graph = readModel(TIDEMARK_SOURCE_DIR "/resources/samples/" + name + ".pt2");
        return baselineOf(buildStep(graph, parseSetup(options)));
    }

    /// The amounts in a sentence as a reader would take them, in bytes.
    static std::vector<double> amountsIn(const std::string& sentence) {
        static const QRegularExpression amount(R"(([\d.]+) ([KMG])iB)");
        std::vector<double> amounts;
        for (const auto& match : amount.globalMatch(QString::fromStdString(sentence)))
            amounts.push_back(match.captured(1).toDouble() *
                              std::pow(1024, 1 + QString("KMG").indexOf(match.captured(2))));
        return amounts;
    }

private slots:
    void thePrintedFiguresAddUp() {
        std::mt19937 random(7);
        for (int round = 0; round < 12; ++round) {
            SetupOptions options{{"dim", "batch=" + std::to_string(2 + random() % 90)}, {"device", "rtx4090"}};
            if (round % 3 == 0) options.emplace_back("loss-chunks", "4");
            const BaselinePtr baseline = baselineFor("gpt2_small", options);
            const auto budget = round % 2 == 0 ? std::nullopt : std::optional(parseBudget("70%"));
            const Simulation planned =
                Simulation::ofProposal(baseline, baseline->propose({Strategy::EveryBlock}), budget);

            const Account account(planned);
            for (const Account::Side& side : {account.before, account.after}) {
                QCOMPARE(std::reduce(side.parts.begin(), side.parts.end()), side.total);
                QVERIFY(std::ranges::min(side.parts) >= 0);
            }
            const Story story = storyOf(planned);
            const double before = amountsIn(story.problem).at(0), freed = amountsIn(story.cost).at(0);
            const double after = amountsIn(account.text(account.after.total)).at(0);
            QVERIFY2(std::abs(before - freed - after) < 1, (story.problem + story.cost).c_str());
            QVERIFY(std::abs(after / static_cast<double>(planned.demand()) - 1) < 0.01);
            QCOMPARE(story.cost.ends_with("the step fits."), planned.verdict() == Verdict::Fits);
        }
    }

    void theCauseIsThatOfTheStepWithoutThePlan() {
        const BaselinePtr baseline = baselineFor("llama3_8b", {{"dim", "batch=2"}});
        const Simulation planned = Simulation::ofProposal(baseline, baseline->propose({Strategy::EveryBlock}), {});
        const Story story = storyOf(planned);
        const Evaluation& plain = baseline->plain();
        const auto saved = static_cast<double>(plain.live[plain.peakRun][static_cast<int>(Category::Saved)]);
        QVERIFY(story.problem.starts_with("Without checkpoints the step does not fit"));
        QVERIFY(story.cause.find("saved for backward") != std::string::npos);
        QVERIFY(std::abs(amountsIn(story.cause).at(0) / saved - 1) < 0.01);
        QCOMPARE(story.plan, "The plan recomputes layers.0–31 in full.");

        const Story small = storyOf(Simulation(baselineFor("llama3_8b", {{"device", "rtx4090"}})));
        QVERIFY(small.cause.find("optimizer state alone") != std::string::npos && small.plan.empty());
    }

    void aRegionThatNeverRunsAgainIsNotTold() {
        const BaselinePtr baseline = baselineFor("llama3_8b", {});
        const auto told = [&](const Plan& plan) {
            return Simulation(baseline, bindPlan(baseline->step(), plan)).description();
        };
        QCOMPARE(told({{{{{"model.rotary_emb"}}}}}), "recomputes nothing");
        QCOMPARE(told({{{{{"model.rotary_emb"}}}, {{{"model.layers.3"}}}}}), "recomputes layers.3 in full");
    }

    void aStepPastItsTableOfPositionsDoesNotFit() {
        QVERIFY(Simulation(baselineFor("gpt2_small", {{"dim", "sequence=1024"}})).verdict() == Verdict::Fits);
        const Simulation past(baselineFor("gpt2_small", {{"dim", "sequence=1025"}}));
        QVERIFY(past.verdict() == Verdict::CannotRun);
        QCOMPARE(storyOf(past).sentences(), std::vector{past.whyNotFit()});
    }
};

TIDEMARK_SUITE(StoryTest)
#include "story_test.moc"
