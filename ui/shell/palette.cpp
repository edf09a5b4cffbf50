#include "ui/shell/palette.h"

#include <QApplication>
#include <QBoxLayout>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMainWindow>
#include <QMenuBar>
#include <QPainter>
#include <QPointer>
#include <QRegularExpression>
#include <set>

#include "ui/tables/rows.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

struct Command {
    QString name, place;
    QPointer<QAction> action;
};

class CommandList {
public:
    explicit CommandList(const QMainWindow& window) {
        addAll(window.menuBar()->actions(), {});
        for (const QWidget* widget : window.findChildren<QWidget*>())
            if (!widget->isWindow()) addAll(widget->actions(), widget->accessibleName());
        addAll(window.actions(), {});
    }

    std::vector<Command> commands;

private:
    void addAll(const QList<QAction*>& actions, const QString& place) {
        static const QRegularExpression mnemonic("&(.)");
        for (QAction* action : actions) {
            const QString name = action->text().replace(mnemonic, "\\1");
            if (name.isEmpty() || !action->isEnabled() || !action->isVisible() || !seen_.insert(action).second)
                continue;
            if (const QMenu* menu = action->menu())
                addAll(menu->actions(), place.isEmpty() ? name : place + " › " + name);
            else
                commands.push_back({name, place, action});
        }
    }

    std::set<const QAction*> seen_;
};

class CommandPalette : public QWidget {
public:
    explicit CommandPalette(QMainWindow& window)
        : QWidget(&window, Qt::Popup), all_(CommandList(window).commands), query_(new QLineEdit), list_(new RowList) {
        setObjectName("palette");
        setAttribute(Qt::WA_DeleteOnClose);
        query_->setObjectName("command");
        query_->setAccessibleName("Command");
        query_->setPlaceholderText("Type a command");
        query_->installEventFilter(this);
        list_->setObjectName("commands");
        list_->setAccessibleName("Commands");
        list_->setFocusPolicy(Qt::NoFocus);
        list_->setContextMenuPolicy(Qt::NoContextMenu);
        list_->emptyText = "No command has these words";
        list_->rowAt = [this](int row) {
            const Command& command = shown_[row];
            const QString keys = command.action ? command.action->shortcut().toString(QKeySequence::NativeText) : "";
            return Row{.label = command.name,
                       .detail = command.place,
                       .value = keys,
                       .detailMayShorten = true,
                       .marked = row == list_->currentIndex().row()};
        };
        list_->explain = [](int /*row*/) { return QStringList(); };
        list_->onChosen = [this](int row) { run(row); };
        QBoxLayout* column = columnIn(this);
        column->setContentsMargins(1, 1, 1, 6);
        column->addLayout(rowOf({query_}, {8, 8, 8, 6}));
        column->addWidget(list_);
        connect(query_, &QLineEdit::textChanged, this, &CommandPalette::narrow);
        narrow({});
        resize(560, 360);
        move(window.mapToGlobal(QPoint((window.width() - width()) / 2, 64)));
        query_->setFocus();
    }

protected:
    bool eventFilter(QObject* /*watched*/, QEvent* event) override {
        if (event->type() != QEvent::KeyPress) return false;
        const int key = static_cast<QKeyEvent*>(event)->key();
        if (key == Qt::Key_Return || key == Qt::Key_Enter)
            run(list_->currentIndex().row());
        else if (key == Qt::Key_Up || key == Qt::Key_Down || key == Qt::Key_PageUp || key == Qt::Key_PageDown)
            QApplication::sendEvent(list_, event);
        else
            return false;
        return true;
    }
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.fillRect(rect(), theme().border);
        painter.fillRect(rect().adjusted(1, 1, -1, -1), theme().surface);
    }

private:
    /// Commands that have every word. First comes one named so, then those whose name starts with the text, or holds
    /// it.
    void narrow(const QString& text) {
        const QString typed = text.simplified();
        const QStringList words = typed.split(' ');
        shown_ = all_;
        std::erase_if(shown_, [&](const Command& command) {
            const QString whole = command.place + ' ' + command.name;
            return !std::ranges::all_of(words,
                                        [&](const QString& word) { return whole.contains(word, Qt::CaseInsensitive); });
        });
        std::ranges::stable_sort(shown_, {}, [&](const Command& command) {
            const auto at = command.name.indexOf(typed, 0, Qt::CaseInsensitive);
            if (at == 0) return command.name.size() == typed.size() ? 0 : 1;
            return at > 0 ? 2 : 3;
        });
        list_->setCount(static_cast<int>(shown_.size()));
        list_->setCurrentIndex(list_->model()->index(0, 0));
    }

    void run(int row) {
        if (row < 0 || row >= std::ssize(shown_)) return;
        // Later, when the keyboard is back in the view that the action is about.
        if (QAction* action = shown_[row].action)
            QMetaObject::invokeMethod(action, &QAction::trigger, Qt::QueuedConnection);
        close();
    }

    std::vector<Command> all_, shown_;
    QLineEdit* query_;
    RowList* list_;
};

}  // namespace

void showCommandPalette(QMainWindow& window) {
    (new CommandPalette(window))->show();
}

}  // namespace tidemark
