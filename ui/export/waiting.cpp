#include "ui/export/waiting.h"

#include <QEventLoop>
#include <QLabel>
#include <QProgressDialog>
#include <QTimer>

#include "analysis/support/error.h"
#include "src/document/document.h"

namespace tidemark {

void finishWork(Document& document, QWidget* window) {
    const Jobs& jobs = document.jobs();
    if (!jobs.busy()) return;
    QEventLoop brief;
    QObject::connect(&jobs, &Jobs::changed, &brief, [&] {
        if (!jobs.busy()) brief.quit();
    });
    if (window) QTimer::singleShot(1000, &brief, &QEventLoop::quit);
    brief.exec(QEventLoop::ExcludeUserInputEvents);
    if (!jobs.busy()) return;

    QProgressDialog dialog({}, "Cancel", 0, 0, window);
    dialog.setObjectName("waiting");
    dialog.setWindowTitle("Waiting to export");
    auto* activity = new QLabel(&dialog);
    activity->setTextFormat(Qt::PlainText);
    activity->setText(jobs.activity());
    dialog.setLabel(activity);
    QObject::connect(&jobs, &Jobs::changed, &dialog, [&] {
        activity->setText(jobs.activity());
        if (!jobs.busy()) dialog.accept();
    });
    if (dialog.exec() != QDialog::Accepted) throw Stopped();
}

}  // namespace tidemark
