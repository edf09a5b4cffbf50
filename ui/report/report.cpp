#include "ui/report/report.h"

#include <QCoreApplication>
#include <QDate>

#include "analysis/simulation/story.h"
#include "src/document/notebook.h"
#include "src/document/notes.h"
#include "src/io/framework_settings.h"
#include "src/io/plan_file.h"
#include "src/io/snippet.h"
#include "ui/charts/frontier_chart.h"
#include "ui/charts/note_pins.h"
#include "ui/charts/timeline_chart.h"
#include "ui/compare/overlay_chart.h"
#include "ui/headline/account_chart.h"
#include "ui/profile/page.h"
#include "ui/profile/profile_tab.h"
#include "ui/tables/lists.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"
#include "ui/widgets/titles.h"

namespace tidemark {
namespace {

class ReportAuthor {
public:
    ReportAuthor(Document& document, const ReportMaterial& material)
        : document_(document),
          material_(material),
          result_(document.result()),
          evaluation_(result_.evaluation),
          step_(result_.model->step) {}

    Report write() {
        const QString version = QCoreApplication::applicationVersion();
        const int named = activePlan(document_.state());
        const QString plan = named < 0 ? "" : "Plan “" + literal(document_.state().plans[named].name) + "” · ";
        report_ = {modelTitle(document_) + ": memory plan", plan + setupLine(document_),
                   ("Tidemark " + version).trimmed() + " · " + QDate::currentDate().toString(Qt::ISODate)};
        addStory();
        addPlan();
        addLayouts();
        addComparison();
        addMemory();
        addPipeline();
        addTime();
        addNotes();
        addAssumptions();
        return std::move(report_);
    }

private:
    using Paragraph = Report::Paragraph;

    void add(Report::Block block) { report_.blocks.push_back(std::move(block)); }
    void section(const QString& title) { add(Report::Heading{title}); }
    void say(const QString& text, Paragraph::Kind kind = Paragraph::Plain, QColor Theme::*color = &Theme::text) {
        add(Paragraph{{text}, kind, color});
    }

    void addTable(const QString& title, const Sheet& sheet, int mostLines) {
        if (sheet.lines.empty()) return;
        add(Report::Heading{title, true});
        add(textTableOf(sheet, mostLines));
    }

    void addChart(Picture picture, const QString& caption) {
        picture.title = caption;
        add(Report::Chart{std::move(picture), caption});
    }

    static Picture chartOf(QWidget* chart, int height) {
        Picture picture;
        chart->setFixedHeight(height);
        picture.add(chart, reportChartWidth);
        return picture;
    }

    /// All that a reader of the first page alone must know.
    void addStory() {
        const Story story = storyOf(result_);
        say(literal(story.problem + ' ' + story.cause).trimmed(), Paragraph::Lead);
        if (!story.plan.empty()) say(literal(story.plan + ' ' + story.cost), Paragraph::Lead);
        if (const QStringList lines = recommendationOf(document_.state()); !lines.empty()) {
            add(Report::Heading{"Recommendation", true});
            add(Paragraph{lines});
        }
        add(figuresOf(document_));
        for (const Remark& remark : remarksOf(document_))
            if (remark.color != &Theme::muted) say(remark.text, Paragraph::Plain, remark.color);
        Picture account;
        account.add(new AccountChart(document_), reportChartWidth);
        addChart(std::move(account), "What the memory holds when it is fullest.");
        if (!evaluation_.live.empty()) {
            Picture timeline = chartOf(new TimelineChart(document_, TimelineChart::Use::Report), 310);
            timeline.add(new MarkerTrack(document_, MarkerTrack::Use::Picture), reportChartWidth);
            addChart(std::move(timeline),
                     QString("Memory over one step. The track below it shows the model's parts as kept (blue)") +
                         (result_.plan.offloaded.empty() ? " or recomputed (orange)."
                                                         : ", recomputed (orange) or offloaded (red)."));
        }
        if (material_.advice.parts.empty()) return;
        section("What could change");
        addChart(material_.advice, "Changes that lower the peak, best first.");
    }

    void addPlan() {
        section("The plan");
        if (!result_.applicable) {
            say("This is an order of kernels that a compiler could run. PyTorch cannot apply it.");
        } else if (result_.plan.empty() && step_.setup.lossChunks == 0) {
            say(result_.fits() ? "Nothing is recomputed, so the model runs as it is."
                               : "No plan has been chosen, so nothing is recomputed.");
        } else {
            say(literal(storyOf(result_).plan));
            addTable("What is recomputed", recomputedSheet(result_), 12);
            const QString file = exportName(document_, "plan") + ".json";
            add(Report::Heading{"How to apply it", true});
            say("Save the plan file that comes with this report, and run this after you build the model:");
            add(Report::Code{QString::fromStdString(applySnippet(result_, file.toStdString())).trimmed()});
            add(Report::File{file, planText(result_)});
            if (const auto plain = plainSnippet(result_)) {
                say("Or use code that needs only PyTorch:");
                add(Report::File{"checkpoints.py", *plain});
            }
        }
    }

    void addLayouts() {
        if (material_.layouts.parts.empty()) return;
        section("Parallel layouts");
        addChart(material_.layouts, "Throughput against each layout's fullest device. Hollow dots do not fit.");
        if (std::ranges::count(exportedFrameworks, step_.setup.recipe) == 0) return;
        try {
            const FrameworkSettings settings = settingsFor(step_.setup.recipe, result_);
            say("These settings give " + literal(choiceOf(step_.setup.recipe).label) + " this report's layout:");
            add(Report::File{literal(choiceOf(step_.setup.recipe).name) + literal(settings.suffix), settings.text});
        } catch (const InputError& error) {
            say(literal(error.what()) + '.', Paragraph::Plain, &Theme::warning);
        }
    }

    void addComparison() {
        constexpr std::size_t mostColumns = 4;
        const std::vector<Contender> contenders = contendersOf(document_);
        const bool several = contenders.size() > 1;
        if (several) {
            section("Plans compared");
            const TextTable whole = differencesOf(contenders);
            for (std::size_t first = 1; first <= contenders.size(); first += mostColumns) {
                const std::size_t end = std::min(first + mostColumns, contenders.size() + 1);
                TextTable part = whole;
                const auto narrow = [&](auto& cells) {
                    cells.erase(cells.begin() + end, cells.end());
                    cells.erase(cells.begin() + 1, cells.begin() + first);
                };
                narrow(part.columns);
                std::ranges::for_each(part.rows, narrow);
                if (end <= contenders.size()) part.footer.clear();
                add(std::move(part));
            }
            addChart(chartOf(new OverlayChart(document_), 290),
                     "The memory of each plan over its step. The marks are the peaks.");
        }
        if (!document_.search().current() || (!several && document_.search().frontier().points.size() < 2)) return;
        if (!several) add(Report::Heading{"What other budgets would cost", true});
        addChart(chartOf(new FrontierChart(document_, FrontierChart::AllSetups), 270),
                 "The least extra time found for each peak, under this report's setup.");
    }

    TextTable accountTable() const {
        const Account account(result_);
        TextTable table{{{{"When fullest"}}, {{sentenceCase(literal(withoutPlanWords(step_)))}, true}}};
        if (result_.isPlanned())
            table.columns.insert(table.columns.end(), {{{"With the plan"}, true}, {{"Change"}, true}});
        const auto addRow = [&](const TextTable::Cell& label, Account::Units before, Account::Units after) {
            const QString change = (after < before ? "−" : "+") + literal(account.text(std::abs(after - before)));
            auto& row = table.rows.emplace_back(1, label);
            for (const QString& text :
                 {literal(account.text(before)), literal(account.text(after)), before == after ? QString() : change})
                row.push_back({.text = text, .strong = label.strong});
            row.resize(table.columns.size());
        };
        for (int part = 0; part <= Account::overhead; ++part)
            if (account.before.parts[part] > 0 || account.after.parts[part] > 0)
                addRow({.text = literal(Account::labelOfPart(part)), .swatch = colourOfPart(part)},
                       account.before.parts[part], account.after.parts[part]);
        addRow({.text = "In all", .strong = true}, account.before.total, account.after.total);
        return table;
    }

    void addMemory() {
        if (evaluation_.live.empty()) return;
        section("Where the memory goes");
        const int fullest = result_.budgetBytes() ? evaluation_.peakRun : result_.deviceUse().fullestRun;
        say((result_.isPlanned() ? "With the plan, memory is fullest during " : "Memory is fullest during ") +
            describeRun(result_, fullest) + '.');
        add(accountTable());
        Sheet tensors = groupedAliveSheet(result_, fullest);
        // The colour of each bar gives the category, and the page has no room for more.
        for (const int column : {2, 3}) tensors.columns[column].exportOnly = true;
        addTable("Largest tensors at that instant", tensors, 12);
        if (material_.graph.parts.empty())
            say("The graph could not be laid out, so it is not shown.", Paragraph::Plain, &Theme::muted);
        else
            addChart(material_.graph, "The model's modules, with identical layers folded.");
    }

    void addPipeline() {
        if (!step_.pipeline || !(evaluation_.stepSeconds > 0)) return;
        section("The pipeline");
        for (const auto& [page, caption] : {std::pair("memory-by-rank", "The memory of each rank."),
                                            {"pipeline-lanes", "Each rank's passes over one step."}}) {
            Picture picture;
            picture.add(pictureOfPage(document_, View::Pipeline, {page}), reportChartWidth);
            addChart(std::move(picture), caption);
        }
        addTable("One micro-batch in each stage", stagesSheet(result_), 32);
    }

    void addTime() {
        if (!(evaluation_.stepSeconds > 0)) return;
        section("Bottlenecks");
        const auto profile = std::make_shared<const Profile>(document_.sharedResult());
        QStringList bounds;
        for (const auto& [label, ink] : boundLegend(profile->bottlenecks.total)) bounds << label.toLower();
        say("The step takes " + secondsText(evaluation_.stepSeconds) +
            (result_.model->baseline->hasMeasuredTimes() ? ", from measured kernels: " : " by estimate: ") +
            bounds.join(", ") + '.');
        Picture path;
        path.add(pictureOfPage(document_, View::CriticalPath, {}), reportChartWidth);
        addChart(std::move(path), "The critical path. Only kernels in the row marked critical lengthen it.");
        const PageKind& types = *std::ranges::find(timePages(), "operator-types", &PageKind::name);
        Sheet sheet = std::get<Sheet>(types.build({profile}).body);
        sheet.columns.back().exportOnly = true;
        addTable("Slowest operator types", sheet, 8);
        Sheet slowest = slowestOnPath(*profile);
        for (const int column : {3, 5}) slowest.columns[column].exportOnly = true;  // Forward and backward.
        shortenPaths(slowest, *result_.model);
        addTable("Slowest operators on the critical path of " + secondsText(profile->slack.span), slowest, 8);
    }

    void addNotes() {
        const std::vector<Note>& notes = document_.state().notes;
        const int recommendation = recommendationAmong(notes);
        if (std::ssize(notes) > (recommendation < 0 ? 0 : 1)) section("Notes");
        for (int i = 0; i < std::ssize(notes); ++i) {
            if (i == recommendation) continue;
            const QString place = literal(placeOf(notes[i]));
            add(Report::Heading{QString::number(i + 1) + ". " + (place.isEmpty() ? "General" : place), true});
            add(Paragraph{linesOfNote(notes[i])});
        }
    }

    void addAssumptions() {
        section("Assumptions");
        say("The setup is " + setupLine(document_) +
                (step_.setup.precision == Precision::AsExported ? ", in the precision that the model was exported in."
                                                                : "."),
            Paragraph::Item);
        const bool isSplit = step_.setup.tensorParallel * step_.setup.expertParallel > 1;
        say("The model has " + countText(step_.graph->ops.count(), "operator") + " and " +
                bytesText(step_.parameterBytes) +
                (isSplit ? " of parameters in each of its slices." : " of parameters."),
            Paragraph::Item);
        say(needText(result_) + '.', Paragraph::Item);
        say(QString("Memory is simulated for %1, kernel by kernel. ")
                    .arg(step_.compilation ? "torch.compile's inductor" : "eager PyTorch") +
                (result_.model->baseline->hasMeasuredTimes()
                     ? "Kernel times come from a profiler trace."
                     : "Times are estimated from the device's rates; real steps tend to be slower."),
            Paragraph::Item);
        for (const Remark& remark : remarksOf(document_))
            if (remark.color == &Theme::muted) say(sentenceCase(remark.text), Paragraph::Item);
    }

    Document& document_;
    const ReportMaterial& material_;
    const Result& result_;
    const Evaluation& evaluation_;
    const Step& step_;
    Report report_;
};

}  // namespace

Report reportOf(Document& document, const ReportMaterial& material) {
    return ReportAuthor(document, material).write();
}

}  // namespace tidemark
