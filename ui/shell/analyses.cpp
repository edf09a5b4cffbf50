#include "ui/shell/analyses.h"

#include "ui/advice/advice_panel.h"
#include "ui/advice/layout_panel.h"
#include "ui/advice/size_panel.h"
#include "ui/charts/timeline_chart.h"
#include "ui/compare/compare_panel.h"
#include "ui/headline/summary_panel.h"
#include "ui/panels/module_tree.h"
#include "ui/profile/profile_tab.h"

namespace tidemark {

std::span<const Question> allQuestions() {
    constexpr const char *allocation = "Allocation", *pipeline = "Pipeline", *kernels = "Kernels",
                         *rankings = "Rankings", *dependence = "What waits for what",
                         *workers = "What if kernels ran on several workers";
    static const std::vector<Analysis> memory{
        {"Timeline", View::Timeline},
        {"Modules", View::Modules},
        {"Memory by rank", View::Pipeline, "memory-by-rank", pipeline},
        {"Lifetimes", View::Buffers, "lifetimes", allocation},
        {"Arena", View::Buffers, "arena", allocation},
        {"Pools", View::Buffers, "pools", allocation},
    };
    static const std::vector<Analysis> change{
        {"Advice", View::Advice},
        {"Largest size", View::LargestSize},
        {"Layouts", View::Layouts},
        {"Fused kernels", View::Time, "fused-kernels", kernels},
        {"Fusion suggestions", View::Time, "suggestions", kernels},
        {"In-place reuse", View::Buffers, "in-place-reuse", kernels},
        {"Views and copies", View::Buffers, "views-and-copies", kernels},
        {"Loops", View::Schedule, "loops", kernels},
    };
    static const std::vector<Analysis> time{
        {"Critical path", View::CriticalPath, "critical-path"},
        {"Flame graph", View::Time, "flame-graph"},
        {"Roofline", View::Time, "roofline"},
        {"Pipeline lanes", View::Pipeline, "pipeline-lanes", pipeline},
        {"Pipeline stages", View::Pipeline, "pipeline-stages", pipeline},
        {"Slowest on the path", View::CriticalPath, "slowest-on-the-path", rankings},
        {"Time by operator type", View::Time, "operator-types", rankings},
        {"Time by module", View::Time, "modules", rankings},
        {"Time by operator", View::Time, "operators", rankings},
        {"Utilisation", View::Time, "utilisation", rankings},
        {"Slack", View::Time, "slack", dependence},
        {"Levels", View::Schedule, "levels", dependence},
        {"Dependencies", View::Schedule, "dependencies", dependence},
        {"List schedule", View::Schedule, "list-schedule", workers},
        {"Work stealing", View::Schedule, "work-stealing", workers},
        {"Speed-up", View::Schedule, "speed-up", workers},
        {"Split by operator", View::Schedule, "pipeline", workers},
    };
    static const std::vector<Analysis> plan{
        {"Summary", View::Slide},
        {"Compare", View::Compare},
    };
    static const std::vector<Question> questions{{"Where is the memory?", View::Alive, memory},
                                                 {"What should I change?", View::KeepOrDrop, change},
                                                 {"Where is the time?", View::Inspector, time},
                                                 {"Which plan?", View::Notes, plan}};
    return questions;
}

QWidget* makeAnalysisView(View view, Document& document) {
    switch (view) {
        case View::Timeline:
            return new TimelineChart(document);
        case View::Modules:
            return new ModuleTree(document);
        case View::Advice:
            return new AdvicePanel(document);
        case View::LargestSize:
            return new SizePanel(document);
        case View::Layouts:
            return new LayoutPanel(document);
        case View::Slide:
            return summaryPanel(document);
        case View::Compare:
            return new ComparePanel(document);
        default:
            return new ProfileTab(document, view);
    }
}

}  // namespace tidemark
