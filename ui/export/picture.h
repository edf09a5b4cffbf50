#pragma once

#include <QWidget>
#include <array>
#include <memory>
#include <string>

namespace tidemark {

class Document;
struct Sheet;

enum class View : std::uint8_t {
    Window,
    Graph,
    Timeline,
    Frontier,
    CriticalPath,
    Time,
    Schedule,
    Buffers,
    Compare,
    Advice,
    LargestSize,
    Modules,
    Alive,
    Inspector,
    KeepOrDrop,
    Notes
};

struct ViewInfo {
    View view;
    const char* name;     ///< On the command line.
    const char* widget;   ///< The object name of what shows it in the window.
    const char* subject;  ///< For its picture's title.
};

inline constexpr std::array<ViewInfo, 16> allViews{{
    {View::Window, "window", "", "memory plan"},
    {View::Graph, "graph", "graph", "modules, and what each costs"},
    {View::Timeline, "timeline", "timeline", "memory over one step"},
    {View::Frontier, "frontier", "frontier", "the fastest plan for each peak"},
    {View::CriticalPath, "critical-path", "criticalPath", "critical path"},
    {View::Time, "time", "timeTab", ""},
    {View::Schedule, "schedule", "scheduleTab", ""},
    {View::Buffers, "buffers", "buffersTab", ""},
    {View::Compare, "compare", "compare", "plans compared"},
    {View::Advice, "advice", "advicePanel", "changes that lower the peak, each one simulated"},
    {View::LargestSize, "largest-size", "sizePanel", "the largest size that fits"},
    {View::Modules, "modules", "modules", "what each module costs"},
    {View::Alive, "alive", "alive", "the largest tensors"},
    {View::Inspector, "inspector", "inspector", "a closer look"},
    {View::KeepOrDrop, "keep-or-drop", "tensors", "tensors that backward needs"},
    {View::Notes, "notes", "notes", "notes"},
}};

inline std::string_view nameOf(View view) {
    return allViews[static_cast<int>(view)].name;
}

/// Null if the window has no such view, and for the window itself.
QWidget* widgetOf(const QWidget* window, View view);

/// Which page of the time, schedule or buffers view, and how `render` shows the graph and the timeline.
struct PageChoice {
    std::string name;  ///< Empty for the first.
    int workers = 4;
    std::string colour, by;  ///< Empty for what the project was saved with.
};

/// Widgets of one width, to be drawn one above the other.
struct Picture {
    /// Lays a widget out at this width, off the screen, and takes it.
    void add(QWidget* widget, int width);
    QSize size() const;

    QString title;
    std::vector<std::shared_ptr<QWidget>> parts;
};

/// A view, whole and under a heading that explains it. It follows `window`, which may be null for any other view, and
/// waits for the work that it needs. Throws InputError, or Stopped if the user will not wait.
Picture pictureOf(View view, Document& document, QWidget* window, const PageChoice& page = {});

/// The table of Advice, Modules, Keep or drop, Critical path or Alive. It waits as a picture does.
Sheet sheetOf(View view, Document& document, QWidget* window);

/// The model's name, without its folder.
QString modelTitle(const Document& document);
/// "H100 80 GB, training, AdamW · input 1 × 4096"
QString setupLine(const Document& document);

}  // namespace tidemark
