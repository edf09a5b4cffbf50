#pragma once

#include <QTimer>
#include <QWidget>
#include <map>

#include "src/document/document.h"
#include "ui/widgets/views.h"

class QComboBox;
class QPushButton;

namespace tidemark {

class PageView;
struct Page;
struct PageKind;

/// The pages of one view. It works a page out only while it is shown, and keeps it until the result changes.
class ProfileTab : public QWidget {
public:
    ProfileTab(Document& document, View view);

    PageChoice choice() const;
    /// An empty name is the first page.
    void showPage(std::string_view name);

protected:
    void showEvent(QShowEvent* event) override;

private:
    using Key = std::pair<int, int>;  ///< The page, and its workers if it takes any.

    Key wanted() const;
    void refresh();
    void present(Key key, const std::shared_ptr<const Page>& page);
    void saveAttachment();

    Document& document_;
    const std::vector<PageKind>& kinds_;
    int page_ = 0;
    QComboBox* workers_;
    QPushButton* attachment_;
    PageView* view_;
    int shownKind_ = -1;
    std::map<Key, std::shared_ptr<const Page>> cache_;
    QTimer patience_;  ///< Dimming the old page at once would flicker through a drag.
    Lane lane_;
};

/// A page without controls, for a picture. Throws InputError if the view has no such page.
QWidget* pictureOfPage(Document& document, View view, const PageChoice& choice);

std::string_view firstPageOf(View view);
/// "flame graph"
QString titleOfPage(View view, const PageChoice& choice);

}  // namespace tidemark
