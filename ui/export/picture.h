#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <string>

class QWidget;

namespace tidemark {

class Document;
class GraphScene;

enum class View : std::uint8_t { Window, Graph, Timeline, Frontier, CriticalPath, Time, Schedule, Buffers };
inline constexpr std::array allViews{View::Window,       View::Graph, View::Timeline, View::Frontier,
                                     View::CriticalPath, View::Time,  View::Schedule, View::Buffers};

/// Which page of the time, schedule or buffers view.
struct PageChoice {
    std::string name;  ///< Empty for the first.
    int workers = 4;
};

std::string_view nameOf(View view);  ///< "critical-path"

/// A view other than the window, whole and under a heading that explains it. Only the graph needs the scene.
std::unique_ptr<QWidget> pictureOf(View view, Document& document, const GraphScene* scene, const PageChoice& page = {});

/// Throws InputError unless the name ends in .png, .svg or .pdf.
void checkPictureName(const std::filesystem::path& file);

/// Writes a widget as PNG, or as vectors and text in SVG or PDF. Throws InputError.
void savePicture(QWidget& widget, const std::filesystem::path& file);

}  // namespace tidemark
