#include "ui/export/render.h"

#include <QCoreApplication>

#include "analysis/support/error.h"
#include "ui/export/export_actions.h"
#include "ui/graph/graph_scene.h"
#include "ui/shell/main_window.h"

namespace tidemark {

void waitUntilIdle(Document& document) {
    while (document.jobs().busy()) QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
    QCoreApplication::processEvents();
}

void renderToFile(const OpenRequest& request, View view, const std::filesystem::path& file, const PageChoice& page) {
    checkPictureName(file);
    QString failure;
    Document document;
    QObject::connect(&document.jobs(), &Jobs::failed, [&](const QString& message) { failure = message; });
    const auto finishWork = [&] {
        waitUntilIdle(document);
        if (!failure.isEmpty()) throw InputError(failure.toStdString());
    };

    if (view == View::Window) {
        MainWindow window(document, request.setup);
        document.askSizes = nullptr;  // Nobody is there to answer.
        window.resize(1440, 960);
        window.show();
        document.open(request);
        finishWork();
        return exportView(window, document, view, file);
    }
    if (view != View::Frontier) document.searchOnlyForBudgets();
    document.open(request);
    finishWork();
    const auto scene = view == View::Graph ? std::make_unique<GraphScene>(document) : nullptr;
    finishWork();
    savePicture(*pictureOf(view, document, scene.get(), page), file);
}

}  // namespace tidemark
