#include "ui/shell/snapshot_render.h"

#include "ui/export/picture_file.h"
#include "ui/shell/main_window.h"
#include "ui/shell/render.h"
#include "ui/snapshot/snapshot_page.h"

namespace tidemark {

void renderSnapshot(const SnapshotRequest& snapshot, const OpenRequest& model, View view,
                    const std::filesystem::path& file, std::optional<double> scale) {
    checkPictureName(file);
    if (view != View::Window && view != View::Timeline)
        refuse("{}: a snapshot has only the views window and timeline", snapshot.file.string());
    QString failure;
    Document document;
    QObject::connect(&document.jobs(), &Jobs::failed, [&](const QString& message) { failure = message; });
    MainWindow window(document, model.setup);
    document.askSizes = nullptr;  // Nobody is there to answer.
    document.searchOnlyForBudgets();
    window.resize(1440, 960);
    window.show();
    window.openSnapshot(snapshot, model);
    waitUntilIdle(document);
    if (!failure.isEmpty()) throw InputError(failure.toStdString());
    Picture picture = window.snapshotPage()->picture();
    if (view == View::Window) picture.parts = {{&window, [](QWidget*) {}}};
    savePicture(picture, file, scale);
}

}  // namespace tidemark
