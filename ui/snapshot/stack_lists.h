#pragma once

#include "ui/snapshot/open_snapshot.h"

class QWidget;

namespace tidemark {

/// Tabs: what is alive at the chosen moment by stack and, beside a model, what only one of the two has.
QWidget* stackLists(OpenSnapshot& open);

/// The frames of the chosen stack.
QWidget* frameList(OpenSnapshot& open);

}  // namespace tidemark
