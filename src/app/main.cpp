// The window. People start it through `tidemark`, which checks the options and passes them on in the form read here.
#include <fmt/core.h>

#include <QApplication>
#include <QCommandLineParser>
#include <QIcon>
#include <QLoggingCategory>
#include <QPalette>
#include <QStandardPaths>
#include <algorithm>

#include "analysis/step/sizes.h"
#include "analysis/support/error.h"
#include "src/document/paths.h"
#include "src/io/setup_options.h"
#include "src/io/snapshot/snapshot_file.h"
#include "ui/shell/main_window.h"
#include "ui/shell/render.h"
#include "ui/shell/snapshot_render.h"
#include "ui/theme/theme.h"

namespace {

using namespace tidemark;

OpenRequest requestOf(const QCommandLineParser& parser) {
    SetupOptions options;
    for (const QString& pair : parser.values("setup"))
        options.emplace_back(pair.section('=', 0, 0).toStdString(), pair.section('=', 1).toStdString());
    OpenRequest request{pathOf(parser.value("file")), parseSetup(options), pathOf(parser.value("plan")),
                        pathOf(parser.value("trace"))};
    request.overrides = options;
    for (const QString& pair : parser.values("choice"))
        request.capture.choices[pair.section('=', 0, 0).toStdString()] = pair.section('=', 1).toStdString();
    if (parser.isSet("budget")) request.budget = parseBudget(parser.value("budget").toStdString());
    if (parser.isSet("global-batch"))
        request.globalBatch = namingFile(
            "--global-batch", [&] { return parseCount(parser.value("global-batch").toStdString(), largestSize); });
    return request;
}

/// If the request's own file is the snapshot, it is left without one.
SnapshotRequest takeSnapshot(const QCommandLineParser& parser, OpenRequest& request) {
    SnapshotRequest wanted{pathOf(parser.value("snapshot"))};
    if (wanted.file.empty() && snapshot::isPickle(request.file)) std::swap(wanted.file, request.file);
    if (parser.isSet("gpu")) wanted.gpu = parser.value("gpu").toInt();
    for (const auto& [name, value] : request.overrides)
        if (name == "device") wanted.card = request.setup.device;
    return wanted;
}

View viewNamed(const std::string& name) {
    if (name.empty()) return View::Window;
    const auto* view = std::ranges::find(allViews, name, &ViewInfo::name);
    if (view == allViews.end()) refuse("there is no view named '{}'", name);
    return view->view;
}

int run(const QCommandLineParser& parser) {
    OpenRequest request = requestOf(parser);
    const SnapshotRequest wanted = takeSnapshot(parser, request);
    const bool dark = parser.value("theme") == "dark";
    if (parser.isSet("output")) {
        applyTheme(dark);
        if (parser.value("view") == "report") {
            if (!wanted.file.empty())
                refuse("{}: a report has no snapshot; draw it with `tidemark render`", wanted.file.string());
            reportToFile(request, pathOf(parser.value("output")));
            return 0;
        }
        const auto scale = parser.isSet("scale") ? std::optional(parser.value("scale").toDouble()) : std::nullopt;
        if (!wanted.file.empty()) {
            renderSnapshot(wanted, request, viewNamed(parser.value("view").toStdString()),
                           pathOf(parser.value("output")), scale);
            return 0;
        }
        PageChoice page{parser.value("page").toLower().toStdString()};
        page.colour = parser.value("colour").toStdString();
        page.by = parser.value("by").toStdString();
        if (parser.isSet("workers")) page.workers = parser.value("workers").toInt();
        renderToFile(request, viewNamed(parser.value("view").toStdString()), pathOf(parser.value("output")), page,
                     scale);
        return 0;
    }

    const QString home = QStandardPaths::writableLocation(QStandardPaths::AppLocalDataLocation);
    const bool desktopIsDark = QApplication::palette().window().color().lightness() < 128;
    applyTheme(parser.isSet("theme") ? dark : Habits(home).value("dark", desktopIsDark).toBool());
    Document document;
    MainWindow window(document, request.setup, home);
    if (!wanted.file.empty())
        window.openSnapshot(wanted, request);
    else if (!request.file.empty())
        document.open(request);
    window.show();
    return QApplication::exec();
}

}  // namespace

int main(int argc, char** argv) {
    // Qt's remarks on the desktop, or on having none, would be mistaken for our own messages.
    QLoggingCategory::setFilterRules("default.warning=false");
    const QApplication application(argc, argv);
    QApplication::setApplicationName("tidemark");
    QApplication::setApplicationVersion(TIDEMARK_VERSION);
    QApplication::setDesktopFileName("tidemark");
    QApplication::setWindowIcon(QIcon(":/icons/tidemark.svg"));
    QCommandLineParser parser;
    for (const char* name : {"file", "setup", "choice", "plan", "trace", "snapshot", "gpu", "budget", "theme", "view",
                             "page", "colour", "by", "global-batch", "workers", "scale", "output"})
        parser.addOption({name, "", "value"});
    parser.process(application);
    try {
        return run(parser);
    } catch (const InputError& error) {
        fmt::print(stderr, "tidemark: {}\n", error.what());
        return 2;
    }
}
