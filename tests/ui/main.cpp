#include <QApplication>
#include <QStandardPaths>

#include "tests/support/registry.h"
#include "ui/theme/theme.h"

int main(int argc, char** argv) {
    setenv("QT_QPA_PLATFORM", "offscreen", 0);
    QStandardPaths::setTestModeEnabled(true);
    QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    const QApplication application(argc, argv);
    tidemark::applyTheme(false);
    return tidemark::test::runSuites(argc, argv);
}
