#pragma once

#include <array>
#include <cstdint>
#include <string>

class QWidget;

namespace tidemark {

enum class View : std::uint8_t {
    Window,
    Graph,
    Timeline,
    Frontier,
    CriticalPath,
    Time,
    Schedule,
    Pipeline,
    Buffers,
    Compare,
    Advice,
    LargestSize,
    Layouts,
    Modules,
    Alive,
    Inspector,
    KeepOrDrop,
    Notes,
    Slide
};

struct ViewInfo {
    View view;
    const char* name;     ///< On the command line.
    const char* widget;   ///< The object name of what shows it in the window.
    const char* subject;  ///< For its picture's title.
};

inline constexpr std::array<ViewInfo, 19> allViews{{
    {View::Window, "window", "", "memory plan"},
    {View::Graph, "graph", "graph", "modules, and what each costs"},
    {View::Timeline, "timeline", "timeline", "memory over one step"},
    {View::Frontier, "frontier", "frontier", "the fastest plan for each peak"},
    {View::CriticalPath, "critical-path", "criticalPath", ""},
    {View::Time, "time", "timeTab", ""},
    {View::Schedule, "schedule", "scheduleTab", ""},
    {View::Pipeline, "pipeline", "pipelineTab", ""},
    {View::Buffers, "buffers", "buffersTab", ""},
    {View::Compare, "compare", "compare", "plans compared"},
    {View::Advice, "advice", "advicePanel", "changes that lower the peak, each one simulated"},
    {View::LargestSize, "largest-size", "sizePanel", "the largest size that fits"},
    {View::Layouts, "layouts", "layoutPanel", "parallel layouts, each one simulated"},
    {View::Modules, "modules", "modules", "what each module costs"},
    {View::Alive, "alive", "alive", "the largest tensors"},
    {View::Inspector, "inspector", "inspector", "a closer look"},
    {View::KeepOrDrop, "keep-or-drop", "tensors", "tensors that backward needs"},
    {View::Notes, "notes", "notes", "notes"},
    {View::Slide, "slide", "summary", ""},
}};

inline std::string_view nameOf(View view) {
    return allViews[static_cast<int>(view)].name;
}

inline bool hasPages(View view) {
    return view >= View::CriticalPath && view <= View::Buffers;
}

/// Null if the window has no such view, and for the window itself.
QWidget* widgetOf(const QWidget* window, View view);

/// Which page of a view that has several, and how `render` shows the graph and the timeline.
struct PageChoice {
    std::string name;  ///< Empty for the first.
    int workers = 4;
    double zoomFrom = 0, zoomSpan = 1;  ///< As shares of the whole chart.
    std::string colour, by;             ///< Empty for what the project was saved with.
};

}  // namespace tidemark
